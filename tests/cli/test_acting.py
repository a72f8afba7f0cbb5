"""The options by which an answer can be acted on: --neighbors, --toward, --change and --kind effects."""

import io
import json

import numpy as np
import polars as pl
import pytest

from nearkin.plot import canvas

CUSTOMERS = "customers.csv --label left --id name --plain -k 3"


@pytest.fixture(autouse=True)
def customers(folder):
    """Those who leave are on a monthly plan and spend much. Row n, from 0, spends n squared."""
    at = np.arange(30)
    table = pl.DataFrame({"name": [f"c{n}" for n in at], "spend": at**2, "plan": np.where(at % 2, "month", "year")})
    table.with_columns(left=np.where((at % 2 == 1) & (at > 8), "yes", "no")).write_csv("customers.csv")
    (folder / "new.csv").write_text("spend,plan\n370,month\n15,year\n")


@pytest.fixture
def drawn(monkeypatch):
    """The axes of each figure that the command draws."""
    axes = []

    def render(ax, _):
        axes.append(ax)
        return b""

    monkeypatch.setattr(canvas, "render", render)
    return axes


def table_in(result):
    assert result.status == 0
    return pl.read_csv(io.StringIO(result.out))


def test_neighbors_are_given_by_their_ids_with_their_labels(run):
    answers = table_in(run(f"classify {CUSTOMERS} new.csv --neighbors 2"))
    assert answers.columns[-4:] == ["neighbor_1", "neighbor_1_left", "neighbor_2", "neighbor_2_left"]
    assert answers[:, -4:].rows() == [("c19", "yes", "c21", "yes"), ("c4", "no", "c2", "no")]


def test_neighbors_with_no_id_are_counted_from_1_and_only_filled_rows_have_them(run, folder):
    (folder / "homes.csv").write_text("area,price\n10.5,100\n39.5,\n20.5,250\n40.5,420\n70.5,800\n")
    answers = table_in(run("estimate homes.csv --target price --plain -k 1 --neighbors 2"))
    neighbors = answers.select("neighbor_1", "neighbor_1_price", "neighbor_2", "neighbor_2_price")
    assert (neighbors.row(1), neighbors.null_count().row(0)) == ((4, 420, 3, 250), (4, 4, 4, 4))


def test_toward_gives_the_probability_of_one_class_whichever_wins(run):
    answers = table_in(run(f"classify {CUSTOMERS} new.csv --toward yes"))
    assert answers.columns[2:] == ["prediction", "confidence", "probability_yes"]
    assert answers["prediction"].to_list() == ["yes", "no"]
    leaver, stayer = answers["confidence"]
    assert answers["probability_yes"].to_list() == pytest.approx([leaver, 1 - stayer], abs=1e-3)


@pytest.mark.parametrize("toward", ["yes", "no"])
def test_the_reasons_add_up_to_the_probability_of_the_class_of_interest(run, toward):
    verdict = json.loads(run(f"explain {CUSTOMERS} --row 20 --toward {toward} --json").out)
    total = verdict["baseline"] + sum(reason["effect"] for reason in verdict["reasons"])
    assert (verdict["label"], total) == ("yes", pytest.approx(verdict["probabilities"][toward]))


@pytest.mark.parametrize("columns", [["plan"], ["spend"], ["plan", "spend"]])
def test_a_what_if_changes_only_the_named_columns(run, columns):
    options = [f"--change={column}" for column in columns]
    verdict = json.loads(run(f"explain {CUSTOMERS} --row 14 --json", *options).out)
    assert {column for change in verdict["what_if"] for column in change["cells"]} == set(columns)


@pytest.mark.parametrize(("options", "toward", "sign"), [("", "yes", 1), ("--toward no", "no", -1)])
def test_one_columns_effect_is_drawn_for_the_rare_class_or_that_of_interest(run, drawn, options, toward, sign):
    assert run(f"plot {CUSTOMERS} --kind effects -x spend -o a.svg {options}").status == 0
    [ax] = drawn
    spends, effects = ax.collections[0].get_offsets().T
    assert ax.get_title(loc="left") == f"How spend moves the chance of {toward}"
    assert sorted(spends) == [n**2 for n in range(30)]
    assert sign * effects[spends < 60].mean() < 0 < sign * effects[spends > 60].mean()


def test_with_no_column_named_each_ones_effect_is_drawn(run, drawn):
    assert run(f"plot {CUSTOMERS} --kind effects -o a.svg").status == 0
    assert {label.get_text() for label in drawn[0].get_yticklabels()} == {"plan", "spend"}


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("classify", "new.csv --neighbors -1", "--neighbors is how many"),
        ("classify", "new.csv --toward maybe", "no class 'maybe' for --toward"),
        ("explain", "--row 1 --change spent", "Did you mean 'spend'"),
        ("plot", "-o a.svg --kind effects -x spent", "Did you mean 'spend'"),
        ("plot", "-o a.svg --kind effects --toward yes", "--kind effects with -x"),
        ("plot", "-o a.svg --kind effects -x spend -y plan", "takes no"),
    ],
)
def test_a_mistake_is_named(run, command, options, message):
    status, out, err = run(f"{command} {CUSTOMERS} {options}")
    assert (status, out) == (1, "")
    assert message in err
