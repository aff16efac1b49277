"""Comparisons of studies, against one study that holds both models and against longhand sums."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import spearmanr
from support import small_simulation
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.evaluation.comparison.paired import paired_tests
from cavb.report.comparison.sentences import findings
from cavb.report.comparison.tables import comparison_tables
from cavb.report.tables.errors import score_errors

STORED = Path(__file__).parents[1] / "stored"
ODD = "=<b>late & cheap"


@pytest.fixture(scope="module")
def folders(run, tmp_path_factory):
    """The second has a shorter window, fewer stocks and months, and lower costs."""
    root, panel = tmp_path_factory.mktemp("compared"), small_simulation().panel
    base = run(out=root / "base", factors="1,2")
    start = f"{base.months[4]:%Y-%m}"
    fewer = panel.filter(pl.col("id") % 5 > 0)
    run(fewer, root / "short", train_months=20, test_start=start, cost_bps=5)
    return root / "base", root / "short"


@pytest.fixture(scope="module")
def studies(folders):
    return [cavb.load(folder) for folder in folders]


@pytest.fixture(scope="module")
def found(studies):
    return cavb.compare({"base": studies[0], ODD: studies[1]})


def test_its_tests_are_those_that_a_study_makes_of_its_own_models(studies):
    study = studies[0]
    found = cavb.compare([study, study])
    pair = ["model", "k", "rival", "rival_k", "score"]
    both = found.tests.filter(study="study 2").join(study.comparisons, pair)
    assert {"total_r2", "predictive_r2", "sharpe_long_short", "sharpe_delayed"} < set(both["score"])
    both = both.with_columns(p_value_right=pl.coalesce("dm_p_value", "p_value_right"))
    for name in ("difference", "low", "high", "p_value", "dm"):
        assert both[name].to_numpy() == pytest.approx(both[f"{name}_right"].to_numpy(), nan_ok=True)
    itself = found.tests.filter("same_model")
    assert (itself["difference"] == 0).all()
    assert itself["p_value"].count() == 0
    assert found.settings.is_empty()


def test_its_tables_have_the_standard_errors_of_the_studys_own(studies, tmp_path):
    study = studies[0]
    cavb.compare([study, study]).save_tables(tmp_path)
    study.save_tables(tmp_path / "own", "rivals", k=2)
    error = score_errors(study)["ipca", 2, "sharpe_long_short"]
    assert f"({error}" in (tmp_path / "comparison.tex").read_text()
    assert f"{pl.read_csv(tmp_path / 'comparison.csv')['sharpe_long_short_error'][1]:.2f}" == error
    leads, own = (pl.read_csv(tmp_path / f"{n}.csv") for n in ("across_models", "own/rivals"))
    assert leads["Total R² (%) s.e."][0] == own["Total R² (%) Lead s.e."][0] > 0


def test_forecasts_are_scored_on_the_common_months_and_stocks(found, studies):
    shared = studies[1].forecasts.select("month", "id")
    assert found.period == studies[1].period != studies[0].period
    estimates, ranks = [], []
    for name, study in zip(found.given, studies, strict=True):
        rows = study.forecasts.filter(k=2).join(shared, ["month", "id"]).drop_nulls("realized")
        r, f = rows.select("realized", "forecast").cast(float).to_numpy().T
        months = rows.sort("month").partition_by("month")
        ranks.append(np.array([spearmanr(m["forecast"], m["realized"])[0] for m in months]))
        own = dict(found.scores.filter(study=name, k=2).select("score", "estimate").rows())
        assert own["predictive_r2"] == pytest.approx(1 - ((r - f) ** 2).sum() / (r @ r))
        assert own["rank_correlation"] == pytest.approx(ranks[-1].mean(), abs=1e-7)
        estimates.append(own)
    for test in found.tests.filter("same_model").rows(named=True):
        lead = estimates[1][test["score"]] - estimates[0][test["score"]]
        assert (test["rival_k"], test["difference"]) == (2, pytest.approx(lead))
    assert f"of the {len(rows):,} stock-months that they share" in " ".join(str(found).split())


def test_costs_are_the_first_studys_unless_they_are_meant_to_differ(found, studies):
    def sharpe(found):
        return found.scores.filter(score="sharpe_long_short")["estimate"][-1]

    base, short = studies
    assert sharpe(found) == pytest.approx(
        short.rescore(cost_bps=30).metrics["sharpe_long_short"][0]
    )
    assert "Made comparable: The trades of" in str(found)
    own = cavb.compare(studies, own_trading=True)
    assert sharpe(own) == pytest.approx(short.metrics["sharpe_long_short"][0])
    assert "not traded alike" in " ".join(str(own).split())
    meant = cavb.compare([base, valued := base.rescore(weighting="value")])
    assert sharpe(meant) == pytest.approx(valued.metrics["sharpe_long_short"][-1])
    assert meant.settings["setting"].unique().to_list() == ["weighting"]
    values = found.settings.filter(setting="train_months")["value"]
    assert values.to_list() == ["30", "20"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tiny_sure_difference_shows_its_digits_and_is_bold_only_if_better(found, sign):
    planted, (low, high) = replace(found), sorted([sign * 1e-5, sign * 4e-5])
    vars(planted).update(vars(found))
    vars(planted)["tests"] = found.tests.with_columns(
        difference=sign * 2e-5, low=low, high=high, p_value=0.01
    )
    tables = comparison_tables(planted)
    (_, leads), (_, limits) = tables["same_model"].rows
    assert leads[0].text == f"{sign * 0.002:.3f}"
    assert limits[0].text == f"{100 * low:.3f} to {100 * high:.3f}"
    for table in tables["same_model"], tables["comparison"]:
        assert any(cell.place for _, cells in table.rows for cell in cells) == (sign > 0)


def test_a_file_prepared_in_another_way_is_not_called_another_panel(found, studies):
    manifest = studies[0].manifest
    changes = {
        "data": manifest["data"] | {"fingerprint": "0" * 64},
        "settings": manifest["settings"] | {"rank_within_sectors": True},
    }
    within = cavb.compare([studies[0], replace(studies[0], manifest=manifest | changes)])
    assert "as a change of rank_within_sectors" in findings(within)["Settings"]
    assert "Their panels are not the same" in findings(found)["Settings"]


def test_r2_of_other_returns_is_not_tested(run, studies):
    found = cavb.compare({"real": studies[0], "shuffled": run(placebo=True)})
    tested = set(found.tests.filter(study="shuffled")["score"])
    assert "sharpe_long_short" in tested
    assert not any("r2" in score for score in tested)
    assert "shuffled has other returns than real" in " ".join(str(found).split())


def test_a_result_that_was_set_aside_stays_marked(studies, tmp_path):
    leaky = replace(studies[0])
    vars(leaky)["set_aside"] = {("ipca", 2): "It knew."}
    found = cavb.compare([studies[1], leaky], tmp_path / "table.tex", own_trading=True)
    assert "ipca at K=2 (set aside)" in (tmp_path / "table.tex").read_text()
    assert found.tests.filter(study="study 2", k=2)["set_aside"].all()
    assert not found.tests.filter(study="study 2", k=1)["set_aside"].any()
    assert "It knew." in " ".join(str(found).split())


def test_the_files_ending_chooses_its_form(found, folders, tmp_path):
    for ending in ("csv", "tex", "html"):
        found.save(tmp_path / f"named.{ending}")
    page = (tmp_path / "named.html").read_text(encoding="utf-8")
    assert ODD not in page
    assert "=&lt;b&gt;late &amp; cheap" in page
    assert r"late \& cheap" in (tmp_path / "named.tex").read_text()
    named = pl.read_csv(tmp_path / "named.csv")
    assert named["study"].to_list() == ["base", "base", f"'{ODD}"]
    test = found.tests.filter("same_model", score="predictive_r2")
    assert named["predictive_r2_p_value"][-1] == pytest.approx(test["p_value"].item())
    out = tmp_path / "command.csv"
    result = CliRunner().invoke(app, ["compare", *map(str, folders), "--out", str(out)])
    assert result.exit_code == 0, result.exception
    assert_frame_equal(*(each.drop("study", "note") for each in (pl.read_csv(out), named)))
    found.save_tables(tmp_path / "tables")
    assert (tmp_path / "tables" / "same_model.tex").exists()


@pytest.mark.slow
def test_studies_of_older_formats_can_be_compared(tmp_path):
    folders = [STORED / f"format-{version}" / "study" for version in (3, 2, 1)]
    found = cavb.compare(folders, tmp_path / "page.html")
    assert list(found.given) == list(map(str, folders))
    assert found.tests["p_value"].count() == 0
    assert "None is tested" in str(found)


def test_what_cannot_be_compared_is_refused(studies, folders, tmp_path):
    base = studies[0]
    apart = base.between(last=base.months[5]), base.between(base.months[6])
    for given, out, cause in (
        (apart, None, "no test month in common"),
        ([base], None, "two studies or more"),
        (folders[0], None, "two studies or more"),
        ([base, base.metrics], None, "DataFrame is not a study"),
        ([base, tmp_path], None, "no study in"),
        (studies, tmp_path / "table.xlsx", "End its name"),
        (folders, folders[0] / "metrics.csv", "metrics.csv"),
    ):
        with pytest.raises(cavb.CavbError, match=cause):
            cavb.compare(given, out)


@pytest.mark.parametrize("score", ["predictive_r2", "rank_correlation", "sharpe_long_short"])
def test_paired_tests_keep_their_rate_and_find_a_planted_lead(score):
    """Both sides share most of each month's shock, and its volatility, which clusters."""
    rng, months, pairs = np.random.default_rng(5), 120, 1000
    volatility = np.exp(0.4 * rng.normal(size=(months // 12, pairs))).repeat(12, axis=0)
    common, own = rng.standard_t(6, (months, pairs)), rng.normal(size=(2, months, pairs))
    rates = []
    for lead in (0, 0.25):
        gains = np.hstack(
            volatility * (0.1 + common + 0.4 * own + np.reshape([lead, 0], (2, 1, 1)))
        )
        squares = np.tile(100 * volatility**2 * (1 + rng.chisquare(3, (months, pairs))), 2)
        series = [squares - gains, squares] if "r2" in score else [gains / 20]
        tests = paired_tests(score, series, np.arange(pairs), np.arange(pairs) + pairs)
        rates.append((tests["p_value"] <= 0.05).mean())
        assert ((tests["p_value"] <= 0.05) == (tests["low"] * tests["high"] > 0)).mean() > 0.98
    assert 0.015 < rates[0] < 0.065
    assert rates[1] > 0.8
