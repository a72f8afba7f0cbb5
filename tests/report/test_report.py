import json
import re
from pathlib import Path

import numpy as np
import pytest

import nearkin
from nearkin.display.pages import lines
from nearkin.report import explorer, render

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])


def test_it_says_what_was_read_and_how_well_the_model_does(model, page):
    assert f'id="accuracy">{model.evaluate().accuracy:.1%}<' in page
    assert re.search(r"<td>study</td>\s*<td></td><td[^>]*>set aside: \w", page)
    assert "343 labeled rows" in page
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
def test_every_verdict_is_what_explain_says_even_among_ties(weights):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.integers(0, 4, (60, 3)), np.zeros((130, 3))])
    model = nearkin.fit(rows, labels=rng.integers(0, 3, len(rows)), k=4, weights=weights, plain=True)
    data = data_of(render(model))
    explanations = model.explain_rows(row - 1 for row in data["rows"])
    assert len(explanations) == len(rows)
    for verdict, explanation in zip(data["verdicts"], explanations, strict=True):
        listed = {data["rows"][voter] - 1: at for at, voter in enumerate(verdict["voters"])}
        voters = sorted(
            (voter for voter in explanation.neighbors if voter.row in listed), key=lambda voter: listed[voter.row]
        )
        details = "\n".join(lines(explanation.details()))
        assert details.startswith("\n".join(verdict["outcome"]))
        assert details.endswith("\n".join(verdict["remarks"]))
        assert verdict["count"] == len(explanation.neighbors)
        assert len(voters) == len(listed) == min(100, verdict["count"])
        assert list(listed)[:15] == [int(row) for row in re.findall(r"^ +(\d+)  ", details, re.MULTILINE)]
        distances, votes = ([float(text.rstrip("%")) for text in texts.split()] for _, texts in verdict["figures"])
        assert distances == pytest.approx([voter.distance for voter in voters], abs=6e-4)
        assert votes == pytest.approx([100 * voter.share for voter in voters], abs=0.06)


def test_a_large_table_is_sampled_to_size_and_keeps_its_suspects_and_rare_classes(monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_BYTES", 100_000)
    rows = np.random.default_rng(0).normal(size=(600, 2))
    model = nearkin.fit(rows, labels=np.where(rows[:, 1] > 2, 2, rows[:, 0] > 0), plain=True)
    data = data_of(page := render(model))
    shown = data["rows"][: len(data["verdicts"])]
    assert len(json.dumps(data, separators=(",", ":"))) <= 100_000
    assert f"This is a sample: {len(shown)} of 600 rows" in page
    assert set(np.flatnonzero(rows[:, 1] > 2) + 1) < set(shown)
    assert set(model.audit().suspects["row"].head(20) + 1) < set(shown)
    assert [data["rows"][voter] - 1 for voter in data["verdicts"][-1]["voters"]] == [
        voter.row for voter in model.explain_rows([shown[-1] - 1])[0].neighbors
    ]


def test_text_is_in_the_page_only_if_it_helps():
    rng = np.random.default_rng(0)
    kinds = rng.choice(["refund", "delivery"], 120)
    words = ["".join(rng.choice(list("bcdfghklmn"), 7)) for _ in range(480)]
    table = {
        "message": [f"about my {kind} {word}" for kind, word in zip(kinds, words, strict=False)],
        "private": [" ".join(words[120 + 3 * row : 123 + 3 * row]) for row in range(120)],
        "kind": kinds,
    }
    page = render(nearkin.fit(table, "kind"), table)
    assert all(message in page for message in table["message"])
    assert not any(word in page for word in words[120:])
    assert "text that does not help" in page
    axes = [column["name"] for column in data_of(page)["columns"] if "centers" in column]
    assert axes == ["message, component 1", "message, component 2"]
