"""Fama-MacBeth regressions against linearmodels, planted premia, and a null."""

import numpy as np
import polars as pl
import pytest
from evaluation.described import MONTHS, READING, awkward_frame, described, in_pandas, ranked
from linearmodels import FamaMacBeth
from support import aligned_frame

import cavb
from cavb.evaluation.characteristics import means

JOINT = ("value", "gappy", "coarse", "rare")


def by_linearmodels(frame, names, lags=4):
    frame = frame.set_index(["id", "date"])[["ret", *names]].dropna().assign(one=1.0)
    model = FamaMacBeth(frame["ret"], frame[[*names, "one"]])
    return model.fit(cov_type="kernel", kernel="bartlett", bandwidth=lags)


def in_unit(unit):
    frame = in_pandas().copy()
    if unit == "z-scores":
        frame = frame.dropna(subset="ret")
    for name in JOINT:
        if unit == "ranks" or (unit == "z-scores" and name == "rare"):
            frame[name] = ranked(frame, name)
        elif unit == "z-scores":
            months = frame.groupby("date")[name]
            clipped = frame[name].clip(*(months.transform("quantile", q) for q in (0.01, 0.99)))
            months = clipped.groupby(frame["date"])
            frame[name] = (clipped - months.transform("mean")) / months.transform("std")
    return frame


@pytest.mark.parametrize(("unit", "fill"), [("raw", None), ("ranks", True), ("z-scores", False)])
def test_slopes_and_errors_are_those_of_linearmodels(unit, fill):
    table = described(characteristics=JOINT, regressors=unit, lags=4, fill_gaps=fill).fama_macbeth
    frame = in_unit(unit).dropna(subset="ret")
    alone = by_linearmodels(frame, ["gappy"])
    row = table.filter(regression="alone", characteristic="gappy").row(0, named=True)
    wanted = alone.params["gappy"], alone.std_errors["gappy"], alone.nobs / MONTHS
    assert (row["slope"], row["error"], row["stocks"]) == pytest.approx(wanted, abs=1e-8)
    if fill:
        frame["gappy"] = frame["gappy"].fillna(frame.groupby("date")["gappy"].transform("mean"))
    joint, together = by_linearmodels(frame, JOINT), table.filter(regression="together")
    for column, wanted in {
        "slope": joint.params,
        "error": joint.std_errors,
        "r2": joint.avg_rsquared,
        "adjusted_r2": joint.avg_adj_rsquared,
        "stocks": joint.nobs / MONTHS,
    }.items():
        np.testing.assert_allclose(together[column], wanted, rtol=0, atol=1e-8)


def test_a_collinear_column_is_left_out_and_named():
    frame = awkward_frame().with_columns(cubed=pl.col("value") ** 3, flat=1.0)
    found = cavb.describe(frame, characteristics=[*JOINT, "cubed", "flat"], **READING)
    together = found.fama_macbeth.filter(regression="together")
    without = described(characteristics=JOINT).fama_macbeth.filter(regression="together")
    np.testing.assert_allclose(together["slope"].drop_nulls(), without["slope"], atol=1e-12)
    assert together["months"].to_list() == [MONTHS] * 4 + [0, 0, MONTHS]
    assert found.regressions.collinear == {"cubed": MONTHS}
    assert "cubed (40 months)" in " ".join(repr(found).split())


def test_months_with_too_few_stocks_and_microcaps_are_left_out():
    frame = in_pandas().dropna(subset="ret")
    counts = frame.groupby("date")["gappy"].count()
    table = described(min_stocks=75).fama_macbeth.filter(regression="alone")
    assert (
        0 < table.filter(characteristic="gappy")["months"].item() == (counts >= 75).sum() < MONTHS
    )
    caps = in_pandas().sort_values("mktcap").groupby("date")["mktcap"]
    large = caps.cumsum() > 0.03 * caps.transform("sum")
    slope = by_linearmodels(in_unit("ranks")[large.sort_index()], ["value"]).params["value"]
    assert described(microcaps=False).fama_macbeth["slope"][0] == pytest.approx(slope, abs=1e-8)


def test_planted_premia_are_found_and_a_proxy_fails_beside_what_it_stands_for():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(60, 200, 2))
    values[..., 1] += values[..., 0]
    ranks = (values[..., 0].argsort(1).argsort(1) + 1) / 201
    frame = aligned_frame(values, 0.02 * ranks + rng.normal(0, 0.02, ranks.shape))
    found = cavb.describe(frame, **READING)
    table = found.fama_macbeth.filter(pl.col("characteristic") != "(intercept)")
    assert table["slope"].gather([0, 2, 3]).to_list() == pytest.approx([0.02, 0.02, 0], abs=0.002)
    assert (table["p_holm"] < 0.05).to_list() == [True, True, True, False]
    assert table["vif"][2] == pytest.approx(1 / (1 - 0.69**2), abs=0.1)
    assert found.sorts["spread"][0] == pytest.approx(0.018, abs=0.002)
    assert abs(found.decay.filter(characteristic="c0", horizon=2)["spread"].item()) < 0.002


def rejections(seed, months, width, stocks=100):
    """No characteristic earns a premium, but each lasts, and is a loading on a factor whose
    returns have fat tails and an autocorrelation of 0.1."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(stocks, width)) + 0.5 * rng.normal(size=(months, stocks, width))
    shocks = 0.005 * rng.standard_t(5, (months + 1, width))
    returns = np.einsum("tnp,tp->tn", values, shocks[1:] + 0.1 * shocks[:-1])
    frame = aligned_frame(values, returns + rng.normal(0, 0.05, returns.shape))
    found = cavb.describe(frame, **READING)
    slopes = found.fama_macbeth[:-1].partition_by("regression")
    return [
        [(tests["p_value"] < 0.05).mean(), (tests["p_holm"] < 0.05).any()]
        for tests in (found.sorts, *slopes)
    ]


def test_a_null_is_rejected_about_one_time_in_twenty():
    rates = np.mean([rejections(seed, 48, 30) for seed in range(3)], axis=0)[:, 0]
    assert 0.01 < rates.mean() < 0.09
    series = np.random.default_rng(0).normal(size=(120, 2000))
    series[:30, ::2] = np.nan
    assert 0.025 < (means.tested_means(series)["p_value"] < 0.05).mean() < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("months", [60, 240])
def test_the_rates_of_rejection_that_the_docs_give(months):
    each, family = np.mean([rejections(seed, months, 20) for seed in range(100)], axis=0).T
    print(
        f"{months} months; sorts, alone, together: {each.round(3)}, any by Holm {family.round(3)}"
    )
    assert ((each > 0.02) & (each < 0.06)).all()
    assert (family < 0.07).all()
