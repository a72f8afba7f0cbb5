"""The live page: changing a row, and what happens when the server does not answer."""

import re

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import nearkin
from nearkin.report import document
from nearkin.server import create_app

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)


@pytest.fixture
def server(start, home_app):
    return start(home_app)


@pytest.fixture
def price(home_model):
    """That of H1009, with some cells changed."""
    return lambda **values: round(home_model.explain_rows([8], values=values, change=[])[0].prediction)


def field(tab, name):
    return tab.locator(f".field:has([name={name}])")


def expect_price(tab, price):
    expect(tab.locator("#detail:not([aria-busy]) #figure")).to_have_text(f"${price:,}")


def test_the_boxes_offer_categories_units_and_spans_in_order_of_importance(visit, server, home_model, homes, price):
    tab = visit(server.address, "/#id=H1009")
    expect_price(tab, price())
    assert tab.locator(".field label").all_inner_texts() == list(home_model.column_effects)
    districts = sorted(set(homes["district"]) - {"Harbour"})
    assert field(tab, "district").locator("option").all_inner_texts() == ["Not known", *districts]
    assert (tab.input_value("[name=area]"), field(tab, "area").locator(".unit").inner_text()) == ("86", "m²")
    assert re.fullmatch(r"usually \d+ m² to \d+ m²", field(tab, "area").locator("small").inner_text())
    tab.fill("[name=area]", "")
    expect_price(tab, price(area=None))
    expect(tab.locator("#why")).to_contain_text("Not known: area")


def test_a_change_shows_its_old_value_and_its_effect_and_can_be_undone(visit, server, price):
    tab = visit(server.address, "/#id=H1009")
    tab.fill("[name=area]", "120")
    tab.select_option("[name=district]", "Millbrook")
    own, larger, moved = price(), price(area="120 m²"), price(area="120 m²", district="Millbrook")
    expect_price(tab, moved)
    assert field(tab, "area").locator(".was").inner_text() == "was 86 m²"
    assert tab.locator(".move").all_inner_texts() == [
        {"area": f"+${larger - own:,}", "district": f"-${larger - moved:,}"}[name]
        for name in tab.locator(".changed label").all_inner_texts()
    ]
    assert tab.inner_text("#moved b").replace("$", "") == f"{moved - own:+,}"
    tab.get_by_label("Undo the change to district").click()
    expect_price(tab, larger)
    tab.fill("[name=area]", "86")
    expect_price(tab, own)
    assert tab.url.endswith("#id=H1009")

    promised = re.match(r"\$([\d,]+)", tab.inner_text("#what-if b"))[1]
    tab.click("#what-if button")
    expect_price(tab, int(promised.replace(",", "")))


def test_back_reload_escape_and_a_link_lose_nothing(visit, server, price):
    tab = visit(server.address, "/#row=9")
    tab.fill("[name=area]", "")
    tab.locator("[name=area]").press_sequentially("120")
    tab.fill("[name=built]", "1950")
    tab.keyboard.press("Escape")
    changed = price(area="120 m²", built="1950")
    expect_price(tab, changed)
    assert "id=H1009" in tab.url
    expect_price(visit(server.address, tab.url.removeprefix(server.address)), changed)
    tab.click("#similar a")
    expect(tab.locator("#row-name")).not_to_contain_text("H1009")
    tab.go_back()
    tab.reload()
    expect_price(tab, changed)
    tab.go_back()
    expect_price(tab, price(area="120 m²"))
    assert tab.input_value("[name=built]") == "1992"


def test_a_warning_stands_beside_the_answer_and_on_its_box(visit, server):
    tab = visit(server.address, "/#id=H1005")
    expect(tab.locator("#answer .message")).to_have_text(re.compile("'Harbour' for district.*Did you mean 'Harbor'"))
    expect(field(tab, "district")).to_contain_text("Never seen before")
    tab.select_option("[name=district]", "Harbor")
    tab.fill("[name=area]", "1080")
    expect(tab.locator("#answer")).to_contain_text("No row has area above")
    assert tab.locator(".warned label").all_inner_texts() == ["area"]
    tab.fill("[name=area]", "large")
    expect(tab.locator("#answer .error")).to_have_text(re.compile(r"^area cannot be 'large'\. Write it like \d+ m²"))
    expect(tab.locator("[name=area]")).to_have_attribute("aria-invalid", "true")
    assert "$" not in tab.inner_text("#detail")


@pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])
def test_nothing_moves_while_one_types_and_the_answer_stays_in_view(visit, server, phone):
    tab = visit(server.address, "/#row=new", phone)
    box = tab.locator(".field input").last
    box.click()
    places = "(boxes) => boxes.map((box) => Math.round(box.getBoundingClientRect().top))"
    before = tab.locator(".box").evaluate_all(places)
    for typed, expected in (("2", "Nine times"), ("2x", "cannot be"), ("90000", "take care"), ("", "Fill in")):
        box.fill(typed)
        expect(tab.locator("#detail:not([aria-busy]) #answer")).to_contain_text(expected)
        assert tab.locator(".box").evaluate_all(places) == pytest.approx(before, abs=1)
        expect(tab.locator("#figure")).to_be_in_viewport(ratio=1)
        expect(box).to_be_focused()


def test_no_answer_outlasts_its_server(visit, start, server, home_app, homes, price):
    tab = visit(server.address, "/#id=H1009")
    expect_price(tab, price())
    server.stop()
    tab.fill("[name=area]", "120")
    expect(tab.locator("#answer .error")).to_contain_text("cannot be reached")
    assert "$" not in tab.inner_text("#detail")

    server = start(home_app, server.port)
    tab.click("text=Try again")
    expect_price(tab, price(area="120 m²"))

    server.stop()
    start(create_app(nearkin.fit(homes[:60].reverse(), target="price", id="listing", plain=True)), server.port)
    tab.fill("[name=area]", "121")
    expect(tab.locator("#outdated")).to_be_visible()
    assert not re.search(r"\$|H1009", tab.inner_text("body"))
    tab.click("#reload")
    expect(tab.locator("[name=area]")).to_have_value("121")


def test_a_slow_reply_never_replaces_a_later_one(visit, server, price):
    tab, held = visit(server.address, "/#id=H1009"), []
    expect_price(tab, price())
    tab.route("**/row", lambda route: held.append(route), times=1)
    with tab.expect_request("**/row"):
        tab.fill("[name=area]", "50")
    expect(tab.locator("#detail")).to_have_attribute("aria-busy", "true")
    tab.fill("[name=area]", "120")
    expect_price(tab, price(area="120 m²"))
    held[0].continue_()
    tab.fill("[name=built]", "1992")
    expect_price(tab, price(area="120 m²"))


def test_cells_are_compared_as_they_are_read(visit, server, home_model, homes):
    twin = homes.row(0, named=True)
    cells = {"district": twin["district"].upper(), "area": "63.0", "built": twin["built"], "rooms": "2.0"}
    tab = visit(server.address, "/#row=new" + "".join(f"&set.{name}={cell}" for name, cell in cells.items()))
    line = tab.locator("#similar tr", has_text=twin["listing"])
    expect(line.locator(".same")).to_have_count(4)
    assert tab.input_value("[name=district]") == twin["district"]


def test_a_long_text_is_edited_whole_under_a_prefix_and_outside_the_list(visit, start, monkeypatch):
    monkeypatch.setattr(document, "_FILE_ROWS", 5)
    monkeypatch.setattr(document, "_LIVE_CELLS", 5)
    notes = [f"Dear team,\n{'please refund' if row % 2 else 'where is'} parcel {row}. " * 120 for row in range(20)]
    table = {"ticket": [f"T{row}" for row in range(20)], "note": notes, "kind": ["delivery", "refund"] * 10}
    app = create_app(nearkin.fit(table, "kind", id="ticket", text="note", plain=True), table=table)
    tab = visit(start(Starlette(routes=[Mount("/help/desk", app)])).address + "/help/desk/")
    unlisted = next(name for name in table["ticket"][10:] if name not in tab.locator("#list a").all_inner_texts())
    tab.fill("#search", unlisted)
    tab.click(f"text=Open {unlisted}")
    note = notes[table["ticket"].index(unlisted)]
    expect(tab.locator("[name=note]")).to_have_value(note)
    tab.focus("[name=note]")
    tab.keyboard.press("ControlOrMeta+End")
    with tab.expect_request("**/help/desk/row") as asked:
        tab.keyboard.press("!")
    assert asked.value.post_data_json["changes"] == [["note", f"{note}!"]]
