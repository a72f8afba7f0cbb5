"""The page in Chromium, or in the Firefox whose path is in NEARKIN_TEST_FIREFOX.

Playwright 1.62 drives a stock Firefox 153. Playwright 1.66 sends it a command that it does not know.
"""

import os
import re
import shutil
from base64 import b64decode

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import nearkin
from nearkin.plot import shading
from nearkin.report import explorer, render

FIREFOX = os.environ.get("NEARKIN_TEST_FIREFOX")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
OFFLINE_FIREFOX = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 667}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (CHROMIUM or FIREFOX), reason="there is no Chromium on the PATH"),
]


@pytest.fixture(scope="module")
def window():
    with sync_playwright() as playwright:
        if FIREFOX:
            options = {"channel": "moz-firefox", "firefox_user_prefs": OFFLINE_FIREFOX}
            yield playwright.firefox.launch(executable_path=FIREFOX, **options).new_page()
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_CHROMIUM).new_page()


@pytest.fixture
def visit(window, tmp_path):
    """Opens a page, which must raise no error and ask for nothing."""
    file, events = tmp_path / "report.html", []
    listeners = {
        "pageerror": lambda error: events.append(error),
        "console": lambda message: message.type == "error" and events.append(message.text),
        "request": lambda request: request.url.startswith((file.as_uri(), "data:")) or events.append(request.url),
    }

    def visit(page, size=DESKTOP, fragment=""):
        file.write_text(page, encoding="utf-8")
        window.set_viewport_size(size)
        window.goto(file.as_uri() + fragment)
        window.locator("#controls").evaluate("(controls) => controls.scrollIntoView()")
        return window

    for event, listener in listeners.items():
        window.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        window.remove_listener(event, listener)
    assert not events


@pytest.fixture
def tab(visit, page):
    return visit(page)


@pytest.fixture(scope="module")
def sampled():
    """150 of 1,000 rows. Rows 1 to 10 are of a rare class, in the thick of the other."""
    rows = np.random.default_rng(0).normal(size=(1000, 2)).round(3) * np.where(np.arange(1000) < 10, 0.05, 1)[:, None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explorer, "_MOST_POINTS", 150)
        return render(nearkin.fit(rows, labels=["a rare one"] * 10 + ["usual"] * 990, k=1, plain=True))


def markers(tab, group="#points"):
    """Each row's place in the window, from the bottom marker to the top one."""
    script = (
        """(paths) => paths.map((path) => [Number(path.dataset.row), path.getScreenCTM().e, path.getScreenCTM().f])"""
    )
    return {row: (x, y) for row, x, y in tab.locator(f"{group} path").evaluate_all(script)}


def chosen(tab):
    found = re.match(r"Row (\d+)", tab.inner_text("#verdict"))
    return found and int(found[1])


def find(tab, text):
    tab.fill("#find", text)
    tab.press("#find", "Enter")
    tab.wait_for_selector("#verdict h3:focus")
    return chosen(tab)


def draw(tab, across, up):
    tab.select_option("#across", label=across)
    tab.select_option("#up", label=up)


def test_a_click_shows_what_explain_says(tab, model, penguins):
    draw(tab, "bill_length_mm", "body_mass_g")
    row, spot = max(markers(tab).items(), key=lambda pair: pair[1][0])
    assert penguins["bill_length_mm"][row - 1] == "59.6"
    tab.mouse.move(*spot)
    assert {"59.6", "_other", "<i>island", "Biscoe"} <= set(tab.locator("#tip td").all_inner_texts())
    tab.mouse.click(*spot)
    [verdict] = model.explain_rows([row - 1])
    assert set(markers(tab, "#voters")) == {voter.row + 1 for voter in verdict.neighbors}
    lines = tab.locator("#verdict table").first.locator("tbody tr:not(.subject)")
    listed = lines.evaluate_all("(lines) => lines.map((line) => [...line.cells].map((cell) => cell.textContent))")
    voters = [[str(voter.row + 1), voter.id, voter.label] for voter in verdict.neighbors]
    assert [line[:3] for line in listed] == voters[:15]
    explained = repr(verdict).splitlines()
    assert explained[0] in tab.inner_text("#verdict")
    assert str(verdict.reasons[0]) in tab.inner_text("#answer")
    assert tab.locator("#answer").bounding_box()["y"] < DESKTOP["height"] / 2
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_the_box_finds_ids_text_and_row_numbers(tab):
    assert tab.get_attribute("#find", "type") == "search"
    assert find(tab, "bold ecume") == 41
    assert "Écume, the bold" in tab.inner_text("#verdict h3")
    assert [find(tab, text) for text in ("300", "<u>30", "59.6")] == [300, 31, 186]
    tab.fill("#find", "biscoe")
    assert tab.inner_text("#matches li:last-child") == "And 160 more."
    tab.locator("#matches a").nth(1).click()
    assert chosen(tab) == 22
    tab.fill("#find", "puffin")
    assert tab.inner_text("#matches") == "No row matches."
    assert find(tab, "2") == 2
    assert "No row that the model learned from" in tab.inner_text("#verdict")


def test_pointing_reads_the_top_row_and_clicks_step_through_the_rest(tab, penguins):
    draw(tab, "flipper_length_mm", "body_mass_g")
    places = markers(tab)
    pile = [row for row in reversed(places) if places[row] == places[28]]
    assert {28, 307} <= set(pile)
    tab.mouse.move(*places[28])
    top = tab.evaluate("([x, y]) => Number(document.elementFromPoint(x, y).dataset.row)", places[28])
    assert int(tab.inner_text("#tip td:nth-child(2)")) == top
    tab.mouse.click(*places[28])
    count, seen = int(re.search(r"1 of (\d+) rows at this spot", tab.inner_text("#verdict"))[1]), []
    for step in range(count):
        seen.append(chosen(tab))
        tab.locator("#next").press("Enter") if step == count - 1 else tab.mouse.click(*places[28])
    assert (seen[0], chosen(tab), len(set(seen))) == (top, top, count)
    assert set(pile) <= set(seen)


def test_a_rare_class_is_whole_and_on_top_and_the_legend_hides_classes(visit, sampled):
    tab = visit(sampled)
    rows = list(markers(tab))
    assert (len(rows), sorted(rows[-10:])) == (150, list(range(1, 11)))
    tab.get_by_label("usual").uncheck()
    assert list(markers(tab)) == rows[-10:]
    tab.check("#all")
    assert list(markers(tab)) == rows


def test_a_row_outside_the_sample_says_how_to_see_it(visit, sampled):
    tab = visit(sampled)
    held = set(tab.evaluate("JSON.parse(document.getElementById('data').textContent).rows"))
    for row in (min(held - set(markers(tab))), min(set(range(1, 1001)) - held)):
        assert find(tab, str(row)) == row
        assert f"nearkin explain SOURCE --row {row}" in tab.inner_text("#verdict")
        assert (
            (row in held) == ("The other rows say" in tab.inner_text("#answer")) == tab.locator("#cells").is_visible()
        )


def test_zooming_and_dragging_move_the_view_and_its_ticks(tab):
    whole, ticks = markers(tab), tab.locator("#axes text").all_text_contents()
    tab.click("#zoom-in")
    zoomed = markers(tab)
    a, b = list(zoomed)[:2]
    assert len(zoomed) < len(whole)
    assert np.subtract(zoomed[a], zoomed[b]) == pytest.approx(2 * np.subtract(whole[a], whole[b]), abs=0.1)
    assert tab.locator("#axes text").all_text_contents() != ticks

    x, y = np.mean(list(zoomed.values()), axis=0).round().tolist()
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + 20, y + 10)
    tab.mouse.up()
    moved = markers(tab)
    row = min(moved, key=lambda row: np.hypot(*np.subtract(moved[row], (x, y))))
    assert (np.subtract(moved[row], zoomed[row]), chosen(tab)) == (pytest.approx((20, 10), abs=0.1), None)

    tab.mouse.move(*moved[row])
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -100)
    tab.keyboard.up("Control")
    tab.wait_for_function("(count) => document.querySelectorAll('#points path').length < count", arg=len(moved))
    assert markers(tab)[row] == pytest.approx(moved[row], abs=1)
    tab.click("#zoom-reset")
    assert list(markers(tab)) == list(whole)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_suspects_link_brings_the_keyboard_to_its_verdict_and_back_returns(visit, page, size):
    tab = visit(page, size)
    tab.locator("#suspects").get_by_role("link", name="11", exact=True).press("Enter")
    assert tab.inner_text(":focus").startswith("Row 11 (<u>10)")
    assert 0 <= tab.locator(":focus").bounding_box()["y"] < size["height"] - 20
    assert tab.locator("#plot").bounding_box()["y"] >= 0
    tab.evaluate("history.back()")
    tab.wait_for_selector("#suspects a:focus")
    assert chosen(tab) is None


def test_escape_clears_and_the_same_row_can_be_found_again(visit, page):
    tab = visit(page, fragment="#row=300")
    assert chosen(tab) == 300
    tab.keyboard.press("Escape")
    assert (chosen(tab), markers(tab, "#vote")) == (None, {})
    assert find(tab, "300") == 300
    tab.locator("#plot").click(position={"x": 2, "y": 2})
    assert chosen(tab) is None
    tab.press("#find", "Enter")
    assert chosen(tab) == 300


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_nothing_is_cut_off_or_too_small_to_read(visit, page, model, size):
    tab = visit(page, size, "#row=41")
    assert set(model.column_weights) < set(tab.locator("#cells span").all_inner_texts())
    assert tab.locator("#verdict table").count() == 1
    edge = "(nodes) => Math.max(...nodes.map((node) => node.getBoundingClientRect().right))"
    assert tab.locator("#verdict table").evaluate_all(edge) <= size["width"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
    images = tab.locator("img").evaluate_all("(images) => images.map((image) => [image.src, image.width])")
    assert images
    for address, pixels in images:
        picture = b64decode(address.partition(",")[2]).decode()
        smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", picture)))
        assert smallest * pixels / float(re.search(r'viewBox="0 0 ([\d.]+)', picture)[1]) >= 10


def test_the_confusion_matrix_is_a_table(tab, model):
    evaluation = model.evaluate()
    assert [line.split("\t") for line in tab.locator("#confusion tbody tr").all_inner_texts()] == [
        [score.label, *map(str, counts)] for score, counts in zip(evaluation.classes, evaluation.confusion, strict=True)
    ]


def test_a_guided_number_is_shown_on_a_true_map_with_adjusted_values(visit):
    rng = np.random.default_rng(0)
    north, east, *others = rng.random((6, 500))
    table = {"lat": 59 + 2 * north, "lon": 10 + 2 * east, "price": 100 * (4 * north + 4 * east + sum(others))}
    table |= dict(zip("abcd", others, strict=True))
    model = nearkin.fit(table, target="price")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shading, "_MOST_SPOTS", 60)
        tab = visit(render(model, table))
    places = markers(tab)
    across, up = np.ptp(list(places.values()), axis=0)
    assert across / up == pytest.approx(np.cos(np.radians(60)), rel=0.02)
    assert max(places, key=lambda row: places[row][0]) == east.argmax() + 1

    [verdict] = model.explain_rows([find(tab, "7") - 1])
    assert all(line in tab.inner_text("#verdict") for line in verdict.outcome() + verdict.remarks())
    assert (
        tab.locator("#verdict td[data-name=adjusted]").count() == tab.locator("#verdict td[data-name=km]").count() > 0
    )
    if len(verdict.neighbors) > 15:
        tab.click("#more")
    assert tab.locator("#verdict table").first.locator("a").count() == min(len(verdict.neighbors), 100)
    assert float(tab.inner_text("#error")) == pytest.approx(model.evaluate(table).mae, rel=0.01)


def test_the_search_forgives_spelling_marks_its_matches_and_reaches_them_all(visit):
    names = [f"O\N{RIGHT SINGLE QUOTATION MARK}Neil Street {row % 3}" for row in range(40)]
    table = {
        "id": range(39, -1, -1),
        "price": [f"${200_000 + 1000 * row:,}" for row in range(40)],
        "street": names,
        "y": [*"ab"] * 20,
    }
    tab = visit(render(nearkin.fit(table, "y", id="id", plain=True)))
    assert [find(tab, text) for text in ("220000", "7")] == [21, 33]
    tab.fill("#find", "o'neil")
    assert tab.locator("#matches mark").first.inner_text() == names[0][:6]
    for _ in range(2):
        tab.click("#more-matches")
    assert tab.locator("#matches a").count() == 40
    tab.focus("#find")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        tab.keyboard.press(key)
    assert chosen(tab) == 2


def test_many_classes_are_listed_by_confusion_and_can_be_sorted(visit):
    rng = np.random.default_rng(0)
    labels = rng.integers(14, size=300)
    model = nearkin.fit(labels[:, None] + rng.normal(0, 0.4, (300, 2)), labels=labels, plain=True)
    tab = visit(render(model))
    assert tab.locator("#confused tbody tr").first.inner_text().split("\t") == list(
        map(str, model.evaluate().mistakes[0])
    )
    tab.locator("#classes th button").nth(1).click()
    assert list(map(int, tab.locator("#classes td:nth-child(2)").all_inner_texts())) == sorted(np.bincount(labels))


def test_a_pinch_zooms_and_a_finger_still_scrolls(visit, page):
    tab = visit(page, PHONE)
    whole, box = len(markers(tab)), tab.locator("#plot").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if FIREFOX:
        pytest.skip("only Chromium can be sent touches")
    touch = tab.context.new_cdp_session(tab)
    for kind, gaps in (("touchStart", [20]), ("touchMove", [40, 60, 90]), ("touchEnd", [90])):
        for gap in gaps:
            points = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert len(markers(tab)) < whole
    assert tab.locator("#plot").evaluate("(plot) => getComputedStyle(plot).touchAction") == "pan-y"


def test_the_live_page_opens_any_row_and_answers_changed_and_new_ones(window, serve, model, penguins):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explorer, "_MOST_POINTS", 30)
        window.set_viewport_size(DESKTOP)
        window.goto(serve(model))
    assert find(window, "bold ecume") == 41
    [verdict] = model.explain_rows([40])
    assert str(verdict.reasons[0]) in window.inner_text("#answer")
    assert set(markers(window, "#voters")) == {voter.row + 1 for voter in verdict.neighbors}
    window.fill("input[name=body_mass_g]", "heavy")
    assert "'heavy'" in window.inner_text("#answer .error")
    window.fill("input[name=body_mass_g]", "6000")
    window.wait_for_selector("#answer strong")
    assert "The other rows say" in window.inner_text("#answer")

    window.click("#new-row")
    window.fill("input[name=flipper_length_mm]", "225")
    assert window.inner_text("#answer strong") == model.explain({"flipper_length_mm": "225"})[0].headline()
