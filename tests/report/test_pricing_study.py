"""A study's pricing tests: its monthly series, its test assets and its section of the report."""

import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import BRIEF, small_simulation
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.errors import CavbError
from cavb.report.contents import EXHIBITS, SECTIONS

NAMES = ["SMALL LoBM", "ME1 BM2", "=BIG <b>HiBM"]
FILE = "(factor file)"


@pytest.fixture(scope="module")
def folder(run, factor_table, tmp_path_factory):
    panel = small_simulation().panel.with_columns(rf=0.002)
    run(panel, out := tmp_path_factory.mktemp("priced"), factors="1,2", factor_file=factor_table)
    return out


@pytest.fixture(scope="module")
def study(folder):
    return cavb.load(folder)


@pytest.fixture(scope="module")
def excess(factor_table):
    """Three assets with a beta of one half and little else. The first has an alpha of 6% a year."""
    noise = np.random.default_rng(1).normal([0.005, 0, 0], 0.001, (len(factor_table), 3))
    returns = (0.5 * factor_table["market"].to_numpy()[:, None] + noise).round(4)
    return pl.DataFrame(returns, ["a", "b", "c"]).insert_column(0, factor_table["date"])


def french_text(table, first="Average Value Weighted Returns -- Monthly"):
    """The layout of Kenneth French's portfolio files, with a rate of 0.1% in the returns."""

    def block(title, scale):
        lines = [f"  {title}", "," + ",".join([*NAMES, "<= 0"])]
        for day, *values in table.rows():
            cells = [-99.99 if v is None else scale * (v + 0.001) for v in (*values, None)]
            lines.append(f"{day:%Y%m}," + ",".join(f"{cell:10.4f}" for cell in cells))
        return "\r\n".join(lines)

    parts = [
        "This file was created using the 202512 CRSP database.\r\n"
        "Missing data are indicated by -99.99 or -999.",
        block(first, 100),
        block("Average Equal Weighted Returns -- Monthly", 150),
        "  Average Value Weighted Returns -- Annual\r\n,A,B,C,D\r\n2020,1.0,2.0,3.0,4.0",
        "Copyright 2025 Eugene F. Fama and Kenneth R. French",
    ]
    return "\r\n\r\n\r\n".join(parts)


def wide(table, on):
    return table.pivot(on, index="month", values="value").drop("month").to_numpy()


def test_the_tests_follow_from_the_stored_monthly_returns(study):
    factors = wide(study.factor_portfolios.filter(k=2), "factor")
    # With every return known, IPCA's own factors are those of its mimicking portfolios.
    months = study.forecasts.group_by("month").agg(pl.col("realized").null_count()).sort("month")
    whole, own = months["realized"].to_numpy() == 0, wide(study.factors.filter(k=2), "factor")
    np.testing.assert_allclose(factors[whole], own[whole], atol=1e-6)
    assert whole.sum() > 20
    assets = wide(study.managed_portfolios, "asset")
    coefficients = np.linalg.lstsq(np.column_stack([np.ones(30), factors]), assets)[0]
    found = study.asset_alphas.filter(model="ipca", k=2)
    np.testing.assert_allclose(found["alpha"], 12 * coefficients[0], atol=1e-12)
    np.testing.assert_allclose(found["beta_1", "beta_2"], coefficients[1:].T, atol=1e-12)
    np.testing.assert_allclose(found["mean"], study.pricing_errors.filter(k=2)["mean"])
    (size,) = study.pricing_tests.filter(model="ipca", k=2)["mean_absolute_alpha"]
    assert size == pytest.approx(12 * abs(coefficients[0]).mean())
    pair = study.spanning_alphas.filter(model="ipca", k=2, rival=FILE, factor="market")
    market = study.observed_factors.filter(factor="market")["value"]
    design = np.column_stack([np.ones(30), factors])
    assert pair["alpha"][0] == pytest.approx(12 * np.linalg.lstsq(design, market)[0][0])
    assert len(study.spanning) == 6 and study.spanning["p_value"].count() == 6


@pytest.mark.parametrize("model", ["ipca", pytest.param("cae", marks=pytest.mark.slow)])
def test_a_factor_is_a_portfolio_whose_weights_come_from_the_past(run, model):
    """So it is linear in the month's returns, and a stock that has none counts as earning zero."""
    panel = small_simulation().panel
    last = pl.col("date") == panel["date"].max()
    half = pl.col("id").rank("dense") % 4 == 0
    settings = {"model": {"cae": BRIEF}, "seeds": 2} if model == "cae" else {}

    def factors(dropped, value):
        changed = pl.when(last & dropped).then(value).otherwise("ret").alias("ret")
        found = run(panel.with_columns(changed), models=model, check_returns=False, **settings)
        return wide(found.factor_portfolios, "factor")

    whole, some, rest = factors(False, 0), factors(half, None), factors(~half, 0)
    np.testing.assert_array_equal(whole[:-1], some[:-1])
    np.testing.assert_allclose(some[-1] + rest[-1], whole[-1], atol=1e-8)
    assert abs(rest[-1]).min() > 1e-5


def test_a_planted_alpha_is_found(study, excess):
    priced = study.rescore(test_assets=excess)
    found = priced.asset_alphas.filter(model=FILE, assets="test_assets")
    np.testing.assert_allclose(found["alpha"], [0.06, 0, 0], atol=0.006)
    np.testing.assert_allclose(found["beta_market"], 0.5, atol=0.02)
    assert (found["p_value"] < 0.01).to_list() == [True, False, False]
    fair = study.rescore(test_assets=excess.drop("a"))
    p_values = [s.pricing_tests.filter(model=FILE)["grs_p_value"][-1] for s in (priced, fair)]
    assert p_values[0] < 0.01 and p_values[1] > 0.05


def test_a_subperiod_is_tested_on_its_own_months(study, excess):
    first = study.months[4]
    late = study.rescore(test_assets=excess).between(first, None)
    assert set(late.pricing_tests["months"]) == set(late.spanning["months"]) == {26}
    design = np.column_stack([np.ones(26), wide(study.factor_portfolios.filter(k=2), "factor")[4:]])
    alphas = 12 * np.linalg.lstsq(design, excess.drop("date").tail(26).to_numpy())[0][0]
    np.testing.assert_allclose(late.asset_alphas.filter(k=2, assets="test_assets")["alpha"], alphas)
    other_way = study.between(first, None).rescore(test_assets=excess)
    assert_frame_equal(other_way.pricing_tests, late.pricing_tests)
    for months in (5, 20):
        short = late.between(study.months[-months], None)
        assert set(short.pricing_tests["reason"]) == {
            f"the tests need 24 months, and have {months}"
        }
        assert all(list(exhibit.versions(short)) for exhibit in SECTIONS["pricing"])


def test_frenchs_portfolios_are_read_as_published(study, excess, tmp_path):
    gappy = excess.with_columns(b=pl.when(pl.col("date") < pl.max("date")).then("b"))
    with zipfile.ZipFile(path := tmp_path / "6_Portfolios_CSV.zip", "w") as archive:
        archive.writestr("6_Portfolios.CSV", french_text(gappy))
    found, expected = study.rescore(test_assets=path), study.rescore(test_assets=gappy).test_assets
    assert found.test_assets["asset"].unique(maintain_order=True).to_list() == NAMES
    assert_frame_equal(found.test_assets.drop("asset"), expected.drop("asset"), abs_tol=1e-9)
    assert len(expected) == 89
    note = EXHIBITS["pricing_tests"].shown(found, 2).note
    assert "Value Weighted Returns -- Monthly" in note and "from the factor file" in note
    as_is = study.rescore(test_assets=path, test_asset_returns="excess").test_assets
    np.testing.assert_allclose(as_is["value"] - expected["value"], 0.001)


def test_total_returns_lose_the_nearest_rate(study, excess, factor_table):
    def taken(priced, table=excess, **options):
        found = priced.rescore(test_assets=table, **options).test_assets.filter(asset="a")
        return (excess["a"].tail(30) - found["value"]).mean()

    unrated = study.rescore(factor_file=factor_table.drop("RF"))
    assert taken(study) == 0
    assert taken(study, excess.with_columns(RF=0.003)) == pytest.approx(0.003)
    assert taken(study, excess.with_columns(RF=0.003), test_asset_returns="excess") == 0
    assert taken(study, test_asset_returns="total") == pytest.approx(0.001)
    assert taken(unrated, test_asset_returns="total") == pytest.approx(0.002)
    factors = excess.select("date", pl.col("a").alias("Mkt-RF"), RF=0.003)
    assert study.rescore(test_assets=factors).test_assets["value"][-1] == excess["a"][-1]


def test_bad_test_assets_are_refused_with_the_cause(study, excess, tmp_path):
    (firms := tmp_path / "firms.csv").write_text(french_text(excess, "Number of Firms"))
    coded = pl.when(pl.col("date") < pl.max("date")).then("a").otherwise(-99.99)
    cases = {
        "look like percent": excess.with_columns(pl.col("a") * 100),
        "leave a missing one blank": excess.with_columns(a=coded),
        "in 0 of the test months": excess.head(20),
        "named like Kenneth French's": excess.rename({"a": "SMALL LoBM"}),
        "also SMB": excess.rename({"a": "SMB"}).with_columns(RF=0.001),
        "above 5% a month": excess.with_columns(RF=0.3),
        "has no asset": excess.select("date", RF=0.001),
        "'Number of Firms', which is not returns": firms,
    }
    for cause, source in cases.items():
        with pytest.raises(CavbError, match=cause):
            study.rescore(test_assets=source)
    with pytest.raises(CavbError, match="Give --test-assets with it"):
        study.rescore(test_asset_returns="total")
    with pytest.raises(CavbError, match="excess"):
        study.rescore(test_assets=excess, test_asset_returns="gross")


def test_a_panel_that_may_hold_the_rate_is_not_set_against_excess_returns(
    run, excess, factor_table
):
    total = {"test_assets": excess, "test_asset_returns": "total"}
    with pytest.raises(CavbError, match="no risk-free rate to take"):
        run(**total)
    panel = pl.DataFrame(small_simulation().panel.to_dict())
    study = run(panel, factor_file=factor_table, **total)
    withheld = study.pricing_tests.filter(pl.col("p_value").is_null())
    assert withheld["model", "assets"].rows() == [("ipca", "test_assets")]
    assert all("--risk-free" in why for why in (*withheld["reason"], *study.spanning["reason"]))
    assert study.asset_alphas.filter(asset="(constant)")["model"].to_list() == ["ipca"]
    assert "--risk-free" in EXHIBITS["pricing_tests"].shown(study, 2).note
    plain = study.rescore(test_assets=excess)
    unrated = plain.rescore(factor_file=factor_table.drop("RF"))
    assert [s.pricing_tests["p_value"].null_count() for s in (plain, unrated)] == [1, 0]


def test_all_models_alphas_have_errors_and_betas(study, factor_table):
    net = study.portfolios.filter(k=2, portfolio="long_short")["net"]
    design = factor_table.tail(30).select(pl.lit(1), "market", "noise").to_numpy()
    alpha, *betas = np.linalg.lstsq(design, net)[0]
    (row,) = study.alphas.filter(k=2, portfolio="long_short").rows(named=True)
    ((labels, cells),) = EXHIBITS["all_alphas"].shown(study, 2).rows
    assert labels == ["ipca", "Long-short"]
    assert [float(c.text) for c in cells[1:4]] == pytest.approx([1200 * alpha, *betas], abs=0.005)
    assert float(cells[1].error) == pytest.approx(1200 * alpha / row["t"], abs=0.005)


def test_the_command_adds_test_assets_to_a_report(folder, excess, tmp_path):
    (path := tmp_path / "assets.csv").write_text(french_text(excess))
    page, tables = tmp_path / "priced.html", tmp_path / "tables"
    options = ["--test-assets", path, "--out", page, "--tables", tables]
    assert CliRunner().invoke(app, ["report", *map(str, [folder, *options])]).exit_code == 0
    text = page.read_text(encoding="utf-8")
    assert all(f'data-name="{exhibit.slug}"' in text for exhibit in SECTIONS["pricing"])
    assert "<b>HiBM" not in text and "was rescored" not in text
    assert "'=BIG <b>HiBM" in (tables / "asset_alphas.csv").read_text(encoding="utf-8")
    assert "Test assets" in (tables / "pricing_tests.tex").read_text(encoding="utf-8")


def test_the_figure_sets_mean_returns_against_betas_times_the_factors_means(study):
    points = study.figure("realised_against_predicted", "ipca", 2).data[-1]
    found = study.asset_alphas.filter(model="ipca", k=2)
    premia = 12 * wide(study.factor_portfolios.filter(k=2), "factor").mean(axis=0)
    np.testing.assert_allclose(points.x, found["beta_1", "beta_2"].to_numpy() @ premia, rtol=1e-3)
    np.testing.assert_allclose(points.y, found["mean"], rtol=1e-3)


def test_an_older_study_says_that_it_must_be_run_again():
    old = cavb.load(Path(__file__).parents[1] / "stored" / "format-3" / "study")
    assert old.pricing_tests.is_empty() and old.spanning.is_empty()
    assert all("run it again" in why for _, why in EXHIBITS["pricing_tests"].versions(old))
