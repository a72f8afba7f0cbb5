from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.tables import read_training, write_table
from nearkin.tables.parsing.dates import Calendar, split_date


@pytest.mark.parametrize("text", ["marathon 2019", "3 decathlon 2019", "sunny 1 jan 2020", "junior 2020"])
def test_a_word_that_only_starts_like_a_month_or_day_is_none(text):
    assert np.isnan(Calendar().days(split_date(text))).all()


@pytest.mark.parametrize(
    ("declared", "cell"), [("yy-MM-dd", "24-03-01"), ("yyyyMMdd", "20240301"), ("MM.dd.yyyy", "03.01.2024")]
)
def test_arff_is_read_as_it_declares(save, declared, cell):
    head = f"@relation r\n@attribute d date '{declared}'\n@attribute z {{NA,null,west}}\n@attribute c {{NA,yes,no}}\n"
    training = read_training(save(f"{head}@data\n{cell},NA,NA\n?,null,yes\n?,west,no\n?,?,?\n"), "c", use="d")
    assert training.features[0, 0] == (date(2024, 3, 1) - date(1970, 1, 1)).days
    assert training.features[:, 1].tolist() == [0, 1, 2]
    assert training.labels.classes.to_list() == ["NA", "no", "yes"]


def test_the_last_moment_of_the_calendar_is_on_it(tmp_path):
    table = pl.DataFrame({"until": [datetime.max, datetime(2024, 1, 1)], "y": ["open", "closed"]})
    assert nearkin.fit(table, "y", k=1).predict(table)["prediction"].to_list() == ["open", "closed"]
    write_table(table, tmp_path / "out.csv")
    assert "9999-12-31T23:59:59.999999" in (tmp_path / "out.csv").read_text()


def test_the_two_readings_of_a_repeated_hour_are_two_classes(tmp_path):
    hours = pl.Series([datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in (0, 0, 1, 1)])
    hours = hours.dt.convert_time_zone("Europe/Berlin")
    nearkin.fit([[1.5], [2.0], [8.0], [9.0]], labels=hours, k=1).save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin")
    assert model.predict([[1.0], [9.0]])["prediction"].equals(hours[[0, 2]])
    assert len(model.explain([[1.0]])[0].probabilities) == 2
