"""What the report says of benchmarks, costs and named portfolios."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import aligned_frame

import cavb
from cavb.errors import CavbError
from cavb.report.contents import EXHIBITS
from cavb.report.cost_words import money
from cavb.report.summary.verdict import verdict
from cavb.report.tables.scores import study_tables

KEY = "ipca", 2
COSTS = "5 bps, half the spread, market impact at an AUM of 100,000 and a borrowing fee of 0.5%"


@pytest.fixture(scope="module")
def study(managed):
    return cavb.load(managed)


def rows(table):
    return [[*labels, *(cell.text for cell in cells)] for labels, cells in table.rows]


def test_no_statement_of_costs_leaves_any_out(study, managed, tmp_path):
    study.save_tables(tmp_path)
    page = (managed / "report.html").read_text().partition('id="page"')[0]
    latex = "".join(path.read_text() for path in tmp_path.glob("*.tex")).replace(r"\%", "%")
    for text in (str(study), page, latex):
        assert COSTS in text and "rebalanced every 3 months" in text
        assert "For neutral they are 5 bps, half the spread, market impact at an AUM of 2.5" in text
        assert not re.search(r"\b5 (bps(?!, half)|charged)", text)
    assert "Every 3 months the long-only" in page and "still those" not in page
    assert pl.read_csv(tmp_path / "attribution.csv").height == study.attribution.height > 0
    assert "'=size" in (tmp_path / "exposures.csv").read_text()
    written = pl.read_csv(tmp_path / "long_only.csv").filter(Portfolio="Core_1")
    ratio = study.metrics["information_ratio_Core_1"][0]
    assert written["Information ratio Estimate"].to_list() == [round(ratio, 2)]


def test_a_later_aum_is_stated_and_the_weights_are_said_to_be_the_old_ones(study, tmp_path):
    study.rescore(aum=3e9, impact_coefficient=0.5).save_report(path := tmp_path / "report.html")
    page = path.read_text()
    assert "0.5 times the market impact at an AUM of 3 billion" in page
    assert "was rescored" in page and "still those that were optimised" in page


def test_the_limits_are_given_in_words_and_counted(study):
    said = [row[-1] for row in rows(EXHIBITS["mandates"].shown(study))]
    core, neutral = np.split(said, [said.index("as much long as short, with no benchmark")])
    assert {
        "long only, fully invested, against the cap-weighted market",
        "a forecast tracking error of at most 4% a year",
        "each stock within 2% of the benchmark's",
        "at most 10% of the capital bought plus sold each time",
    } <= set(core)
    assert {
        "a forecast volatility of at most 8% a year",
        "at most 5% of the capital in a stock",
        "the exposure to =size within 0.1 of zero",
    } <= set(neutral)
    months = study.limits.filter(portfolio="Core_1", limit="max_turnover")
    counted = {tuple(row[:2]): row[2:] for row in rows(EXHIBITS["limits"].shown(study, KEY))}
    reached, _, relaxed, _ = counted["Core_1", "max_turnover"]
    assert (int(reached), int(relaxed)) == (
        (months["binding"] > 0).sum(),
        months["relaxed"].count(),
    )


def test_named_portfolios_are_in_the_tables_and_figures_like_the_others(study):
    for name in ("sharpe_intervals", "portfolios", "return_attribution", "capacity"):
        assert {"Core_1", "neutral"} <= {row[0] for row in rows(EXHIBITS[name].shown(study, KEY))}
    for _, *parts, net in rows(EXHIBITS["return_attribution"].shown(study, KEY)):
        assert sum(float(part or 0) for part in parts) == pytest.approx(float(net), abs=0.05)
    core = study.portfolios.filter(portfolio="Core_1")
    for name in ("returns", "named_returns"):
        ends = {trace.name: trace.y[-1] for trace in study.figure(name).data}
        sums = core["net"].sum(), core["benchmark"].sum()
        assert (ends["Core_1"], ends["Core_1: benchmark"]) == pytest.approx(sums, rel=1e-3)
    curve = next(each for each in study.figure("return_against_aum").data if each.name == "neutral")
    assert curve.y == pytest.approx(study.aum_curves.filter(portfolio="neutral")["mean"], rel=1e-3)
    assert "not optimised again" in EXHIBITS["return_against_aum"].shown(study, KEY).note


def test_a_long_only_result_is_praised_only_if_it_beat_holding_every_stock(run):
    """The market has a Sharpe ratio of 5. One trait earns a premium, and one levers the market."""
    rng = np.random.default_rng(0)
    traits, market = rng.uniform(-1, 1, (90, 100, 3)), rng.normal(0.03, 0.02, (90, 1))
    returns = market * (1 + 0.5 * traits[..., 1]) + rng.normal(0, 0.04, (90, 100))
    returns += rng.normal(0.02, 0.015, (90, 1)) * traits[..., 0]
    frame = aligned_frame(traits, returns)

    def only(trait):
        others = ",".join(f"c{each}" for each in range(3) if each != trait)
        study = run(
            frame, timing="aligned", models="ols", exclude=others, cost_bps=0, test_months=48
        )
        assert study.metrics["sharpe_long_only"][0] > 3
        cells = study_tables(study)["long_only"].rows[0][1]
        return verdict(study)["Long-only"], any(cell.place for cell in cells)

    skill, leverage, noise = map(only, range(3))
    assert "ols beat holding every stock" in skill[0] and skill[1]
    assert "but no more for its risk" in leverage[0] and not leverage[1]
    assert re.search("(cannot be told from|did not beat) holding every", noise[0]) and not noise[1]


def test_the_best_long_only_ratio_gets_no_mark_unless_it_surely_beat_the_benchmark(run):
    study = run(models="ipca,ols")
    for bps in (0, 200):
        dear = study.rescore(cost_bps=bps)
        market = dear.metrics["benchmark_sharpe_long_only"][0]
        table = study_tables(dear)["sharpe"]
        assert dear.metrics["low_information_ratio_long_only"].max() < 0
        assert not any(cells[0].place for _, cells in table.rows)
        assert f"Holding every stock, at no cost, has {market:z.2f}" in table.note
    with pytest.raises(CavbError, match="only with trading rules"):
        study.figure("cumulative_attribution")
    with pytest.raises(CavbError, match="--volume-column"):
        study.figure("return_against_aum")


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_study_says_why_it_lacks_these(version, tmp_path):
    old = cavb.load(Path(__file__).parents[1] / "stored" / f"format-{version}" / "study")
    study = old.rescore(cost_bps=5)
    assert "too old to have kept the long-only portfolio's benchmark" in str(study)
    for name in ("cumulative_attribution", "return_against_aum", "named_returns"):
        with pytest.raises(CavbError, match="the study is older"):
            study.figure(name)
    for name in ("benchmarks", "attribution", "portfolio_risk", "exposures", "aum_curves"):
        assert getattr(study, name).is_empty()


def test_money_is_written_to_three_digits():
    amounts = {12_345: "12,300", 999_999: "1 million", 2.504e9: "2.5 billion", 0.5: "0.5"}
    assert {amount: money(amount) for amount in amounts} == amounts
