"""Small panels and the helpers that these tests share."""

import calendar
from dataclasses import fields, is_dataclass
from datetime import date

import numpy as np
import polars as pl

from cavb.data import DataSettings, load_panel


def month_end(number, year=2000):
    """The last day of the month that is `number` months after January of `year`."""
    year, month = year + number // 12, number % 12 + 1
    return date(year, month, calendar.monthrange(year, month)[1])


def honest_panel(stocks=6, months=14, seed=0):
    """Returns with a market factor, and two characteristics that say nothing about them."""
    rng = np.random.default_rng(seed)
    returns = rng.normal(0.01, 0.05, months) + rng.normal(0, 0.08, (stocks, months))
    return pl.DataFrame(
        {
            "date": [month_end(t) for t in range(months)] * stocks,
            "id": np.repeat(10_001 + np.arange(stocks), months),
            "ret": returns.ravel().round(6),
            "size": rng.lognormal(6, 1, stocks * months).round(4),
            "value": rng.normal(0, 1, stocks * months).round(4),
        }
    )


def load(source, **settings):
    return load_panel(source, DataSettings(**settings))


def saved(folder, text, name="panel.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def assert_same_panel(a, b):
    """Bit for bit, apart from the letter case of names."""
    for field in fields(a):
        ours, theirs = getattr(a, field.name), getattr(b, field.name)
        if is_dataclass(ours):
            assert_same_panel(ours, theirs)
        elif field.name == "names":
            assert [name.lower() for name in ours] == [name.lower() for name in theirs]
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=field.name)


def assert_rows(frame, expected):
    """A frame's rows are the `expected` tuples, with floats to float32's precision."""
    assert len(frame) == len(expected), frame
    for row, wanted in zip(frame.rows(), expected, strict=True):
        for cell, value in zip(row, wanted, strict=True):
            close = isinstance(value, float) and cell is not None and np.isclose(cell, value, 1e-6)
            assert close or cell == value, (row, wanted)
