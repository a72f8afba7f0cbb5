"""The list of rows and a row's answer, in a browser."""

import csv
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import nearkin
from nearkin.report import document, render

pytestmark = pytest.mark.slow


def saved(tab):
    """The list, as its button saves it."""
    with tab.expect_download() as download:
        tab.click("#save")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def count(tab):
    return int(re.search(r"(\d+) rows?", tab.inner_text("#count"))[1])


def test_the_likeliest_to_leave_come_first_and_any_column_sorts(visit, customer_page, customer_model, customers):
    tab = visit(customer_page)
    chances = [one.probabilities["yes"] for one in customer_model.explain_rows(range(len(customers)), change=[])]
    assert [float(row["probability_yes"]) for row in saved(tab)] == pytest.approx(sorted(chances)[::-1], abs=1e-5)
    assert tab.inner_text("#answer .result") == f"{max(chances):.0%} chance of yes"
    for descending in (True, False):
        tab.click("button.sort:text-is('balance')")
        assert [int(row["balance"]) for row in saved(tab)] == customers["balance"].sort(descending=descending).to_list()


def test_the_search_takes_words_whole(visit, customer_page, customers):
    tab = visit(customer_page)
    for query, expected in {
        "Male": pl.col("gender") == "Male",
        "fem": pl.col("gender") == "Female",
        "good": pl.col("rating") == "Good",
        "male two": (pl.col("gender") == "Male") & (pl.col("contract") == "Two years"),
        "left: yes": pl.col("left") == "yes",
        "C117": pl.col("customer") == "C117",
    }.items():
        tab.fill("#search", query)
        assert count(tab) == len(customers.filter(expected)), query
    tab.press("#search", "Enter")
    assert tab.inner_text("#row-name") == "customer C117"
    tab.fill("#search", "puffin")
    tab.click("text=Show all rows")
    assert count(tab) == len(customers)


def test_filters_combine_and_outlast_a_reload(visit, customer_page, customers):
    tab = visit(customer_page)
    tab.click("#add-filter")
    tab.select_option("#filter-column", "contract")
    tab.get_by_label("Monthly").check()
    tab.get_by_label("One year").check()
    tab.select_option("#filter-column", "balance")
    tab.fill("#filter-body label:has-text('From') input", "0")
    tab.select_option("#filter-column", "joined")
    tab.fill("#filter-body label:has-text('To') input", "2021-06-30")
    tab.click("text=Done")
    tab.reload()
    others = customers.filter(pl.col("balance") >= 0, pl.col("joined") <= "2021-06-30")
    expected = others.filter(pl.col("contract") != "Two years")
    assert sorted(row["customer"].lstrip("'") for row in saved(tab)) == sorted(expected["customer"])
    tab.get_by_label("Remove the filter on contract").click()
    assert count(tab) == len(others)


def test_users_text_stays_text_in_the_page_the_address_and_the_saved_list(visit, customer_page, customers):
    tab = visit(customer_page, "#sort=customer")
    rows = {row["customer"]: row for row in saved(tab)}
    assert {"'=1+1", 'a,"b"', "<img src=x>"} < rows.keys()
    assert {row["rating"] for row in rows.values()} == {"Good", "Very good", "'@risk"}
    assert min(int(row["balance"]) for row in rows.values()) == customers["balance"].min() < 0
    for name in customers["customer"][:4]:
        tab.locator("#list").get_by_role("link", name=name, exact=True).click()
        tab.reload()
        expect(tab.locator("#row-name")).to_have_text(f"customer {name}")
    assert tab.locator("#browse img, #detail img").count() == 0


def test_rows_with_no_label_and_those_that_look_wrong_can_be_opened(visit, page, model, penguins):
    tab = visit(page)
    tab.click("#chips >> text=No species")
    tab.click("#list tbody tr")
    assert (count(tab), tab.inner_text("#row-name")) == (1, "tag <u>1")
    assert tab.inner_text("#figure") == model.predict(penguins[1])["prediction"].item()
    tab.click("#views >> text=How good is it?")
    tab.click("#see-suspects")
    tab.locator("#list").get_by_role("link", name="<u>10", exact=True).click()
    assert "may be wrong" in tab.inner_text("#answer")


def test_similar_rows_are_links_and_back_returns(visit, page, model):
    tab = visit(page, "#row=41")
    [one] = model.explain_rows([40])
    assert tab.inner_text("#row-name") == "tag Écume, the bold"
    assert tab.locator("#why .reason th").all_inner_texts() == [bar.text for bar in one.view.reasons]
    assert tab.locator("#similar a").all_inner_texts() == [case.id for case in one.view.cases]
    tab.click("#similar a")
    assert tab.inner_text("#list [aria-current=true] a") == one.neighbors[0].id
    tab.go_back()
    expect(tab.locator("#row-name")).to_contain_text("Écume")
    sizes = tab.locator("body *").evaluate_all(
        """(nodes) => nodes.filter((node) => node.offsetWidth)
            .map((node) => [parseFloat(getComputedStyle(node).fontSize), node.id])"""
    )
    assert max(sizes)[1] == "figure"


def test_the_keyboard_walks_the_list(visit, page):
    tab = visit(page, "#row=50")
    tab.focus("#list [aria-current=true] a")
    tab.keyboard.press("ArrowDown")
    assert (tab.inner_text(":focus"), tab.inner_text("#row-name")) == ("<u>50", "tag <u>50")
    assert tab.inner_text("#count").startswith("51")


def test_the_scores_are_a_click_away_and_the_first_screen_has_no_jargon(visit, page, model, penguins):
    tab = visit(page)
    assert not re.search(r"voter|subject|\bcells?\b|distance|training|--[a-z]", tab.inner_text("body"))
    tab.click("#views >> text=How good is it?")
    evaluation = model.evaluate(penguins)
    assert tab.inner_text("#accuracy") == f"{evaluation.accuracy:.1%}"
    assert tab.locator("#confusion tbody td").all_inner_texts() == list(map(str, evaluation.confusion.ravel()))
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_a_phone_shows_the_list_and_then_a_row_and_nothing_runs_off_it(visit, page):
    tab = visit(page, phone=True)
    line = tab.locator("#list tbody tr").nth(30)
    line.scroll_into_view_if_needed()
    scrolled = tab.evaluate("scrollY")
    line.locator("td").first.tap()
    expect(tab.locator("#figure")).to_be_in_viewport()
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    tab.tap("#back")
    assert tab.evaluate("scrollY") == scrolled > 0
    for view in ("Rows", "Plot", "How good is it?"):
        tab.tap(f"#views >> text={view}")
        assert tab.evaluate("document.documentElement.scrollWidth") == 375


def test_a_wide_sample_offers_every_axis_leads_nowhere_else_and_prints_on_one_sheet(visit, monkeypatch):
    monkeypatch.setattr(document, "_FILE_ROWS", 30)
    monkeypatch.setattr("nearkin.report.packing._PLAIN", 0)
    values = np.random.default_rng(0).integers(100, size=(80, 120))
    table = {f"the measurement numbered {at}": column for at, column in enumerate(values.T)} | {"y": values[:, 0] + 0.5}
    tab = visit(render(nearkin.fit(table, target="y", plain=True), table, change=[]))
    assert set(table) <= set(tab.locator("#across option").all_text_contents())
    assert "holds 30 of the 80 rows" in tab.inner_text("#sample")
    held = {f"Row {row['Row']}" for row in saved(tab)}
    similar = set(tab.locator("#similar tbody tr:not(.own-row) th").all_inner_texts())
    assert set(tab.locator("#similar a").all_inner_texts()) == similar & held != similar
    if tab.context.browser.browser_type.name == "chromium":
        assert len(re.findall(rb"/Type /Page\b", tab.pdf(format="Letter"))) == 1
        assert float(tab.evaluate("document.documentElement.style.getPropertyValue('--print-scale')")) < 1
