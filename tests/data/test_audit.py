"""Columns that know the future, and timings that do not fit."""

import numpy as np
import polars as pl
import pytest
from data.made_up import honest_panel, load, month_end
from hypothesis import given
from hypothesis import strategies as st

from cavb.data import DataSettings, load_panel
from cavb.data.quality.audit.correlations import Correlations
from cavb.errors import DataError, SettingsError

FRAME = honest_panel(stocks=80, months=70)
RET = pl.col("ret")
NOISE = pl.Series(np.random.default_rng(1).normal(size=len(FRAME)))
LOG_PRICE = RET.log1p().cum_sum()


YEAR, QUARTER = pl.col("date").dt.year(), pl.col("date").dt.quarter()
FISCAL_YEAR = (12 * YEAR + pl.col("date").dt.month() + pl.col("id")) // 12
LONG = honest_panel(stocks=150, months=96)


def having(frame=FRAME, **columns):
    return frame.with_columns(formula.over("id").alias(name) for name, formula in columns.items())


def forward(months):
    return LOG_PRICE.shift(-months) - LOG_PRICE


def partly(where, leak):
    return having(LONG, x=pl.when(where).then(leak).otherwise(pl.col("value") / 10))


LEAKS = {
    "copy": (having(x=RET.shift(-1)), "x is a copy"),
    "negated rank": (having(x=(-RET.shift(-1)).exp()), "x is a copy"),
    "noisy copy": (having(x=RET.shift(-1)).with_columns(pl.col("x") + 0.08 * NOISE), "x "),
    "faint copy": (having(x=RET.shift(-1)).with_columns(pl.col("x") + 0.25 * NOISE), "noisy copy"),
    "sign": (having(x=RET.shift(-1) > 0), "x "),
    "size": (having(x=RET.shift(-1) ** 2), "x gives the size"),
    "3 months": (having(x=forward(3)), "x looks like a forward return"),
    "12 months": (having(x=forward(12)), "x looks like a forward return"),
    "next price": (having(x=LOG_PRICE.shift(-1) + pl.col("id")), "x changes in step"),
    "one year only": (
        having(x=pl.when(pl.col("date").dt.year() == 2003).then(RET.shift(-1)).otherwise("value")),
        "x is, in some months, a copy",
    ),
    "last year": (partly(YEAR == 2007, 5 * RET.shift(-1)), r"months, a copy .*rows of 2007-01"),
    "one month": (
        partly(pl.col("date") == month_end(40), RET.shift(-1).exp()),
        r"months, a copy .*rows of 2003-05",
    ),
    "noisy last year": (
        partly(YEAR == 2007, RET.shift(-1) + pl.col("value") / 12),
        "x is, in some months",
    ),
    "a twentieth of the stocks": (
        partly(pl.col("id") % 20 == 0, 2 * RET.shift(-1)),
        "x is, for some stocks",
    ),
    "gaps filled from ahead": (partly(pl.col("size") > 2500, RET.shift(-1)), "x is, in some rows"),
    "36 months": (having(LONG, x=forward(36)), "x looks like a forward return.* 36 months ahead"),
    "two months ahead": (having(x=RET.shift(-2)), "x changes in step"),
    "centred mean": (having(x=RET.rolling_mean(7, center=True)), "x .* 3 months ahead"),
    "centred price": (having(LONG, x=LOG_PRICE.rolling_mean(13, center=True)), "x changes in step"),
    "the year's return": (LONG.with_columns(x=RET.sum().over("id", YEAR)), "x .* next 12 months"),
    "the quarter's return": (LONG.with_columns(x=RET.sum().over("id", YEAR, QUARTER)), "x "),
    "the year's volatility": (LONG.with_columns(x=RET.std().over("id", YEAR)), "x .* volatility"),
    **{
        f"the year's mean {name}": (
            having(LONG, x=measure).with_columns(pl.col("x").mean().over("id", YEAR)),
            "x .* next .* months",
        )
        for name, measure in {
            "momentum": LOG_PRICE.shift(1) - LOG_PRICE.shift(12),
            "distance from the high": LOG_PRICE - LOG_PRICE.rolling_max(12),
        }.items()
    },
    "the whole sample's mean": (having(LONG, x=RET.mean()), "x .*foretells"),
    **{
        f"price at the end of the {period}": (
            having(LONG, x=LOG_PRICE + pl.col("id") % 9).with_columns(
                (pl.col("value").first() / 5 - pl.col("x").last())
                .over("id", *keys)
                .exp()
                .alias("x")
            ),
            "x changes in step",
        )
        for period, keys in {
            "year": [YEAR],
            "quarter": [YEAR, QUARTER],
            "fiscal year": [FISCAL_YEAR],
        }.items()
    },
}


@pytest.mark.parametrize(("frame", "message"), LEAKS.values(), ids=LEAKS)
def test_a_leak_is_refused_by_name(frame, message):
    with pytest.raises(DataError, match=message) as refusal:
        load(frame)
    assert f"--exclude {frame.columns[-1]}." in str(refusal.value)
    assert load(frame, exclude=(frame.columns[-1],)).panel.names == ("size", "value")


def test_a_cap_from_after_the_return_is_refused():
    frame = having(mktcap=(LOG_PRICE.shift(-1) + pl.col("id") % 9).exp())
    with pytest.raises(DataError, match=r'mktcap changes in step.*\n.* --cap-column ""'):
        load(frame)
    assert np.isnan(load(frame, cap_column="").panel.caps).all()


def test_a_cap_merged_on_the_year_is_refused():
    frame = having(LONG, mktcap=(LOG_PRICE + pl.col("id") % 9).exp())
    with pytest.raises(DataError, match=r'mktcap .* next 12 months.*\n.* --cap-column ""'):
        load(frame.with_columns(pl.col("mktcap").last().over("id", YEAR)))
    last_december = pl.when(pl.col("date").dt.month() == 12).then("mktcap").forward_fill()
    load(having(frame, mktcap=last_december))


def test_a_screen_on_next_months_price_is_refused():
    load(having(LONG, eligible=LOG_PRICE > 0))
    with pytest.raises(DataError, match=r"eligible changes in step.*\nScreen stocks only on"):
        load(having(LONG, eligible=LOG_PRICE.shift(-1) > 0))


def test_a_screen_on_decembers_price_is_refused_and_one_on_last_decembers_is_not():
    frame = having(LONG, eligible=LOG_PRICE + pl.col("id") % 9 / 4 < 1)
    with pytest.raises(DataError, match=r"eligible .* next \d+ months.*\nScreen stocks only on"):
        load(frame.with_columns(pl.col("eligible").last().over("id", YEAR)))
    december = pl.when(pl.col("date").dt.month() == 12).then("eligible").forward_fill()
    load(having(frame, eligible=december))


def test_a_mean_price_is_refused_beside_the_price_and_a_first_price_is_not():
    frame = having(LONG, price=(LOG_PRICE + pl.col("id") % 50 / 10).exp())
    with pytest.raises(DataError, match=r"x foretells the return over the rest"):
        load(having(frame, x=pl.col("price").mean()))
    load(having(frame, x=pl.col("price").first()))


def test_a_short_run_of_luck_is_no_leak_however_many_stocks_share_it():
    def believed(months):
        return Correlations(np.full(months, 0.13), np.full(months, 10_000)).steadily_above(0.12)

    assert believed(120)
    assert not believed(24)


def test_a_macro_series_from_the_coming_month_is_refused():
    market = FRAME.group_by("date").agg(index=RET.mean()).sort("date")
    level = market.with_columns(pl.col("index").cum_sum())
    load_panel(FRAME, DataSettings(), macro=level)
    for table in (market, level):
        ahead = table.with_columns(pl.col("index").shift(-1))
        with pytest.raises(DataError, match="macro series 'index' foretells"):
            load_panel(FRAME, DataSettings(), macro=ahead)


def test_trust_covers_only_the_columns_that_it_names():
    frame = having(x=RET.shift(-1), y=forward(6))
    with pytest.raises(DataError, match="y looks like"):
        load(frame, trust=("X",))
    assert "Not checked for leaks, as asked: x, y." in load(frame, trust=("x", "y")).notes
    assert list(load(frame, trust=("x", "y", "size")).checks["trusted_leaks"]) == ["x", "y"]
    with pytest.raises(SettingsError, match="'z' is not a characteristic"):
        load(frame, trust=("z",))


@pytest.mark.parametrize(
    ("name", "formula"), [("mom1m", RET), ("mktcap", (LOG_PRICE + pl.col("id") % 9).exp())]
)
def test_the_declared_timing_must_fit_the_data(name, formula):
    month_end, lagged = having(**{name: formula}), having(**{name: formula.shift(1)})
    load(month_end)
    load(lagged, timing="aligned")
    with pytest.raises(DataError, match=rf"aligned, {name} .*\n.*use --timing lag"):
        load(month_end, timing="aligned")
    with pytest.raises(DataError, match=rf"lagged already: {name} .*\nPass --timing aligned"):
        load(lagged)


def test_a_lagged_panel_is_known_by_a_size_that_is_a_rank():
    frame = having(LONG, x=LOG_PRICE + pl.col("size").first().log())
    frame = having(frame.with_columns(pl.col("x").rank().over("date") / 150), x=pl.col("x").shift())
    with pytest.raises(DataError, match="lagged already: x"):
        load(frame)
    load(frame, timing="aligned")
    load(frame, trust=("x",))


@pytest.mark.parametrize("month_end_column", ["highest", "volatility"])
def test_an_opening_cap_neither_stops_a_month_end_panel_nor_lets_it_leak(month_end_column):
    rng = np.random.default_rng(2)
    scales = 0.02 * rng.lognormal(0, 0.4, (150, 1, 1)) * rng.lognormal(0, 0.3, (1, 96, 1))
    days = (scales * rng.standard_t(4, (150, 96, 21))).reshape(-1, 21).clip(-0.3, 0.3) / 2
    measures = {"highest": days.max(axis=1), "volatility": days.std(axis=1)}
    frame = LONG.with_columns(ret=(1 + days).prod(axis=1) - 1, x=measures[month_end_column])
    frame = having(frame, mktcap=(LOG_PRICE.shift() + pl.col("id") % 3).exp())
    assert any("caps that are a month old" in note for note in load(frame).notes)
    with pytest.raises(DataError, match=r"aligned, x .*\n.*use --timing lag"):
        load(frame, timing="aligned")


def test_one_month_end_measure_of_trading_is_refused_among_aligned_columns():
    """Volume rises with the size of the month's return, far more in some months than in others."""
    response = (QUARTER % 2 + 0.3) * RET.abs() / 0.05
    frame = having(LONG, x=response + pl.col("value").rolling_sum(12) * 2.5).drop("value")
    with pytest.raises(DataError, match=r"aligned, x .* size of .*\n.*use --timing lag"):
        load(frame, timing="aligned")
    load(having(frame, x=pl.col("x").shift()), timing="aligned")


def test_past_returns_are_honest():
    skipped = LOG_PRICE.shift(1) - LOG_PRICE.shift(6)
    load(having(momentum=skipped))
    load(having(momentum=skipped, last=RET, before=RET.shift(1), price=LOG_PRICE))
    yearly = pl.when(pl.col("date").dt.month() == 6)
    measures = {"year": LOG_PRICE.diff(12), "risk": RET.rolling_std(12), "price": LOG_PRICE}
    load(having(LONG, **{name: yearly.then(x).forward_fill() for name, x in measures.items()}))


@given(st.integers(0, 10**6), st.integers(5, 60), st.integers(6, 60), st.sampled_from([0, 0.9, 1]))
def test_honest_panels_of_any_size_pass(seed, stocks, months, persistence):
    frame = factor_panel(stocks, months, 2, persistence, 0.005, 0.02, 0.06, seed)
    load(having(frame, last=RET, price=LOG_PRICE.exp(), momentum=LOG_PRICE.shift(1).diff(5)))


def factor_panel(stocks, months, width, persistence, premium, volatility, noise, seed):
    """Returns of z × factor + noise, where z is the first of `width` characteristics."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(months, stocks, width))
    for t in range(1, months):
        z[t] = persistence * z[t - 1] + np.sqrt(1 - persistence**2) * z[t]
    returns = rng.normal(0, noise, (months, stocks)) + rng.normal(0, 0.04, (months, 1))
    returns[1:] += z[:-1, :, 0] * rng.normal(premium, volatility, (months - 1, 1))
    columns = pl.DataFrame(z.transpose(1, 0, 2).reshape(-1, width))
    keys = honest_panel(stocks, months).select("date", "id", ret=returns.T.ravel())
    return keys.hstack(columns)


HONEST = {
    "strong predictor": (100, 60, 3, 0.0, 0.03, 0.0, 0.08),
    "overwhelming but persistent predictor": (100, 60, 3, 0.9, 0.08, 0.0, 0.05),
    "strong factor": (100, 40, 3, 0.0, 0.02, 0.05, 0.005),
    "persistent strong factor": (20, 30, 3, 0.98, 0.03, 0.04, 0.01),
    "few months": (20, 4, 3, 0.0, 0.03, 0.05, 0.02),
    "thin months": (3, 60, 20, 0.5, 0.01, 0.02, 0.08),
    "wide": (20, 14, 300, 0.5, 0.0, 0.02, 0.08),
}


@pytest.mark.parametrize("design", HONEST.values(), ids=HONEST)
def test_honest_panels_pass(design):
    for seed in range(3):
        load(factor_panel(*design, seed))


@pytest.mark.parametrize("period", [3, 12])
def test_a_strong_predictor_that_is_held_for_a_quarter_or_year_passes(period):
    block = pl.int_range(pl.len()).over("id") // period
    frame = LONG.with_columns(x=pl.col("value").first().over("id", block)).drop("value")
    load(having(frame, ret=RET + 0.015 * pl.col("x").shift().fill_null(0)))


def test_a_strong_predictor_is_kept_with_a_warning():
    loaded = load(factor_panel(*HONEST["strong predictor"], seed=0))
    assert loaded.checks["strongest_predictors"][0] == {
        "name": "column_0",
        "correlation": pytest.approx(0.33, abs=0.04),
    }
    assert any(note.startswith("Kept, but") and "column_0" in note for note in loaded.notes)
