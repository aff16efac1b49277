"""A model remembers its side columns, and a forecast gets the latest month's."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import WINDOW, small_simulation

import cavb
from cavb.errors import DataError

FRAME = small_simulation().panel.with_columns(
    gics=pl.col("id") % 5,
    quote=pl.col("beta").cos().exp() / 200,
    held=(3 * pl.col("size").sin()).exp(),
)
LATEST = pl.col("date") == pl.col("date").max()
FIT = {"model": "ipca", "exclude": "quote,held", "quiet": True, "jobs": 1}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    cavb.fit(FRAME, out=folder, **FIT, sector_column="gics", benchmark_column="held")
    return folder


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.drop("gics"), {}, r"no column 'gics'.*\n.*--sector-column"),
        (FRAME, {"benchmark_column": ""}, "fitted with --benchmark-column"),
        (FRAME.with_columns(pl.when(~LATEST).then("held")), {}, "held is blank in the rows of"),
    ],
    ids=["absent", "unnamed", "blank"],
)
def test_a_column_that_the_fit_had_is_needed(saved, frame, options, message):
    with pytest.raises(DataError, match=message):
        cavb.predict(saved, frame, **options)


def test_a_column_may_be_renamed_and_spreads_may_be_added(saved):
    renamed = FRAME.rename({"gics": "sector"})
    other = cavb.predict(saved, renamed, sector_column="sector", spread_column="quote")
    assert any(note.startswith("Spreads (quote)") for note in other.notes)
    usual = cavb.predict(saved, FRAME)
    assert_frame_equal(other.stocks.select("id", "forecast"), usual.stocks.select("id", "forecast"))


def test_sectors_may_not_be_added():
    model = cavb.fit(FRAME.drop("gics"), **FIT)
    with pytest.raises(DataError, match="fitted without --sector-column"):
        cavb.predict(model, FRAME, sector_column="gics")


def test_a_forecast_reads_the_latest_rows():
    class Cheap:
        def predict(self, past):
            return -past.spreads

    model = cavb.fit(FRAME, **FIT | {"model": ("cheap", Cheap())}, spread_column="quote")
    forecasts = cavb.predict(model, FRAME).stocks.join(FRAME.filter(LATEST), "id")
    np.testing.assert_allclose(forecasts["forecast"], -forecasts["quote"], rtol=1e-6)


def test_a_study_knows_its_side_columns_by_its_fingerprint():
    options = {"models": "ols", "exclude": "quote,held", "quiet": True, "jobs": 1} | WINDOW
    first, second = (
        cavb.run(frame, spread_column="quote", **options).manifest["data"]["fingerprint"]
        for frame in (FRAME, FRAME.with_columns(pl.col("quote") * 2))
    )
    assert first != second


def test_an_estimator_reads_a_frame_as_its_fit_did():
    model = cavb.IPCA(n_factors=2, sector_column="gics", exclude="quote,held").fit(FRAME)
    assert len(model.predict(FRAME))
    with pytest.raises(DataError, match="no column 'gics'"):
        model.predict(FRAME.drop("gics"))
