import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.report import explorer, render

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
AWKWARD = {"Adelie": "</script><b>", "Chinstrap": "$5_$9^", "Gentoo": "_other"}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


@pytest.fixture(scope="module")
def model():
    """Penguins with markup for names, a constant column, a wrong label in row 11 and none in row 2."""
    table = pl.read_csv(PENGUINS, infer_schema=False).rename({"island": "<i>island"})
    labels = table["species"].scatter([1, 10], [None, "Gentoo"]).replace(AWKWARD)
    ids = [f"<u>{row}" for row in range(len(table))]
    return nearkin.fit(table.with_columns(labels, tag=pl.Series(ids), study=pl.lit("one")), "species", id="tag")


@pytest.fixture(scope="module")
def page(model):
    return render(model)


def test_it_says_what_was_read_and_how_well_the_model_does(model, page):
    assert f'id="accuracy">{model.evaluate().accuracy:.1%}<' in page
    assert re.search(r"<td>study</td><td>set aside: \w", page)
    assert "343 labelled rows" in page
    assert page.count('<img src="data:image/svg+xml') == 4
    assert 'id="sample"' not in page


def test_it_needs_no_other_file_and_users_markup_stays_text(page):
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not re.search("<[biu]>", page)
    assert page.count("</script>") == 2


def test_it_names_files_without_their_folders():
    page = render(nearkin.fit(PENGUINS, "species", plain=True), str(PENGUINS))
    assert "those of penguins.csv" in page
    assert PENGUINS.parent.name not in page


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_every_ballot_is_what_explain_says_even_among_ties(weights):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.integers(0, 4, (60, 3)), np.zeros((130, 3))])
    model = nearkin.fit(rows, labels=rng.integers(0, 3, len(rows)), k=4, weights=weights, plain=True)
    data = data_of(render(model))
    verdicts = model.explain_rows(row - 1 for row in data["rows"])
    assert len(verdicts) == len(rows)
    for ballot, verdict in zip(data["ballots"], verdicts, strict=True):
        voters, total = verdict.neighbors[:100], sum(voter.weight for voter in verdict.neighbors)
        assert (ballot["winner"], ballot["tied"]) == (verdict.label, verdict.tied)
        assert ballot["seated"] == len(verdict.neighbors)
        assert [data["rows"][voter] - 1 for voter in ballot["voters"]] == [voter.row for voter in voters]
        assert ballot["distances"] == pytest.approx([voter.distance for voter in voters], abs=6e-4)
        assert ballot["votes"] == pytest.approx([100 * voter.weight / total for voter in voters], abs=0.06)


def test_a_large_table_is_sampled_to_size_and_keeps_its_suspects(monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_BYTES", 60_000)
    rows = np.random.default_rng(0).normal(size=(600, 2))
    model = nearkin.fit(rows, labels=rows[:, 0] > 0, plain=True)
    data = data_of(page := render(model))
    shown = data["rows"][: len(data["ballots"])]
    assert len(json.dumps(data, separators=(",", ":"))) <= 60_000
    assert f"This is a sample: {len(shown)} of 600 rows" in page
    assert set(model.audit().suspects["row"].head(20) + 1) < set(shown)
    assert [data["rows"][voter] - 1 for voter in data["ballots"][-1]["voters"]] == [
        voter.row for voter in model.explain_rows([shown[-1] - 1])[0].neighbors
    ]


@pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
def test_in_a_browser_a_click_shows_the_voters_that_explain_names(model, page, tmp_path):
    from playwright.sync_api import sync_playwright

    (file := tmp_path / "report.html").write_text(page, encoding="utf-8")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        faults, requests = [], []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(file.as_uri())

        def assert_shows(row):
            [verdict] = model.explain_rows([row - 1])
            listed = tab.locator("#verdict tbody tr:not(.subject)").all()
            assert [line.locator("td").all_inner_texts()[:3] for line in listed] == [
                [str(voter.row + 1), voter.id, voter.label] for voter in verdict.neighbors
            ]
            lit = [int(marker.get_attribute("data-row")) for marker in tab.locator("#voters path").all()]
            assert lit == [voter.row + 1 for voter in verdict.neighbors]
            assert tab.inner_text("#verdict h3").endswith(f"Its neighbors say {verdict.label}.")

        # The longest bill is the point farthest to the right.
        tab.select_option("#across", label="bill_length_mm")
        tab.select_option("#up", label="body_mass_g")
        tab.locator("#plot").scroll_into_view_if_needed()
        box = tab.evaluate(
            """[...document.querySelectorAll("#points path")]
                .map((point) => point.getBoundingClientRect().toJSON()).sort((a, b) => b.x - a.x)[0]"""
        )
        spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        tab.mouse.move(*spot)
        assert {"59.6", "_other", "<i>island", "Biscoe"} <= set(tab.locator("#tip td").all_inner_texts())
        tab.mouse.click(*spot)
        assert_shows(pl.read_csv(PENGUINS, null_values="NA")["bill_length_mm"].arg_max() + 1)

        tab.locator("#suspects").get_by_role("button", name="11", exact=True).click()
        assert_shows(11)
        tab.fill("#find", "300")
        tab.press("#find", "Enter")
        assert_shows(300)

        assert tab.locator("#legend li").all_inner_texts() == sorted(AWKWARD.values())
        assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert (faults, requests) == ([], [file.as_uri()])
