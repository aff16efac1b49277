"""What the report says of a blend, and of a factor model that has forecasts of its own."""

import numpy as np
import polars as pl
import pytest
from support import BRIEF, small_simulation

from cavb.errors import CavbError
from cavb.report.contents import EXHIBITS

PANEL = small_simulation().panel


class OwnForecast:
    """Its loadings follow size, and its forecasts the square of value."""

    seed = 0

    def loadings(self, past):
        return np.column_stack([np.ones(len(past.ids)), past["size"]])

    def predict(self, past):
        return 0.01 * (1 + self.seed) * past["value"] ** 2


class Standardised:
    def predict(self, past):
        both = 2 * past["value"] + past["size"]
        return 0.01 * (both - both.mean()) / both.std()


@pytest.fixture(scope="module")
def study(run):
    models = ["ipca", ("mine", OwnForecast()), ("scores", Standardised())]
    own = {"mine": {"seeds": 2, "premium": "shrunk"}}
    blend = {"both": ["ipca", "value"]}
    return run(models=models, model=own, blend=blend, rules=False, test_months=30)


def cells(study, name, key):
    return {
        labels[0]: [*labels[1:], *(c.text for c in row)]
        for labels, row in EXHIBITS[name].shown(study, *key).rows
    }


def test_importance_curves_and_seeds_describe_a_factor_models_own_forecasts(study):
    shares = study.importance.filter(model="mine")
    assert shares.filter(pl.col("fitted") > 0)["characteristic"].to_list() == ["size"]
    assert shares.filter(pl.col("forecast") > 0)["characteristic"].to_list() == ["value"]
    curve = study.loadings.filter(model="mine", characteristic="value", factor=1)
    np.testing.assert_allclose(curve["forecast"], 0.015 * curve["rank"] ** 2, atol=1e-8)
    rows = study.forecasts.filter(model="mine").drop_nulls("realized")
    for seed, score in study.seeds.filter(model="mine")["seed", "predictive_r2"].rows():
        errors = rows["realized"] - rows["forecast"] * (1 + seed) / 1.5
        assert score == pytest.approx(
            1 - errors.dot(errors) / (rows["realized"] ** 2).sum(), abs=1e-5
        )
    assert study.seeds["seed"].to_list() == [0, 1]


def test_a_premium_that_makes_no_forecast_is_not_shown_or_compared(study):
    assert [cells(study, "models", ())[name][1] for name in ("ipca", "mine")] == ["rolling", ""]
    assert "differ in premium" not in str(study)


def test_a_model_that_standardises_has_the_importance_of_its_slopes(study):
    shares = dict(study.importance.filter(model="scores")["characteristic", "forecast"].rows())
    assert (shares["value"], shares["size"]) == pytest.approx((0.8, 0.2), abs=0.03)


def test_every_entry_has_a_decay_that_starts_from_its_scores(study):
    first = study.decay.filter(horizon=1).join(study.metrics, ["model", "k"])
    assert len(first) == len(study.metrics)
    np.testing.assert_allclose(first["correlation"], first["rank_correlation"], atol=1e-3)
    gross = study.portfolios.filter(model="ipca", portfolio="long_short")["gross"].mean()
    assert cells(study, "decay_table", [("ipca", 2)])["1"][2] == f"{100 * gross:.2f}"
    assert len(study.figure("decay", "mine").data[0].y) == 12


def test_the_learners_table_ends_with_the_portfolios_profit(study):
    (key,) = study.metrics.filter(model="both")["model", "k"].rows()
    shown = cells(study, "learners", [key])
    gross = study.portfolios.filter(model="both", portfolio="long_short")["gross"].mean()
    assert list(shown) == ["ipca", "value", "(other)", "Total"]
    assert shown["Total"][3] == f"{1200 * gross:.1f}"
    ends = [trace.y[-1] for trace in study.figure("learner_profits", "both").data]
    assert sum(ends) == pytest.approx(30 * gross, abs=1e-3)
    with pytest.raises(CavbError, match="not a blend"):
        study.figure("blend_scale", "ipca")


@pytest.mark.slow
def test_cavb_alpha_shares_out_its_default_portfolios_profit_and_says_what_it_tuned(run):
    study = run(models="cavb-alpha", model={"all": BRIEF}, seeds=2, test_months=30)
    monthly = study.learners.group_by("month").agg(pl.col("profit").sum()).sort("month")
    gross = study.portfolios.filter(model="cavb-alpha", portfolio="chosen")["gross"]
    np.testing.assert_allclose(monthly["profit"], gross, atol=1e-12)
    tuned = "scale, when to stop training, the buffered rule, the mean-variance rule"
    assert cells(study, "models", ())["cavb-alpha"][1:3] == ["shrunk, in a blend", tuned]
    # Its CAVB is not given the changes in characteristics, but its learners are.
    changes = study.importance.filter(pl.col("characteristic").str.starts_with("change in: "))
    assert changes["fitted"].sum() < 1e-6 < 0.01 < changes["forecast"].sum()
    choices = EXHIBITS["choices"].shown(study, ("cavb-alpha", 2)).rows
    assert [row[-1].text for _, row in choices] == ["3", "3"]
