"""The page's plot, under a mouse, a finger and the keyboard."""

import numpy as np
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

PLOT = "#view=plot&x=bill_length_mm&y=body_mass_g"
LONGEST_BILL = "<u>185"


def center(tab, selector):
    box = tab.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def spot_of(tab, bill, mass):
    """Where a penguin should be drawn, going by the grid lines and their words."""
    box = tab.locator("#plot").bounding_box()
    lines = tab.locator("#axes .grid").evaluate_all(
        """(lines) => lines.map((line) => [line.nextSibling.textContent, line.x1, line.x2, line.y1]
            .map((part) => part.baseVal?.value ?? Number(part)))"""
    )
    ticks = [line for line in lines if not np.isnan(line[0])]  # which is the lane of the blanks
    across = np.array([(value, x1) for value, x1, x2, _ in ticks if x1 == x2])
    up = np.array([(value, y) for value, x1, x2, y in ticks if x1 != x2])
    x, y = np.polyval(np.polyfit(*across.T, 1), bill), np.polyval(np.polyfit(*up.T, 1), mass)
    return box["x"] + float(x), box["y"] + float(y)


def test_a_click_opens_the_row_under_it_and_moves_nothing(visit, page):
    tab = visit(page, PLOT)
    box, spot = tab.locator("#plot").bounding_box(), spot_of(tab, 59.6, 6050)
    tab.mouse.move(*spot)
    assert {LONGEST_BILL, "59.6", "_other"} <= set(tab.locator("#tip :is(h4, b)").all_inner_texts())
    tab.mouse.click(*spot)
    assert tab.inner_text("#row-name") == f"tag {LONGEST_BILL}"
    assert center(tab, "#chosen .ring") == pytest.approx(spot, abs=1)
    assert tab.locator("#chosen line").count() == tab.locator("#similar a").count() > 1
    assert tab.locator("#plot").bounding_box() == box


def test_clicking_again_reaches_the_rows_underneath(visit, page, penguins):
    tab = visit(page, "#view=plot&x=flipper_length_mm&y=body_mass_g&row=28")
    spot, seen = center(tab, "#chosen .ring"), set()
    for _ in range(4):
        tab.mouse.click(*spot)
        seen.add(tab.inner_text("#row-name"))
    twins = penguins.filter(
        flipper_length_mm=penguins["flipper_length_mm"][27], body_mass_g=penguins["body_mass_g"][27]
    )
    assert len(twins) > 1
    assert {f"tag {tag}" for tag in twins["tag"]} <= seen


def test_the_keyboard_reaches_a_point_among_those_that_the_filters_leave(visit, page, penguins):
    tab = visit(page, PLOT + "&from.bill_length_mm=55&from.body_mass_g=5000")
    tab.focus("#plot")
    for _ in range(5):
        tab.keyboard.press("ArrowRight")
    assert tab.inner_text("#tip h4") == LONGEST_BILL
    tab.keyboard.press("Enter")
    assert tab.inner_text("#row-name") == f"tag {LONGEST_BILL}"
    expect(tab.locator("#plot")).to_be_focused()


def test_zooming_keeps_the_spot_and_dragging_moves_it_without_choosing(visit, page):
    tab = visit(page, PLOT + "&row=41")
    x, y = center(tab, "#chosen .ring")
    ticks = tab.locator("#axes text").all_text_contents()
    tab.mouse.move(x, y)
    tab.keyboard.down("Control")
    for _ in range(3):
        tab.mouse.wheel(0, -100)
    tab.keyboard.up("Control")
    expect(tab.locator("#axes text")).not_to_have_text(ticks)
    x, y = center(tab, "#chosen .ring")
    tab.mouse.down()
    tab.mouse.move(x - 30, y + 20)
    tab.mouse.up()
    assert center(tab, "#chosen .ring") == pytest.approx((x - 30, y + 20), abs=2)
    assert tab.url.endswith("row=41")


def test_the_legend_hides_a_class(visit, page):
    tab = visit(page, PLOT)
    tab.click("#legend >> text=_other")
    tab.mouse.move(*spot_of(tab, 59.6, 6050))
    expect(tab.locator("#tip")).to_be_hidden()


def test_a_tap_shows_its_row_and_presses_nothing_else(visit, page):
    tab = visit(page, PLOT, phone=True)
    tab.locator("#plot").scroll_into_view_if_needed()
    before = tab.url, tab.locator("#plot").bounding_box()
    for _ in range(2):
        tab.touchscreen.tap(*spot_of(tab, 59.6, 6050))
        expect(tab.locator("#tip h4")).to_have_text(LONGEST_BILL)
        assert (tab.url, tab.locator("#plot").bounding_box()) == before
    tab.tap("#tip >> text=See why")
    expect(tab.locator("#row-name")).to_have_text(f"tag {LONGEST_BILL}")
    tab.go_back()
    assert (tab.url, tab.locator("#plot").bounding_box()) == before


def test_a_finger_scrolls_the_page_and_two_zoom_the_plot(visit, page):
    tab = visit(page, PLOT, phone=True)
    touch = tab.context.new_cdp_session(tab)

    def gesture(*steps):
        for kind, points in [("touchStart", steps[0]), *(("touchMove", step) for step in steps[1:]), ("touchEnd", [])]:
            fingers = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(points)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    x, y = center(tab, "#plot")
    gesture(*([(x, y - distance)] for distance in (0, 30, 60, 90)))
    expect(tab.locator("h1")).not_to_be_in_viewport()
    expect(tab.locator("#zoom-out")).to_be_disabled()
    x, y = center(tab, "#plot")
    gesture(*([(x - gap, y), (x + gap, y)] for gap in (20, 40, 60, 90)))
    expect(tab.locator("#zoom-out")).to_be_enabled()
    expect(tab.locator("#tip")).to_be_hidden()
