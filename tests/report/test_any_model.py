"""The report of studies that mix models with a K and without, factor models and forecasters."""

import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from support import small_simulation

import cavb
from cavb.errors import CavbError
from cavb.report.contents import EXHIBITS
from cavb.report.summary.verdict import verdict
from cavb.report.tables.scores import study_tables

PANEL = small_simulation().panel


class Linear:
    def predict(self, past):
        return 0.01 * past.characteristics[:, 0]


class Seeded:
    seed = 0

    def predict(self, past):
        noise = np.random.default_rng([self.seed, past.month]).normal(size=len(past.ids))
        return 0.01 * past.characteristics[:, 1] + 0.002 * noise


class Factors:
    def loadings(self, past):
        return np.c_[np.ones(len(past.ids)), past.characteristics]


class Market:
    def loadings(self, past):
        return np.ones((len(past.ids), 1))


class Broken:
    def predict(self, past):
        raise ValueError("<img src=x> [bold]is 'odd'\nand goes on")


class Unprobed(Linear):
    """Its diagnostics fail, since they set a characteristic to zero for many stocks."""

    def predict(self, past):
        return super().predict(past) + 0 * (
            1 / int(np.mean(past.characteristics[:, -1] == 0) < 0.3)
        )


def saved(run, folder, **settings):
    run(PANEL, folder, **settings)
    return cavb.load(folder), (folder / "report.html").read_text().rpartition("</main>")[0]


@pytest.fixture(scope="module")
def mixed(run, tmp_path_factory):
    users = {"linear": Linear, "mine": Factors, "broken": Broken, "unprobed": Unprobed}
    models = ["ipca", *((name, kind()) for name, kind in users.items())]
    own = {"table": PANEL.select("date", "id", forecast=pl.col("value") / 100)}
    folder = tmp_path_factory.mktemp("mixed")
    model = {"linear": {"premium": "expanding"}}
    return saved(run, folder, models=models, factors="1,2", forecasts=own, model=model, rules=False)


@pytest.fixture(scope="module")
def forecasters(run, tmp_path_factory):
    models = [("seeded", Seeded()), ("shrunk", Ridge())]
    tune, model = {"shrunk": {"alpha": [1, 1e4]}}, {"seeded": {"seeds": 2}}
    folder = tmp_path_factory.mktemp("forecasters")
    return saved(run, folder, models=models, tune=tune, model=model, rules=False)


def cells(table):
    """Each model's first row."""
    return {labels[0]: [cell.text for cell in own] for labels, own in table.rows if labels[0]}


def reason(study, name, model):
    with pytest.raises(CavbError) as caught:
        EXHIBITS[name].shown(study, (model, 0))
    return str(caught.value)


def test_a_score_that_does_not_apply_is_blank_and_a_failure_says_so(mixed):
    study, page = mixed
    tables = study_tables(study)
    found, scores = cells(tables["r2"]), study.metrics.filter(model="linear")
    assert found["linear"] == ["", "", *[f"{100 * scores['predictive_r2'][0]:z.2f}"] * 2]
    assert found["broken"] == cells(tables["sharpe"])["broken"] == ["failed"] * 4
    assert all(found["mine"]) and all(found["unprobed"][2:])
    assert "K does not apply to linear, mine, broken, unprobed, table." in tables["r2"].note
    assert "has its own number of factors" in tables["r2"].note
    assert "K=0" not in page + str(study) + study._repr_html_()


def test_a_model_with_no_k_can_win(mixed):
    study, _ = mixed
    assert verdict(study)["What explains returns"].startswith("mine has the highest total R²")
    rows = {labels[0]: own for labels, own in study_tables(study)["r2"].rows}
    assert [cell.place for cell in rows["mine"][:2]] == [1, 1]
    assert study.figure("importance").layout.title.text == "What matters to mine"


def test_a_traceback_is_whole_and_escaped(mixed):
    study, page = mixed
    text = str(study)
    assert re.search(r"FAILED: 2 of the fits of broken \(.*exception\. It has no scores\.\n", text)
    assert "\n    ValueError: <img src=x> [bold]is 'odd'\n    and goes on\n" in text
    for html in (page, study._repr_html_()):
        block = re.search(r"<pre>(Traceback.*?)</pre>", html, re.S)[1]
        assert "test_any_model.py" in block and "<img" not in html
        assert block.endswith("&lt;img src=x&gt; [bold]is &#39;odd&#39;\nand goes on")
    assert {reason(study, name, "broken") for name in ("loadings", "choices", "rivals")} == {
        "this model has no scores, because a fit failed"
    }


def test_failed_diagnostics_are_shown_beside_the_scores(mixed):
    study, page = mixed
    for shown in (str(study), page):
        assert "FAILED: the diagnostics of unprobed" in shown and "ZeroDivisionError" in shown
    assert reason(study, "importance", "unprobed") == "this model's diagnostics failed"
    assert study.figure("deciles", "unprobed").data


def test_no_note_is_untrue_of_a_forecaster(mixed):
    study, page = mixed
    assert "differ in premium" not in str(study)
    assert [bars.name for bars in study.figure("importance", "linear").data] == ["Forecasts"]
    assert reason(study, "factors", "linear") == "it needs a factor model"
    assert reason(study, "importance", "table") == "it needs a model that this study has fitted"
    assert "makes no tangency" in EXHIBITS["portfolios"].shown(study, ("linear", 0)).note
    rows = {labels[0]: labels[2] for labels, _ in EXHIBITS["models"].shown(study).rows}
    assert (rows["linear"], rows["mine"]) == ("", "rolling")
    for name, words in {"ipca": "Instrumented", "mine": "Your own factor model"}.items():
        assert f"<dt>{name}</dt><dd>{words}" in page


def test_the_summary_says_once_who_trained_on_the_validation_months(mixed):
    study, page = mixed
    for shown in (str(study), page, study._repr_html_()):
        assert shown.count("also trained on") == shown.count("--refit or --no-refit") == 1
        assert "Only linear, mine, unprobed also trained on the 12 validation months" in shown


def test_figures_take_the_k_of_the_files_or_of_the_study(mixed):
    study, _ = mixed
    same = [study.figure("deciles", "linear", k).data for k in (None, 0, 1)]
    assert same[0] == same[1] == same[2]
    assert study.figure("long_short_returns", "linear", 1).layout.title.text.endswith("K=1")
    with pytest.raises(CavbError, match="no K=0 for ipca"):
        study.figure("deciles", "ipca", 0)


def test_a_study_with_no_factor_model_shows_no_k(forecasters, tmp_path):
    study, page = forecasters
    study.save_tables(tmp_path)
    exported = "".join(path.read_text() for path in tmp_path.iterdir())
    assert not re.search(r"\bK\b", str(study) + page + exported)
    assert verdict(study)["What explains returns"].startswith("Not tested")
    sharpe = pl.read_csv(tmp_path / "sharpe.csv")
    assert sharpe["Long-short"].equals(study.metrics["sharpe_long_short"].round(2))
    assert "own settings for shrunk, but" in (tmp_path / "r2.tex").read_text()
    for name in ("rivals", "spread_across_seeds", "r2_intervals"):
        assert "Total" not in (tmp_path / f"{name}.tex").read_text()
    assert (
        study.figure("long_short_returns").layout.title.text == "Returns of the long-short deciles"
    )
    with pytest.raises(CavbError, match="Leave k out"):
        study.figure("deciles", k=2)


def test_a_study_in_which_everything_failed_has_a_report(run, tmp_path):
    study, page = saved(run, tmp_path / "study", models=[("broken", Broken())])
    study.save_tables(tmp_path / "tables")
    assert verdict(study) == {} and "It has no scores" in page
    assert "ValueError" in pl.read_csv(tmp_path / "tables/failed.csv")["failure"][0]


def test_loadings_that_ignore_the_characteristics_get_no_flat_figures(run):
    study = run(models=["pca", ("market", Market())], rules=False)
    for model, factors in {"pca": 2, "market": 1}.items():
        assert len(study.figure("factors", model).data) == factors
        for name in ("importance", "loadings", "forecast_curves"):
            with pytest.raises(CavbError, match="no characteristic moves"):
                study.figure(name, model)


@pytest.mark.slow
def test_rules_are_called_tuned_only_where_they_were(run):
    whole = PANEL.select("date", "id", forecast=pl.col("value") / 100)
    late = whole.filter(pl.col("date").rank("dense") > 42)
    table = study_tables(run(forecasts={"whole": whole, "late": late}))["rules"]
    assert "The rules of late were not tuned in 1 of the 2 windows" in table.note
    assert table.columns == [("", "Sharpe"), ("", "Turnover")]  # Only ipca has a K, and no rules.
    assert "whole" not in table.note and "Otherwise the rules were tuned" in table.note
    table = study_tables(run(forecasts={"late": late}, test_months=30))["rules"]
    assert "The rules of late were not tuned," in table.note and "were tuned" not in table.note
    assert table.rows[-1][0] == ("", "banded (default)")


def test_what_a_model_tunes_by_itself_is_shown(run):
    study = run(models="ols,ridge", rules=False)
    assert "own settings for ridge, but not for ols." in str(study)
    chosen = study.tuning.filter("chosen", model="ridge", part="fit")["settings"]
    shown = [labels[1:] for labels, _ in EXHIBITS["choices"].shown(study, ("ridge", 0)).rows]
    penalties = (json.loads(each)["penalty"] for each in chosen)
    assert shown == [["The fit itself", f"penalty = {each}"] for each in penalties] != []
    assert "no record of its training" in reason(study, "training_curves", "ridge")
