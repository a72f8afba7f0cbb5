import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest


def words(path):
    return " ".join("".join(text.itertext()) for text in ElementTree.parse(path).findall(".//{*}text"))


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_name_chooses_the_format(run, folder, name, start):
    assert run(f"plot six.csv --label label -o {name}").status == 0
    assert (folder / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "bill_depth_mm"),
        ("-x Island -y 6", "body_mass_g"),
        ("--regions -x island -y sex", "the other 5 columns"),
        ("new-penguins.csv --row 2", "species: Gentoo"),
        ("--row 1", "species: Adelie"),
        ("--value bill_length_mm=52 --value island=Dream --value bill_depth_mm=19", "species: Chinstrap"),
        ("--kind k", "chosen: k ="),
        ("--kind confusion --plain", "cross-validation"),
        ("--kind calibration --plain --group island", "island"),
        ("--kind precision-recall --plain --time body_mass_g --class-weight balanced", "Gentoo ("),
        ("--kind weights", "flipper_length_mm"),
    ],
)
def test_each_kind_of_figure(run, options, expected):
    assert run(f"plot penguins.csv --label species -o a.svg {options}").status == 0
    assert expected in words("a.svg")


@pytest.mark.parametrize(
    ("options", "expected"), [("", "and over"), ("--row 1", "nine times in ten"), ("--kind estimates", "true value")]
)
def test_each_kind_of_figure_of_a_number(run, options, expected):
    assert run(f"plot penguins.csv --target body_mass_g --plain --threads 1 -o a.svg {options}").status == 0
    assert expected in words("a.svg")


def test_a_saved_model_draws_the_same_figure(run, folder):
    run("fit six.csv --label label -o six.nkin")
    run("plot six.csv two.csv --label label -o a.svg")
    run("plot six.nkin two.csv -o b.svg")
    assert (folder / "a.svg").read_bytes() == (folder / "b.svg").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o a.jpg", ".png, .svg or .pdf"),
        ("-o a.png -x bill_lenght_mm", "Did you mean 'bill_length_mm'"),
        ("-o a.png -x year --ignore year", "'year' is not one"),
        ("-o a.png --kind k --regions", "--kind k draws no rows"),
        ("-o a.png --kind k -k 3", "k was not tuned"),
        ("-o nowhere/a.png", "no folder"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(run, folder, options, message):
    before = set(folder.iterdir())
    status, _, err = run(f"plot penguins.csv --label species {options}")
    assert (status, err.count("\n"), set(folder.iterdir())) == (1, 1, before)
    assert message in err


def test_no_display_is_needed_whatever_backend_is_set(folder):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name} | {"MPLBACKEND": "qtagg"}
    command = [sys.executable, "-m", "nearkin", "plot", "six.csv", "--label", "label", "-o", "a.png"]
    subprocess.run(command, env=environment, check=True)
    assert (folder / "a.png").stat().st_size


def test_the_figures_are_found_without_an_import_of_their_own():
    subprocess.run([sys.executable, "-c", "import nearkin; nearkin.plot.scatter, nearkin.report.render"], check=True)


def test_report_writes_one_page_and_never_over_an_input(run, folder):
    assert run("report six.csv --label label --test six.csv -o six.html").status == 0
    assert "100.0%" in (page := (folder / "six.html").read_text(encoding="utf-8"))
    assert "cross-validation" not in page
    assert "never overwritten" in run("report six.csv --label label -o six.csv").err
