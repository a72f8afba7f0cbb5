import json
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nearkin.server import routes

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
    rows = penguins[:3].to_dicts()
    assert post(address, "/predict", rows) == (200, model.predict(rows).to_dicts())
    status, explained = post(address, "/explain", rows)
    assert (status, [one["reasons"][0]["effect"] for one in explained]) == (
        200,
        [one.reasons[0].effect for one in model.explain(rows)],
    )
    assert post(address, "/predict", []) == (200, [])


def test_a_bad_request_is_told_the_cause_and_the_server_goes_on(address, penguins, monkeypatch):
    row = penguins.row(0, named=True)
    monkeypatch.setattr(routes, "MAX_REQUEST_BYTES", 100_000)
    for body, headers, status, cause in [
        (b"[{", {}, 400, "not JSON"),
        (b"[" * 50_000, {}, 400, "not JSON"),
        (str(PENGUINS), {}, 422, "list of rows"),
        ([row | {"body_mass_g": "heavy"}], {}, 422, "'body_mass_g': 'heavy'"),
        ([row, {"islnd": "Dream"}], {}, 422, "no column 'islnd'"),
        ([row | {"body_mass_g": True}], {}, 422, "true or false"),
        ([{"year": 2007}], {}, 422, "has no column"),
        (b"", {"Content-Length": "100001"}, 413, "at most 100,000 bytes"),
        ([row], {"Host": "elsewhere.example"}, 403, "Host"),
        ([row], {"Origin": "http://elsewhere.example"}, 403, "Origin"),
        ([row], {"Origin": "null"}, 403, "Origin"),
    ]:
        answer = post(address, "/predict", body, **headers)
        assert (answer[0], cause in answer[1]["error"]) == (status, True)
    assert post(address, "/predict", [row], Origin=address)[0] == 200


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["1e400", "4 kg", "1,234"]),
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from(["number", "changed", "words", "wanted", "year"]), values)
    ),
    max_leaves=4,
)


@pytest.mark.slow
def test_no_body_is_a_server_error(serve, model, penguins):
    address, row = serve(model), penguins.row(0, named=True)

    @settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(["/predict", "/explain", "/row", "/search"]), st.sampled_from(list(row)), VALUES, VALUES)
    def check(path, column, value, other):
        for body in (
            value,
            [row | {column: value}, row | {column: other}],
            {"number": value, "changed": {column: other}},
        ):
            assert post(address, path, body)[0] < 500

    check()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_the_command_serves_until_ctrl_c():
    command = [sys.executable, "-m", "nearkin", "serve", PENGUINS, "--label", "species", "--port", "0", "--no-page"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            assert post(address, "/predict", [])[0] == 200
            server.send_signal(signal.SIGINT)
            assert (server.wait(timeout=10), server.stderr.read()) == (130, "")
        finally:
            server.kill()
