import numpy as np
import polars as pl
import pytest
from data.made_up import honest_panel, load

from cavb.errors import DataError, SettingsError

FRAME = honest_panel(stocks=80, months=70)
RET = pl.col("ret")
NOISE = pl.Series(np.random.default_rng(1).normal(size=len(FRAME)))
LOG_PRICE = RET.log1p().cum_sum()


def having(**columns):
    return FRAME.with_columns(formula.over("id").alias(name) for name, formula in columns.items())


def forward(months):
    return LOG_PRICE.shift(-months) - LOG_PRICE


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


def test_trust_covers_only_the_columns_that_it_names():
    frame = having(x=RET.shift(-1), y=forward(6))
    with pytest.raises(DataError, match="y looks like"):
        load(frame, trust=("X",))
    assert "Not checked for leaks, as asked: x, y." in load(frame, trust=("x", "y")).notes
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


def test_past_returns_are_honest():
    skipped = LOG_PRICE.shift(1) - LOG_PRICE.shift(6)
    load(having(momentum=skipped))
    load(having(momentum=skipped, last=RET, before=RET.shift(1), price=LOG_PRICE))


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


def test_a_strong_predictor_is_kept_with_a_warning():
    loaded = load(factor_panel(*HONEST["strong predictor"], seed=0))
    assert loaded.checks["strongest_predictors"][0] == {
        "name": "column_0",
        "correlation": pytest.approx(0.33, abs=0.04),
    }
    assert any(note.startswith("Kept, but") and "column_0" in note for note in loaded.notes)


def with_return(value):
    return FRAME.with_columns(FRAME["ret"].scatter(75, value))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.with_columns(RET * 100), "look like percent"),
        (FRAME.with_columns(RET + 1), "prices or gross returns"),
        (FRAME.with_columns(rf=0.4), "risk-free rate .* looks like percent"),
        (with_return(-1.3), r"1 return below -100% \(first: id 10002, 2000-06, -130%\)"),
        (with_return(-1.004).with_columns(rf=0.004), "below -100%"),
        (with_return(101), r"1 return above 10,000% \(first: id 10002, 2000-06"),
    ],
)
def test_impossible_returns_are_refused(frame, message, tmp_path):
    with pytest.raises(DataError, match=message):
        load(frame)
    load(frame, check_returns=False)
    frame.write_parquet(tmp_path / "made.parquet", metadata={"cavb.simulated": "true"})
    assert "is simulated" in load(tmp_path / "made.parquet").notes[0]


@pytest.mark.parametrize("value", [-1, -1.004, 30.2])
def test_possible_returns_are_kept_as_they_are(value):
    loaded = load(with_return(value))
    assert np.float32(value) in loaded.panel.returns
    assert [gain["ret"] for gain in loaded.checks["large_gains"]["largest"]] == [30.2] * (value > 0)


def test_a_return_before_the_start_is_not_judged():
    load(with_return(-5), start="2000-07")
