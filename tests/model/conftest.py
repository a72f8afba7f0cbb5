from pathlib import Path

import polars as pl
import pytest

import nearkin


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def penguins(examples):
    return pl.read_csv(examples / "penguins.csv", null_values="NA")


@pytest.fixture(scope="session")
def model(examples):
    return nearkin.fit(examples / "penguins.csv", label="species")


@pytest.fixture
def six():
    return {"x": [1.0, 0.8, 0.8, 0.0, 0.3, 0.1], "y": [0.9, 1.0, 0.9, 0.1, 0.0, 0.1], "label": list("AAABBB")}
