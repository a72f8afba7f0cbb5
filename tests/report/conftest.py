from pathlib import Path

import polars as pl
import pytest

import nearkin
from nearkin.report import render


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
