"""Grids, the expanding window, and a user's own portfolios."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import BRIEF, WINDOW, small_simulation

import cavb
from cavb.errors import SettingsError
from cavb.study.plan import make_plan

FRAME = small_simulation().panel
GRID = {"ipca": {"constant": [False, True]}}


def run(frame=FRAME, out=None, **settings):
    defaults = {"models": "ipca", "factors": 2, "quiet": True, "jobs": 1}
    return cavb.run(frame, out, **WINDOW | defaults | settings)


@pytest.fixture(scope="module")
def tuned():
    return run(tune=GRID)


def test_each_window_keeps_the_best_on_its_validation_months(tuned):
    rows = tuned.tuning
    assert [json.loads(text)["constant"] for text in rows["settings"]] == [False, True] * 3
    assert rows["chosen"].to_list() == [False, True] * 3
    assert_frame_equal(tuned.forecasts, run().forecasts, check_exact=True)
    # The first window's validation months, as the test months of a study that has none.
    held_out = run(val_months=0, test_months=12, end="2021-04").metrics["total_r2"][0]
    assert rows["score"][1] == pytest.approx(held_out, abs=1e-7)


def test_test_months_have_no_say(tuned):
    later = pl.col("date") > pl.date(2021, 4, 30)
    noise = pl.when(later).then(pl.col("ret").shuffle(0)).otherwise("ret")
    scrambled = run(FRAME.with_columns(ret=noise), tune=GRID).tuning
    assert_frame_equal(scrambled[:2], tuned.tuning[:2], check_exact=True)
    assert scrambled["score"][2] != tuned.tuning["score"][2]


def test_candidates_never_refit_and_the_winner_does(tuned, tmp_path):
    refit = {"ipca": {"refit": True}}
    study = run(out=tmp_path, tune=GRID, model=refit)
    assert_frame_equal(study.tuning, tuned.tuning, check_exact=True)
    assert_frame_equal(study.forecasts, run(model=refit).forecasts, check_exact=True)
    assert run(out=tmp_path, tune=GRID, model=refit).fits["reused"].all()


def test_the_criterion_is_a_setting(tuned):
    assert (
        run(tune=GRID, tune_by="predictive_r2").tuning["score"].max() < tuned.tuning["score"].min()
    )


def test_a_candidate_that_fails_is_recorded_and_passed_over():
    grid = {"cae": {"learning_rate": [1e30, 0.006]}}
    study = run(models="cae", model={"cae": BRIEF}, tune=grid, test_months=20)
    assert study.tuning["score"].is_null().to_list() == [True, False]
    assert study.tuning["chosen"].to_list() == [False, True]
    assert study.failed.is_empty()


def test_every_model_gets_the_same_budget(tmp_path):
    (tmp_path / "study.toml").write_text(
        """
        models = ["cae", "gan"]
        tune_budget = 5
        [tune.all]
        l1 = [1e-4, 1e-3, 1e-2]
        learning_rate = [0.001, 0.01]
        [tune.cae]
        hidden = [[], [32], [32, 16]]
        """
    )
    cae, gan = make_plan({}, tmp_path / "study.toml").specs.values()
    assert len({str(each) for each in cae.candidates}) == len(gan.candidates) == 5
    assert {type(each["hidden"]) for each in cae.candidates} == {tuple}
    wider = make_plan({"tune_budget": 99}, tmp_path / "study.toml").specs.values()
    assert [len(each.candidates) for each in wider] == [18, 6]


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({"ipca": {"constant": True}}, "List its values"),
        ({"ipca": {"refit": [True, False]}}, "trains on the validation months"),
        ({"all": {"premium": ["rolling", "shrunk"]}}, "cannot be tuned"),
        ({"ipca": {"k": [1, 2]}}, "cannot set k"),
        ({"ipca": {"tolerance": [1e-7, -1]}}, "above zero"),
        ({"ipca": {"constnat": [True]}}, "Did you mean 'constant'"),
        ({"icpa": {"constant": [True]}}, "not a known model"),
    ],
)
def test_a_grid_that_cannot_work_is_refused(grid, words):
    with pytest.raises(SettingsError, match=words):
        make_plan({"tune": grid})


def test_tuning_needs_validation_months():
    with pytest.raises(SettingsError, match="Raise --val-months"):
        run(tune=GRID, val_months=0)


def test_an_expanding_window_keeps_its_first_month():
    study = run(expanding=True)
    assert [each["train"][:7] for each in study.manifest["windows"]] == ["2017-01"] * 3
    last = run(train_months=56).forecasts
    assert_frame_equal(study.forecasts.tail(len(last)), last, check_exact=True)


@pytest.mark.slow
def test_observed_portfolios_show_cae_the_factors_that_linear_ones_hide():
    simulation = cavb.simulate(design="gkx-nonlinear", characteristics=8)
    window = {"train_months": 60, "val_months": 60, "test_months": 60}
    blind, fed = (
        run(simulation, models="cae", factors=3, portfolios=table, **window).metrics["total_r2"]
        for table in (None, simulation.portfolios)
    )
    assert fed[0] > 0.85 * fed[1] and blind[0] < 0.75 * fed[1]
    assert np.isclose(fed[1], 0.4, atol=0.08)
