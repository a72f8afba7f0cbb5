import os
import shutil
import socket
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import uvicorn

import nearkin
from nearkin.report import render
from nearkin.server import create_app

EXAMPLES = Path(__file__).parents[2] / "examples"
# Playwright 1.62 drives a stock Firefox 153. Playwright 1.66 sends it a command that it does not know.
FIREFOX = os.environ.get("NEARKIN_TEST_FIREFOX")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]
OFFLINE_FIREFOX = {"network.dns.disabled": True, "network.connectivity-service.enabled": False}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="package")
def penguins():
    """With markup for names, a constant column, a wrong label in row 11 and none in row 2."""
    table = pl.read_csv(EXAMPLES / "penguins.csv", infer_schema=False)
    awkward = {"Adelie": "</script><b>", "Chinstrap": "$5_$9^", "Gentoo": "_other"}
    labels = table["species"].scatter([1, 10], [None, "Gentoo"]).replace(awkward)
    ids = pl.Series([f"<u>{row}" for row in range(len(table))]).scatter(40, "Écume, the bold")
    return table.rename({"island": "<i>island"}).with_columns(labels, tag=ids, study=pl.lit("one"))


@pytest.fixture(scope="package")
def model(penguins):
    return nearkin.fit(penguins, "species", id="tag")


@pytest.fixture(scope="package")
def page(model, penguins):
    return render(model, penguins, table=penguins)


@pytest.fixture(scope="package")
def homes():
    """The example's rows, of which a few, such as H1005, have no price. H1005 is in a misspelled district."""
    table = pl.read_csv(EXAMPLES / "homes.csv", infer_schema=False)[:300]
    return table.with_columns(table["district"].scatter(4, "Harbour"))


@pytest.fixture(scope="package")
def home_model(homes):
    return nearkin.fit(homes, target="price", id="listing", k=8)


@pytest.fixture(scope="package")
def home_app(home_model, homes):
    return create_app(home_model, table=homes)


@pytest.fixture(scope="package")
def customers():
    """About one in five leaves, mostly on a monthly contract. Some cells look like formulas, and some like markup."""
    rng, count = np.random.default_rng(0), 240
    contract = rng.choice(["Monthly", "One year", "Two years"], count)
    return pl.DataFrame(
        {
            "customer": ["=1+1", 'a,"b"', "<img src=x>", "#1 & 2%", *(f"C{row:03}" for row in range(4, count))],
            "gender": rng.choice(["Male", "Female"], count),
            "contract": contract,
            "rating": rng.choice(["Good", "Very good", "@risk"], count),
            "balance": rng.integers(-50, 200, count),
            "joined": (np.datetime64("2020-01-01") + rng.integers(0, 1000, count)).astype(str),
            "left": np.where(rng.random(count) < np.where(contract == "Monthly", 0.55, 0.05), "yes", "no"),
        }
    )


@pytest.fixture(scope="package")
def customer_model(customers):
    return nearkin.fit(customers, "left", id="customer", plain=True, k=15)


@pytest.fixture(scope="package")
def customer_page(customer_model):
    return render(customer_model)


class Server:
    """Runs an application on a port of this machine."""

    def __init__(self, app, port=0):
        listener = socket.create_server(("127.0.0.1", port))
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self._server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


@pytest.fixture
def start():
    """Starts a `Server`, which stops when the test ends."""
    running = []

    def start(app, port=0):
        running.append(Server(app, port))
        return running[-1]

    yield start
    for server in running:
        server.stop()


@pytest.fixture
def serve(start):
    """Serves a model, and returns the address."""
    return lambda model, **options: start(create_app(model, **options)).address


@pytest.fixture(scope="package")
def browser():
    """Chromium, or the Firefox whose path is in NEARKIN_TEST_FIREFOX."""
    from playwright.sync_api import sync_playwright

    if not (CHROMIUM or FIREFOX):
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        if FIREFOX:
            options = {"channel": "moz-firefox", "firefox_user_prefs": OFFLINE_FIREFOX}
            yield playwright.firefox.launch(executable_path=FIREFOX, **options)
        else:
            yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an address, or a page's text as a file. It must raise no error, and ask nothing of anyone else."""
    faults, tabs = [], []

    def visit(page, fragment="", phone=False):
        if not page.startswith("http"):
            (tmp_path / "report.html").write_text(page, encoding="utf-8")
            page = (tmp_path / "report.html").as_uri()
        if phone and FIREFOX:
            pytest.skip("only Chromium can act as a phone")
        tabs.append(tab := browser.new_page(**(PHONE if phone else DESKTOP)))
        tab.set_default_timeout(20_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        tab.on("request", lambda asked: asked.url.startswith((page, "data:", "blob:")) or faults.append(asked.url))
        tab.goto(page + fragment)
        tab.wait_for_selector("#chips button", state="attached")
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert not faults
