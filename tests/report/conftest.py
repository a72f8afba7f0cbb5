import socket
import threading
from pathlib import Path

import polars as pl
import pytest
import uvicorn

import nearkin
from nearkin.report import render
from nearkin.server import create_app


@pytest.fixture(scope="package")
def penguins():
    """With markup for names, a constant column, a wrong label in row 11 and none in row 2."""
    table = pl.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv", infer_schema=False)
    awkward = {"Adelie": "</script><b>", "Chinstrap": "$5_$9^", "Gentoo": "_other"}
    labels = table["species"].scatter([1, 10], [None, "Gentoo"]).replace(awkward)
    ids = pl.Series([f"<u>{row}" for row in range(len(table))]).scatter(40, "Écume, the bold")
    return table.rename({"island": "<i>island"}).with_columns(labels, tag=ids, study=pl.lit("one"))


@pytest.fixture(scope="package")
def model(penguins):
    return nearkin.fit(penguins, "species", id="tag")


@pytest.fixture(scope="package")
def page(model):
    return render(model)


@pytest.fixture
def serve():
    """Starts a server on a free port of this machine, and returns its address."""
    running = []

    def serve(model, **options):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(create_app(model, **options), log_level="error", lifespan="off"))
        running.append((server, thread := threading.Thread(target=server.run, args=([listener],), daemon=True)))
        thread.start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield serve
    for server, thread in running:
        server.should_exit = server.force_exit = True
        thread.join()
