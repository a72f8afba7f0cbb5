import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import tracemalloc
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nearkin
from nearkin.cli import main
from nearkin.server import posted_rows, routes, running

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def post(address, path, body, **headers):
    connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
    connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body), headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())


@pytest.fixture
def address(serve, model):
    return serve(model, page=False)


def test_programs_get_what_the_library_gives(address, model, penguins):
    rows = penguins[:30].to_dicts()
    assert post(address, "/predict", rows) == (200, model.predict(rows).to_dicts())
    status, explained = post(address, "/explain", rows)
    assert (status, [one["reasons"][0]["effect"] for one in explained]) == (
        200,
        [one.reasons[0].effect for one in model.explain(rows)],
    )
    assert post(address, "/predict", []) == post(address, "/explain", []) == (200, [])


def test_programs_get_the_class_of_interest_and_only_the_named_changes(serve, customer_model, customers):
    rows, options = customers[:20].to_dicts(), {"toward": "yes", "change": ["contract"]}
    address = serve(customer_model, page=False, **options)
    assert post(address, "/predict", rows) == (200, customer_model.predict(rows, toward="yes").to_dicts())
    explained = post(address, "/explain", rows)[1]
    assert {one["toward"] for one in explained} == {"yes"}
    assert {change["column"] for one in explained for change in one["what_if"]} == {"contract"}
    with pytest.raises(ValueError, match="no class 'maybe' for toward="):
        serve(customer_model, page=False, toward="maybe")


def test_a_bad_request_is_told_the_cause_and_the_server_goes_on(address, model, penguins, monkeypatch):
    row = penguins.row(0, named=True)
    monkeypatch.setattr(routes, "MAX_REQUEST_BYTES", 100_000)
    monkeypatch.setattr(posted_rows, "MAX_CELLS", 100 * len(model.state.plan.columns))
    for body, headers, status, cause in [
        (b"[{", {}, 400, "not JSON"),
        (b"[" * 50_000, {}, 400, "not JSON"),
        (str(PENGUINS), {}, 422, "list of rows"),
        ([row | {"body_mass_g": "heavy"}], {}, 422, "'body_mass_g': 'heavy'"),
        ([row, {"islnd": "Dream"}], {}, 422, "no column 'islnd'"),
        ([row | {"body_mass_g": True}], {}, 422, "true or false"),
        ([row | {"body_mass_g": {"g": 1}}], {}, 422, "holds an object"),
        ([row | {"sex": None}, row | {"sex": json.loads("[" * 200 + "1" + "]" * 200)}], {}, 422, "nested more than"),
        ([row | {"sex": json.loads('[{"a":' * 5 + "1" + "}]" * 5)}], {}, 422, "nested more than"),
        ([row | {"body_mass_g": [10**400]}, row | {"body_mass_g": [1, 2]}], {}, 422, "'body_mass_g'"),
        ([{"year": 2007}], {}, 422, "has no column"),
        ([{}], {}, 422, "has no column"),
        ([row, *[{}] * 100], {}, 413, "at most 100 rows"),
        (b"", {"Content-Length": "100001"}, 413, "at most 100,000 bytes"),
        ([row], {"Host": "elsewhere.example"}, 403, "Host"),
        ([row], {"Origin": "http://elsewhere.example"}, 403, "Origin"),
        ([row], {"Origin": "null"}, 403, "Origin"),
    ]:
        answer = post(address, "/predict", body, **headers)
        assert (answer[0], cause in answer[1]["error"]) == (status, True)
    assert post(address, "/predict", [row], Origin=address)[0] == 200


def test_keys_that_the_model_does_not_compare_take_no_memory(address, penguins):
    row = penguins.row(0, named=True)

    def answers_and_peak(rows):
        tracemalloc.start()
        try:
            return post(address, "/predict", rows), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    post(address, "/predict", [row] * 3000)
    expected, usual_peak = answers_and_peak([row | {"remark": 1}] * 3000)
    unused = [row | {f"remark {n}": 1} for n in range(3000)]
    others = {key: cell for key, cell in row.items() if key != "year"}
    respelled = [others | {"_" * (n % 50) + "year" + " " * (n // 50): row["year"]} for n in range(3000)]
    for rows in (unused, respelled):
        answers, peak = answers_and_peak(rows)
        assert answers == expected
        assert peak < 2 * usual_peak


def test_the_models_own_spelling_of_a_key_wins(address, penguins):
    row, other = penguins.row(0, named=True), {"Body Mass g": 9000}
    assert post(address, "/predict", [other | row, row | other]) == post(address, "/predict", [row, row])


@pytest.mark.filterwarnings("ignore::nearkin.TableWarning")
def test_a_model_of_nested_json_takes_its_own_rows(serve, tmp_path):
    rows = [
        {"kind": "ab"[n % 2], "size": {"wide": n % 2 + n % 7 / 4, "deep": {"mm": n % 5}}, "at": {"floor": n % 3}}
        for n in range(60)
    ]
    rows[1]["size"] = None
    del rows[2]["size"]["deep"], rows[3]["size"]
    rows[4]["tags"], rows[5]["owners"] = ["x", "y"], [{"name": "x"}]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    nearkin.fit(tmp_path / "rows.json", label="kind", plain=True).save(tmp_path / "model.nkin")
    model = nearkin.load(tmp_path / "model.nkin")
    address, expected = serve(model, page=False), model.predict(tmp_path / "rows.json").to_dicts()
    assert post(address, "/predict", rows) == (200, expected)
    assert [post(address, "/predict", [row])[1] for row in rows[:6]] == [[answer] for answer in expected[:6]]
    assert post(address, "/predict", [{"size.wide": 0, "size.deep.mm": 0, "at.floor": 0}])[1] == expected[:1]
    assert post(address, "/explain", [rows[0] | {"at": None}])[1][0]["subject"]["at.floor"] is None
    assert "no column 'at.flor'" in post(address, "/predict", [rows[0] | {"at": {"flor": 1}}])[1]["error"]
    assert "no column 'at'" in post(address, "/predict", [rows[0] | {"at": 1}])[1]["error"]


def test_a_number_in_place_of_an_embedding_is_refused(serve):
    vectors = np.random.default_rng(0).normal(size=(20, 16))
    address = serve(nearkin.fit({"vector": vectors, "kind": ["a", "b"] * 10}, "kind", plain=True), page=False)
    assert post(address, "/predict", [{"vector": vectors[0].tolist()}])[0] == 200
    assert "not a list of numbers" in post(address, "/predict", [{"vector": 1}])[1]["error"]


def test_explanations_hold_up_no_prediction_and_end_when_their_callers_leave(address, penguins, monkeypatch):
    rows, explained = penguins[:5].to_dicts(), []
    begun, go_on, explain = threading.Event(), threading.Event(), nearkin.Model.explain

    def explain_when_told(model, table, **question):
        explained.append(len(table))
        begun.set()
        go_on.wait(120)
        return explain(model, table, **question)

    monkeypatch.setattr(nearkin.Model, "explain", explain_when_told)
    callers = [HTTPConnection(address.removeprefix("http://")) for _ in range(50)]
    try:
        for caller in callers:
            caller.request("POST", "/explain", json.dumps(rows))
            assert begun.wait(60)
        for caller in callers:
            caller.close()
        assert post(address, "/predict", rows)[0] == 200
    finally:
        go_on.set()
    assert post(address, "/explain", rows[:1])[0] == 200
    assert explained == [1, 1]  # the row that had been begun, and the last caller's


@pytest.mark.parametrize(
    ("allowed", "host", "origin", "status"),
    [
        ("homes:8080", "homes:8080", None, 200),
        ("homes:8080", "homes:8080", "http://homes:8080", 200),
        # A proxy sends the server's address, or the public name without its port.
        ("Homes.example", "127.0.0.1:8000", "https://homes.example", 200),
        ("homes.example", "homes.example", "http://homes.example:8080", 200),
        ("https://homes.example/prices/", "127.0.0.1:8000", "https://homes.example", 200),
        ("homes.example:443", "homes.example", "https://homes.example:443", 200),
        ("[fd00::1]:8080", "[fd00::1]", "http://[fd00::1]:8080", 200),
        ("fd00::1", "[fd00::1]:8000", None, 200),
        # DNS rebinding, directly and through a proxy.
        ("homes.example", "other.example:8000", "http://other.example:8000", 403),
        ("homes.example", "127.0.0.1:8000", "http://other.example", 403),
        ("homes.example", "192.0.2.1:8000", None, 403),
        # Posts from another site.
        ("homes.example", "homes.example", "https://homes.example.other.example", 403),
        ("homes.example", "homes.example", "null", 403),
        ("homes.example:8080", "homes.example:8080", "http://homes.example:9090", 403),
        ("http://127.0.0.1:8000/", "127.0.0.1:8000", "http://127.0.0.1:3000", 403),
    ],
)
def test_only_our_own_pages_may_post_with_or_without_a_proxy(serve, model, allowed, host, origin, status):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert post(serve(model, host_names=[allowed], page=False), "/predict", [], **headers)[0] == status


def test_a_browser_may_vouch_for_a_proxys_page_but_not_for_its_host(address):
    def status(site, **more):
        return post(address, "/predict", [], Origin="https://homes.example", **{"Sec-Fetch-Site": site}, **more)[0]

    assert [status("same-origin"), status("same-site"), status("cross-site")] == [200, 403, 403]
    assert status("same-origin", Host="homes.example") == 403


def test_a_taken_port_and_a_mistyped_name_are_reported_before_any_work(capsys):
    with socket.socket() as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        other.bind(("127.0.0.1", 0))
        other.listen()
        assert main(["serve", "absent.nkin", "--port", str(other.getsockname()[1])]) == 1
    assert "cannot listen on 127.0.0.1" in capsys.readouterr().err
    for name in ("*", "a,b", "homes:http", ""):
        assert main(["serve", "absent.nkin", "--port", "0", "--allow-host", name]) == 1
        assert "--allow-host takes one name" in capsys.readouterr().err


@pytest.mark.parametrize(("platform", "reuses"), [("linux", True), ("darwin", True), ("win32", False)])
def test_an_address_is_reused_except_on_windows_where_that_would_share_it(platform, reuses, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    with running.bound_socket("127.0.0.1", 0) as listener:
        assert bool(listener.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)) == reuses


@pytest.fixture
def ask_page(start, home_app):
    """Asks about a row as the page's script does."""
    address = start(home_app).address
    with urlopen(address) as response:
        page = re.search(r'data-page="(\w+)"', response.read().decode())[1]
    return lambda row, *changes: post(address, "/row", {"page": page, "row": row, "changes": changes})


def test_each_row_with_no_label_gets_the_answer_of_a_new_row(ask_page, home_model, homes):
    unpriced = homes.filter(homes["price"].is_null())
    figures = [ask_page(listing)[1]["answer"]["figure"] for listing in unpriced["listing"]]
    assert figures == [f"${one.prediction:,.0f}" for one in home_model.explain(unpriced, change=[])]


@pytest.mark.parametrize(("typed", "side", "end"), [("1500", "below", min), ("2500", "above", max)])
def test_a_number_far_outside_its_column_is_told_the_end_that_it_passes(ask_page, homes, typed, side, end):
    years = homes.drop_nulls("price")["built"].drop_nulls()
    messages = ask_page("H1001", ["built", typed])[1]["answer"]["messages"]
    assert f"No row has built {side} {end(years)}, so take care." in [message["text"] for message in messages]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["1e400", "4 kg", "1,234"]),
    lambda values: (
        st.lists(values, max_size=3) | st.dictionaries(st.sampled_from(["page", "row", "changes", "year"]), values)
    ),
    max_leaves=4,
)


@pytest.mark.slow
def test_no_body_is_a_server_error(start, home_app, homes):
    address, row = start(home_app).address, homes.row(0, named=True)
    with urlopen(address) as response:
        page = re.search(r'data-page="(\w+)"', response.read().decode())[1]

    @settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(["/predict", "/explain", "/row"]), st.sampled_from(list(row)), VALUES, VALUES)
    def check(path, column, value, other):
        for body in (
            value,
            [row | {column: value}, row | {column: other}],
            {"page": page, "row": value, "changes": [[column, other]]},
            {"page": page, "row": "H1001", "changes": [[column, str(value)]]},
        ):
            assert post(address, path, body)[0] < 500

    check()


needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")


@contextmanager
def command(source):
    def hear_ctrl_c():  # a test run in the background inherits a shell's deafness to it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    line = [sys.executable, "-m", "nearkin", "serve", source, "--label", "species", "--port", "0", "--no-page"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as server:
        try:
            yield server
        finally:
            server.kill()


def address_of(server):
    return next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))


@pytest.mark.slow
@needs_signals
def test_the_command_serves_until_ctrl_c():
    with command(PENGUINS) as server:
        address = address_of(server)
        assert post(address, "/predict", [])[0] == 200
        assert post(address, "/predict", [], Origin="http://127.0.0.1:1")[0] == 403
        server.send_signal(signal.SIGINT)
        assert (server.wait(timeout=10), server.stderr.read()) == (130, "")


@pytest.mark.slow
@needs_signals
def test_sigterm_lets_a_request_in_flight_finish():
    with command(PENGUINS) as server:
        host = address_of(server).removeprefix("http://")
        in_flight, idle = HTTPConnection(host, timeout=60), HTTPConnection(host, timeout=60)
        in_flight.request("POST", "/predict", b"[", {"Content-Length": "2"})
        idle.request("POST", "/predict", b"[]")
        idle.getresponse().read()
        server.terminate()
        assert idle.sock.recv(1) == b""  # so the server has begun to stop
        in_flight.send(b"]")
        assert in_flight.getresponse().read() == b"[]"
        assert (server.wait(timeout=10), server.stderr.read()) == (0, "")


@needs_signals
def test_sigterm_ends_a_server_that_is_still_starting(tmp_path):
    os.mkfifo(tmp_path / "rows.csv")
    # Opening the pipe waits for the command to begin reading it.
    with command(tmp_path / "rows.csv") as server, (tmp_path / "rows.csv").open("w"):
        server.terminate()
        assert (server.wait(timeout=10), server.stderr.read()) == (0, "")
