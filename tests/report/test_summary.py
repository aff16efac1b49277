"""Whom the summary crowns: never a leak or a ruined portfolio, and never without its caveats."""

import re

import numpy as np
import polars as pl
import pytest
from support import aligned_frame

from cavb.report.contents import EXHIBITS
from cavb.report.summary.answers import EXPLAINS, FORECASTS, SURVIVES, answers
from cavb.report.summary.verdict import verdict
from cavb.report.tables.scores import study_tables

MONTHS, STOCKS = 102, 200
RNG = np.random.default_rng(0)
TRAITS = RNG.uniform(-1, 1, (MONTHS, STOCKS, 3))
MARKET = RNG.normal(0.006, 0.04, (MONTHS, 1))
# The first trait earns a premium with a Sharpe ratio of 3, and the second none.
FACTORS = RNG.normal([0.026, 0], 0.03, (MONTHS, 2))
RETURNS = MARKET + np.einsum("tnk,tk->tn", TRAITS[..., :2], FACTORS)
RETURNS += RNG.normal(0, 0.07, RETURNS.shape)
FRAME = aligned_frame(TRAITS, RETURNS)
HONEST, NOISE = 0.026 * TRAITS[..., 0], RNG.normal(size=(3, MONTHS, STOCKS))
MONTH, STOCK = np.ogrid[:MONTHS, :STOCKS]
LEAKS = {
    "diluted": (RETURNS + 0.25 * NOISE[0]) / 20,
    "as_scores": 50 * (RETURNS + 0.25 * NOISE[0]),
    "last_year": np.where(MONTH >= MONTHS - 12, RETURNS + 0.05 * NOISE[0], 0.01 * NOISE[0]),
    "one_month": np.where(MONTH == 70, RETURNS + 0.02 * NOISE[0], 0.01 * NOISE[0]),
    "four_stocks": np.where(STOCK < 4, RETURNS, HONEST),
    "stray_rows": np.where(
        (abs(NOISE[1]) > 1.3) & (abs(RETURNS - MARKET) > 0.07), RETURNS, 0.01 * NOISE[0]
    ),
    "timing": HONEST + MARKET / 2,
    "only_timing": 0 * HONEST + MARKET / 2,
}


def entered(forecasts):
    keys = FRAME.select("date", "id")
    return {name: keys.with_columns(forecast=each.ravel()) for name, each in forecasts.items()}


def marked(table):
    """The models that have a bold or underlined cell."""
    names = pl.Series([labels[0] or None for labels, _ in table.rows]).forward_fill()
    rows = zip(names, table.rows, strict=True)
    return {name for name, (_, cells) in rows if any(cell.place for cell in cells)}


@pytest.fixture(scope="module")
def race(run):
    def race(forecasts=None, frame=FRAME, **settings):
        own = entered(forecasts) if forecasts else None
        return run(frame, timing="aligned", test_months=60, forecasts=own, **settings)

    return race


def test_leaking_forecasts_are_set_aside_and_the_rest_are_ranked(race):
    factor_file = FRAME.group_by("date").agg(market=pl.mean("ret")).sort("date")
    study = race(LEAKS | {"honest": HONEST, "noise": NOISE[2] / 100}, factor_file=factor_file)
    assert set(study.set_aside) == {(name, 0) for name in LEAKS}
    found = verdict(study)
    aside = found.pop("Set aside")
    assert "in 12 months (first: 2007-07)" in aside and "the returns of 4 stocks" in aside
    assert not any(name in " ".join(found.values()) for name in LEAKS)
    assert re.search(r"of (honest|ipca).* that can be ranked \(\d+ were tried", found[SURVIVES])
    assert found["How robust the profit is"].startswith("Before costs, the")
    assert set(study.confidence_sets["model"]) == {"ipca", "honest", "noise"}
    for table in study_tables(study).values():
        assert marked(table) <= {"ipca", "ipca at K=2", "honest"} and "Set aside" in table.note
    for name in ("rivals", "alphas"):
        leak, honest = (EXHIBITS[name].shown(study, (model, 0)) for model in ("diluted", "honest"))
        assert not marked(leak) and "Set aside" in leak.note
        assert (
            marked(honest) and not marked(honest) & set(LEAKS) and "Set aside," not in honest.note
        )


@pytest.mark.parametrize(
    "column", [RETURNS + 0.2 * NOISE[0], np.where(STOCK % 10 == 0, RETURNS, 0.01 * NOISE[0])]
)
def test_a_trusted_leak_sets_aside_every_model_fitted_on_it(race, column):
    frame = FRAME.with_columns(tip=column.ravel())
    study = race({"honest": HONEST}, frame, trust="tip", exclude="c0", factors="1,3")
    assert set(study.set_aside) == {("ipca", 1), ("ipca", 3)}
    found = verdict(study)
    assert "the trusted tip" in found["Set aside"]
    assert found[EXPLAINS] == "No result is left to rank."
    assert "portfolio of honest has" in found[SURVIVES]


def test_fitted_values_that_copy_the_returns_are_set_aside(run):
    own = entered({"copy": HONEST})["copy"].with_columns(fitted=FRAME["ret"])
    study = run(FRAME, timing="aligned", test_months=60, forecasts={"copy": own})
    assert list(study.set_aside) == [("copy", 0)]


def test_the_verdict_allows_for_how_many_were_tried(race):
    """Forecasts that are the premium under more or less noise, so their order is known."""

    def trading(*sizes):
        own = zip("abc", sizes, NOISE, strict=True)
        study = race(
            {name: HONEST + size * noise for name, size, noise in own}, exclude="c0", rules=False
        )
        assert not study.set_aside
        return verdict(study)[SURVIVES]

    assert "Of the 4 decile portfolios ranked, b is the clear best by mean return" in trading(
        0.05, 0, 0.05
    )
    tied = trading(0.001, 0.001, 0.05)
    assert "which is not significant" in tied and "ranked, 2 could be the best" in tied


def test_a_leader_with_no_sure_skill_is_not_called_the_clear_best(race):
    """`ipca` has been taught a premium that turns round in the test months."""
    own = {"faint": NOISE[0] / 1e5, "loud": NOISE[1] / 100}
    returns = 0.07 * NOISE[2] + np.where(MONTH < 42, HONEST, -HONEST / 5)
    study = race(own, FRAME.with_columns(ret=returns.ravel()), rules=False)
    answer = answers(study)[FORECASTS]
    assert answer.full.startswith("Nothing clearly does") and "clear best" not in answer.full
    assert (
        "Whether or not faint has skill, the rest of the 3 ranked do clearly worse" in answer.full
    )
    assert answer.brief.endswith("is significant, but beating a rival is not beating zero.")


@pytest.mark.parametrize(("loss", "words"), [(0.93, "nearly all"), (1.3, "all")])
@pytest.mark.slow
def test_a_ruined_portfolio_does_not_win(race, loss, words):
    """Its short side soars in one month. Its Sharpe ratio is still the highest."""
    returns = RETURNS + 0.05 * TRAITS[..., 0]
    shorts = TRAITS[80, :, 0].argsort()[: STOCKS // 10]
    returns[80] = 0.001 * NOISE[0, 80]
    returns[80, shorts] += loss
    frame = FRAME.with_columns(ret=returns.ravel())
    weak = {"weak": TRAITS[..., 2] / 100}
    study = race({"bold": HONEST} | weak, frame, exclude="c0", check_returns=False, cost_bps=0)
    assert study.metrics.sort("sharpe_long_short")["model"][-1] == "bold"
    found = verdict(study)
    assert f"long-short portfolio of bold lost {words} of its capital" in found["Lost capital"]
    assert "decile portfolio of bold" not in found[SURVIVES] and "can be ranked" in found[SURVIVES]
    table = study_tables(study)["sharpe"]
    places = {labels[0]: long_short.place for labels, (_, long_short) in table.rows}
    assert places["bold"] == 0 and "of its capital" in table.note


def test_the_summary_says_who_trained_on_the_validation_months(race, tmp_path):
    def findings(refit, **settings):
        model = {"again": {"base": "ipca", "refit": refit}}
        study = race(models="ipca,again", model=model, **settings)
        study.save_report(page := tmp_path / "report.html")
        return verdict(study), page.read_text()

    found, page = findings(True)
    caveat = "Only again also trained on the 12 validation months"
    assert caveat in found["Not like for like"] and page.count(caveat) == 1
    assert ">training and validation<" in page
    found, page = findings(False)
    assert "Not like for like" not in found and ">training and validation<" not in page


def test_an_interval_too_wide_is_printed_nowhere(race, tmp_path):
    """The market's one huge month leaves total R² in doubt by over 50 points."""
    returns = RETURNS + 0.6 * (MONTH == 70)
    study = race(frame=FRAME.with_columns(ret=returns.ravel()), check_returns=False)
    assert "(the months cannot tell its true size)" in verdict(study)[EXPLAINS]
    assert study.figure("total_r2").data[0].marker.symbol == ("x-thin",)
    study.save_tables(tmp_path)
    assert "cannot tell" in (tmp_path / "r2_intervals.tex").read_text()
    written = pl.read_csv(tmp_path / "intervals.csv").filter(score="total_r2")
    assert written.select("low", "high").row(0) == (None, None)
