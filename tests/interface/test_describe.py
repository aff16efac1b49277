"""`cavb describe`: its statistics, its settings and its files."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from evaluation.described import MONTHS, NAMES, READING, awkward_frame, described, in_pandas, ranked
from scipy import stats
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app


def test_the_summary_is_of_the_raw_values_month_by_month():
    frame, summary = in_pandas(), described().summary
    for name, column in {"(excess return)": "ret", "gappy": "gappy", "late": "late"}.items():
        months = frame.dropna(subset=column).groupby("date")[column]
        wanted = {
            "mean": months.mean(),
            "sd": months.std(),
            "skewness": months.agg(lambda x: stats.skew(x.to_numpy())),
            "kurtosis": months.agg(lambda x: stats.kurtosis(x.to_numpy())),
            "min": months.min(),
            "p5": months.quantile(0.05),
            "median": months.median(),
            "p75": months.quantile(0.75),
            "stocks": months.count(),
            "coverage": frame[column].notna().groupby(frame["date"]).mean(),
        }
        row = summary.filter(characteristic=name).select(list(wanted)).row(0)
        np.testing.assert_allclose(row, [each.mean() for each in wanted.values()], rtol=1e-9)


def test_correlations_and_persistence_are_over_the_stocks_that_have_both_values():
    frame, found = in_pandas(), described()
    ranks = frame.assign(**{name: ranked(frame, name) for name in NAMES})
    wanted = ranks.groupby("date")[NAMES].corr().groupby(level=1, sort=False).mean()
    np.testing.assert_allclose(found.correlations["correlation"], np.ravel(wanted), atol=1e-5)
    wide = ranks.pivot(index="date", columns="id", values="gappy")
    wanted = [wide.corrwith(wide.shift(lag), axis=1).mean() for lag in (1, 12)]
    row = found.summary.filter(characteristic="gappy").select("^persistence.*$").row(0)
    np.testing.assert_allclose(row, wanted, atol=1e-5)


def test_the_lag_and_the_end_are_those_of_a_study():
    """A month's sort is on the row before, and no later row changes it."""
    frame = awkward_frame().with_columns(pl.col("ret").fill_null(0))
    options = {"characteristics": "value", "check_returns": False}
    found = cavb.describe(frame, end="2001-06", **options)
    assert "This ends in 2001-06" in str(found) and "--end" not in str(found)
    assert "with --end" in " ".join(str(replace(found, data=replace(found.data, end=None))).split())
    spreads = found.spreads.filter(weighting="equal", microcaps=True)
    may, june = (frame.filter(pl.col("date").dt.strftime("%Y-%m") == f"2001-0{m}") for m in (5, 6))
    earned = may.join(june, on="id", how="left").sort("value")["ret_right"].fill_null(0)
    tenth = len(may) // 10
    assert len(spreads) == 17
    assert spreads["spread"][-1] == pytest.approx(earned[-tenth:].mean() - earned[:tenth].mean())


@pytest.mark.parametrize("regressors", ["ranks", "z-scores"])
def test_a_month_with_no_stocks_no_returns_or_no_caps_does_not_count(regressors):
    month = pl.col("date").rank("dense")
    frame = awkward_frame().with_columns(
        pl.when(month != 10).then("ret"), pl.when(month != 15).then("mktcap")
    )
    options = READING | {"characteristics": "value,rare", "regressors": regressors}
    found = cavb.describe(frame.filter(month != 5), microcaps=False, **options)
    assert found.sorts.filter(characteristic="value")["months"].to_list() == [38, 37, 37, 37]
    assert found.fama_macbeth["months"][0] == found.decay["months"][0] == 37
    assert "Left out 2 months" in " ".join(repr(found).split())


def test_ranks_within_sectors_take_out_what_a_sector_shares():
    frame = awkward_frame().with_columns(sector=pl.col("id") % 3)
    shifted = frame.with_columns(pl.col("value") + 8 * pl.col("sector"))
    options = READING | {"characteristics": "value", "sector_column": "sector"}
    within = [cavb.describe(each, rank_within_sectors=True, **options) for each in (frame, shifted)]
    assert within[0].sorts.equals(within[1].sorts)
    assert not within[0].summary.equals(within[1].summary)
    assert not within[0].sorts.equals(described().sorts.filter(characteristic="value"))


def test_market_impact_lowers_only_the_net_figures():
    frame = awkward_frame().with_columns(traded=1e6 * (1.0 + pl.col("id")))
    options = READING | {"characteristics": "value", "volume_column": "traded"}
    small, large = (cavb.describe(frame, aum=aum, **options).sorts for aum in (None, 1e8))
    assert small["sharpe_gross"].equals(large["sharpe_gross"])
    assert (large["sharpe"] < small["sharpe"]).all()


def test_the_command_writes_a_page_and_tables_and_replaces_nothing_of_the_users(
    tmp_path, monkeypatch
):
    odd = "=a<b>&_%"
    awkward_frame().rename({"value": odd}).write_parquet(panel := tmp_path / "panel.parquet")
    (config := tmp_path / "study.toml").write_text(
        'timing = "aligned"\nmodels = "ridge"\nexclude = ["bid_ask"]\n[describe]\nlags = 3'
    )
    monkeypatch.chdir(tmp_path)  # A long path would take lines of its own.
    monkeypatch.setenv("COLUMNS", "80")
    out = tmp_path / "out"
    command = ["describe", panel, "--out", out.name, "--config", config, "--cost-bps", "7"]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    lines, said = result.output.splitlines(), " ".join(result.output.split())
    assert len(lines) <= 24
    assert "At 7 bps" in said and "looks ahead" in said and odd in said
    page = (out / "description.html").read_text()
    assert "with 3 lags" in page and "use the file&#39;s models" in page and odd not in page
    assert pl.read_csv(out / "sorts.csv")["characteristic"][0] == f"'{odd}"
    assert r"\&\_\%" in (out / "deciles_value_no_microcaps.tex").read_text()
    assert all(path.read_text().isascii() for path in out.glob("*.tex"))  # As pdflatex needs.

    (out / "sorts.csv").write_text("mine")
    with pytest.raises(cavb.CavbError, match="has been changed"):
        cavb.describe(panel, out, config=config)
    assert (out / "sorts.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (pl.col("id") <= 20, "deciles need 30 stocks"),
        (pl.col("date") == pl.col("date").min(), "need 24 months"),
    ],
)
def test_a_panel_too_small_for_some_tables_gives_the_others(rows, said, tmp_path):
    frame = awkward_frame().filter(rows).drop("mktcap")
    found = cavb.describe(frame, tmp_path, min_stocks=10, characteristics=NAMES, **READING)
    assert said in repr(found)
    assert "Fama-MacBeth" in found._repr_html_()
    assert found.fama_macbeth["months"][0] in (1, MONTHS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "ipca"}, "not a known option of describe"),
        ({"min_stocks": 500}, "No month has 500 stocks"),
        ({"lags": -1}, "lags cannot be"),
        ({"regressors": "logs"}, "Choose from: ranks, z-scores, raw"),
        ({"aum": 1e8}, "--volume-column"),
        ({"weighting": "value", "cap_column": ""}, "no market caps"),
        ({"regressors": "raw", "rank_within_sectors": True, "sector_column": "x"}, "no account"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(cavb.CavbError, match=message):
        cavb.describe(awkward_frame(), **READING | settings)


def test_a_simulation_is_not_passed_off_as_real():
    assert "SIMULATED" in repr(
        cavb.describe(cavb.simulate(stocks=40, months=14, characteristics=8))
    )
    assert "SIMULATED" not in repr(described())


def test_a_leak_is_refused_as_in_a_study():
    frame = awkward_frame().with_columns(leak=pl.col("ret"))
    with pytest.raises(cavb.CavbError, match="leak"):
        cavb.describe(frame, timing="aligned")


def test_sorts_that_keep_nothing_are_not_counted_out_in_zeros():
    found = cavb.describe(cavb.simulate(stocks=60, months=30, characteristics=8))
    for p, words in {0.5: "keeps none. No other weighting", 0.01: "8 if value-weighted"}.items():
        planted = replace(found, sorts=found.sorts.with_columns(p_holm=p))
        assert words in " ".join(str(planted).split())
