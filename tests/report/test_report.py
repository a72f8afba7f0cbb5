"""What the file holds and says, without a browser."""

import gzip
import json
import re
import tracemalloc
from base64 import b64decode
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.cli import main
from nearkin.report import document, listing, packing, quality, render
from nearkin.report.conclusion import for_reader

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    """They take longer than all else that these small tables need."""
    monkeypatch.setattr(quality, "_image", lambda _: quality.Image("data:,", ""))


def block(page, name):
    kind, text = re.search(rf'<script id="{name}" type="application/(\w+)">(.*?)</script>', page).groups()
    return json.loads(text if kind == "json" else gzip.decompress(b64decode(text)))


def listed(page, key):
    """A column of the list, by row number."""
    data = block(page, "data")
    [column] = [column for column in data["columns"] if column["key"] == key]
    return {number: column["texts"][at] for number, at in zip(data["numbers"], column["cells"], strict=True)}


def answers_of(page):
    return dict(zip(block(page, "data")["numbers"], block(page, "answers"), strict=True))


def conclusion_of(page):
    markup = re.search(r'<p id="conclusion">(.*?)(<a |</p>)', page, re.DOTALL)[1]
    return " ".join(unescape(re.sub("<.*?>", "", markup)).split())


def test_it_needs_no_other_file_and_users_markup_stays_text(page):
    markup = page[: page.index('<script type="module">')]
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', markup))
    assert not re.search("<[biu]>", markup)
    assert page.count("</script>") == 3


def test_it_names_files_without_their_folders():
    page = render(nearkin.fit(PENGUINS, "species", plain=True), str(PENGUINS))
    assert "<title>Penguins: species predictions</title>" in page
    assert "those of penguins.csv" in page
    assert str(PENGUINS.parent) not in page


def test_every_row_has_the_answer_and_the_reasons_that_explain_gives(home_model, homes):
    page = render(home_model, homes, table=homes)
    answers, estimates = answers_of(page), listed(page, "Estimate")
    assert list(answers) == list(range(1, len(homes) + 1))
    for number, answer in answers.items():
        is_priced = homes["price"][number - 1] is not None
        if is_priced and number % 10:
            continue
        [one] = home_model.explain_rows([number - 1]) if is_priced else home_model.explain(homes[number - 1])
        assert answer["figure"] == estimates[number] == f"${one.prediction:,.0f}"
        assert answer["certainty"] == f"Nine times in ten between ${one.low:,.0f} and ${one.high:,.0f}"
        assert (answer["recorded"] is not None) == is_priced
        assert [(text, size.replace("$", "")) for text, size, _ in answer["reasons"]] == [
            (bar.text, bar.size) for bar in one.view.reasons
        ]
        assert [row["number"] - 1 for row in answer["similar"]["rows"]] == [voter.row for voter in one.neighbors[:5]]
        assert [dict(change["cells"]) for change in answer["whatIf"]] == [change.cells for change in one.what_if]
    assert all(answer["reasons"] and answer["similar"]["rows"] for answer in answers.values())


def test_with_a_time_the_list_and_the_answers_agree_and_only_earlier_rows_are_similar():
    rng = np.random.default_rng(0)
    table = {"x": rng.random(120), "day": rng.permutation(120), "y": rng.integers(1000, 9000, 120)}
    page = render(nearkin.fit(table, target="y", time="day", plain=True), change=[])
    estimates = listed(page, "Estimate")
    for number, answer in answers_of(page).items():
        assert answer.get("figure", "") == estimates[number]
        similar = [row["number"] - 1 for row in answer.get("similar", {"rows": []})["rows"]]
        assert (table["day"][similar] < table["day"][number - 1]).all()
    assert sum(map(bool, estimates.values())) > 110


def test_a_large_table_holds_fewer_rows_and_keeps_the_unlabeled_the_suspect_and_the_rare(monkeypatch):
    monkeypatch.setattr(document, "_FILE_ROWS", 150)
    monkeypatch.setattr(packing, "_PLAIN", 0)
    x, y = np.random.default_rng(0).normal(size=(2, 600))
    labels = np.where(y > 2, "rare", np.where(x > 0, "east", "west")).astype(object)
    labels[x.argmax()], labels[-5:] = "west", None
    table = {"x": x, "y": y, "kind": list(labels)}
    page = render(nearkin.fit(table, "kind", plain=True), table=table)
    answers = answers_of(page)
    assert len(answers) == 150
    assert "holds 150 of the 600 rows" in page
    assert {*np.flatnonzero(labels == "rare") + 1, x.argmax() + 1, *range(596, 601)} <= answers.keys()
    for row in (row for answer in answers.values() for row in answer["similar"]["rows"]):
        assert ("cells" in row) == (row["number"] not in answers)


def test_a_cell_that_cannot_be_read_in_a_row_with_no_label_stops_no_page():
    lat, lon, size = np.random.default_rng(0).random((3, 60))
    table = pl.DataFrame(
        {"lat": [200.0, *(50 + lat[1:])], "lon": lon, "size": size, "price": [None, *(size + lon)[1:]]}
    )
    model = nearkin.fit(table, target="price", plain=True)
    [without_it] = model.explain({"lon": lon[0], "size": size[0]})
    assert answers_of(render(model, table=table))[1]["figure"] == without_it.view.answer


def test_another_table_is_refused(home_model, homes):
    for other in (homes.reverse(), homes[:100], homes.drop("area")):
        with pytest.raises(ValueError, match="not the table that the model was fitted on"):
            render(home_model, table=other)


def test_only_compared_columns_are_in_the_page_even_of_rows_with_no_label():
    rng = np.random.default_rng(0)
    kinds = rng.choice(["refund", "delivery"], 120)
    words = ["".join(rng.choice(list("bcdfghklmn"), 7)) for _ in range(240)]
    table = {
        "message": [f"about my {kind} {word}" for kind, word in zip(kinds, words, strict=False)],
        "private": words[120:],
        "kind": [None, None, *kinds[2:]],
    }
    page = render(nearkin.fit(table, "kind", ignore="private", text="message", plain=True), table=table)
    assert list(listed(page, "message").values()) == table["message"]
    held = page + json.dumps([block(page, "data"), block(page, "answers")])
    assert not any(word in held for word in table["private"])


def test_long_texts_are_cut_only_if_they_would_swell_the_file_and_it_says_so(monkeypatch):
    table = {"note": [f"{'red' if row % 2 else 'blue'} {row} " * 150 for row in range(20)], "kind": [*"ab"] * 10}
    model = nearkin.fit(table, "kind", text="note", plain=True)
    assert list(listed(render(model, table, table=table), "note").values()) == table["note"]
    monkeypatch.setattr(listing, "_MOST_CHARACTERS", 1000)
    page = render(model, table, table=table)
    assert listed(page, "note")[1] == f"{table['note'][0][:200]}…"
    assert "the first 200 characters" in page


def test_memory_does_not_grow_with_every_explanation_held(monkeypatch):
    monkeypatch.setattr("nearkin.model.explanation.build._BATCH_ROWS", 20)
    rng = np.random.default_rng(0)
    rows, labels = rng.random((300, 2)), rng.integers(100, size=300).astype(str)
    model = nearkin.fit(rows, labels=np.char.add("class ", labels), plain=True)
    made = document.Document(model, None, None, None, [], is_live=False)

    def peak(work):
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    model.explain_rows(range(300), change=[])  # which fits what reasons need, once
    assert peak(made._answers) < 0.7 * peak(lambda: model.explain_rows(range(300), change=[]))


def test_the_conclusion_leads_with_what_is_missed(customer_model, customer_page):
    evaluation = customer_model.evaluate()
    [leavers] = [score for score in evaluation.classes if score.label == "yes"]
    assert 0 < leavers.recall < 0.7 < evaluation.accuracy
    assert conclusion_of(customer_page).startswith(f"It misses {1 - leavers.recall:.0%} of the rows that are “yes”.")
    assert f"holds {evaluation.caught[0.1]:.0%} of all “yes”" in conclusion_of(customer_page)


def test_the_conclusion_says_when_estimates_are_no_help(home_model, homes):
    error = home_model.evaluate(homes).mae
    assert conclusion_of(render(home_model, homes, change=[])).startswith(
        f"Estimates are typically off by ${error:,.0f}"
    )
    noise = np.random.default_rng(0).random((80, 3))
    page = render(nearkin.fit(noise[:, :2], target=noise[:, 2], plain=True))
    assert conclusion_of(page).startswith("The estimates are no better than a guess.")


def test_notes_lose_their_advice_on_options_and_nothing_else():
    assert for_reader(
        [
            "'bad' is never predicted: 0 of the answers. To catch more of it, fit with --class-weight balanced.",
            "It leans on 'lot'. Its answers will be too sure: name the column in group=\"lot\".",
            "Took 2 cells of 'a --b' for missing: 'x y=1'.",
            "Name it in --use.",
        ]
    ) == [
        "'bad' is never predicted: 0 of the answers.",
        "It leans on 'lot'. Its answers will be too sure.",
        "Took 2 cells of 'a --b' for missing: 'x y=1'.",
    ]


def test_the_command_lists_rows_with_no_label_and_takes_toward_and_change(customers, tmp_path):
    customers.with_columns(customers["left"].scatter(7, None)).write_csv(tmp_path / "customers.csv")
    options = "--label left --id customer --plain --toward no --change contract"
    assert main(["report", str(tmp_path / "customers.csv"), *options.split(), "-o", str(tmp_path / "page.html")]) == 0
    answers = answers_of((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert (len(answers), answers[8]["recorded"]) == (len(customers), None)
    assert {answer["after"] for answer in answers.values()} == {"chance of no"}
    assert {change["cells"][0][0] for answer in answers.values() for change in answer["whatIf"]} == {"contract"}
