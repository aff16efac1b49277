"""A user's forecasts that are dated in doubt, made with hindsight, or hold codes."""

import numpy as np
import polars as pl
import pytest
from data.made_up import honest_panel, month_end
from polars.testing import assert_frame_equal

import cavb
from cavb.errors import DataError

PANEL = honest_panel(stocks=150, months=120)
WINDOW = {"models": "ipca", "factors": 1, "train_months": 40, "val_months": 12}
FIRST_TEST = month_end(53)
DATE, RET, NEXT = pl.col("date"), pl.col("ret"), pl.col("date").dt.offset_by("1mo")
KNOWN = pl.col("value") / 200 + pl.col("size").log() / 300
OUTSIDE = pl.lit(pl.Series(np.random.default_rng(1).normal(0, 0.01, len(PANEL))))


def table(signal, **dates):
    return PANEL.select("id", forecast=signal, **dates)


def check(forecasts, **options):
    cavb.check(PANEL, forecasts=forecasts, **WINDOW | options)


@pytest.mark.parametrize(
    ("forecasts", "words"),
    [
        (table(KNOWN, month=DATE), "move with the panel's rows of that same month"),
        (table(KNOWN, month=DATE).filter(pl.col("month") >= FIRST_TEST), "of that same month"),
        (table(OUTSIDE, month=DATE), "span the months of the panel's rows"),
        (table(OUTSIDE, month=DATE).filter(pl.col("month") > month_end(11)), "neither their span"),
    ],
)
def test_a_month_that_may_be_the_panels_date_is_refused(forecasts, words):
    with pytest.raises(DataError, match=rf"{words}.*\n.*`date`.*`forecast_month`"):
        check(forecasts)
    check(forecasts.rename({"month": "date"}), train_months=41)


@pytest.mark.parametrize(
    "forecasts",
    [
        table(KNOWN, month=NEXT),
        table(KNOWN.shift().over("id").fill_null(0), month=DATE),
        table(-RET / 20, month=NEXT).filter(pl.col("month") <= month_end(119)),
        table(OUTSIDE, month=NEXT),
        table(OUTSIDE, month=DATE).filter(pl.col("month") >= FIRST_TEST),
        table(pl.col("id") % 17 / 1000, month=DATE),
    ],
)
def test_a_month_that_shows_itself_to_be_the_month_forecast_is_accepted(forecasts):
    check(forecasts)


def test_a_month_is_in_no_doubt_where_rows_hold_their_own_return():
    check(table(OUTSIDE, month=DATE), timing="aligned")


YEAR = "id", DATE.dt.year()


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (RET.mean().over("id"), "mean returns of the whole sample"),
        ((RET.mean() / RET.std()).over("id") / 10, "mean returns of the whole sample"),
        (RET.filter(DATE >= FIRST_TEST).mean().over("id"), "hold later returns"),
        (RET.mean().over(*YEAR), "made after those were known"),
        (RET.reverse().rolling_mean(36, min_samples=1).reverse().shift(-1).over("id"), "known"),
    ],
)
def test_means_that_take_in_later_returns_are_refused(signal, words):
    with pytest.raises(DataError, match=words):
        check(table(signal, date=DATE))


@pytest.mark.parametrize("spread", [0, 0.01, 0.03])
def test_the_mean_return_so_far_passes_however_well_it_predicts(spread):
    panel = PANEL.with_columns(RET + spread * (pl.col("id") % 7 - 3) / 2)
    so_far = panel.select("date", "id", forecast=(RET.cum_sum() / RET.cum_count()).over("id"))
    cavb.check(panel, forecasts=so_far, **WINDOW)


@pytest.mark.slow
def test_a_code_among_forecasts_is_a_gap():
    def holding(code):
        return table(pl.when(pl.col("id") % 5 == 0).then(code).otherwise(KNOWN), date=DATE)

    codes = {f"m{i}": holding(code) for i, code in enumerate([None, -999, 9999, -9.99, -1])}
    signs = table(pl.col("value").sign(), date=DATE)
    study = cavb.run(PANEL, forecasts=codes | {"signs": signs}, quiet=True, **WINDOW)
    for name in codes:
        found, gaps = (study.weights.filter(model=m).drop("model") for m in (name, "m0"))
        assert_frame_equal(found, gaps)
    assert study.metrics.filter(pl.col("model").is_in(codes))["predictive_r2"].n_unique() == 1
    assert study.forecasts.filter(model="signs")["forecast"].null_count() == 0
