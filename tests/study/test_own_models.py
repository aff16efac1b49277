"""Models from outside the package: what they are given, and that they are treated as ours are."""

import gc
import threading
import types
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor
from support import WINDOW, aligned_frame, small_panel, small_simulation

import cavb
from cavb.errors import SettingsError
from cavb.models.factor.ipca import IPCA
from cavb.models.users import wrap
from cavb.panel import CrossSection, Past
from cavb.settings.study import StudySettings
from cavb.study.schedule import rolling_splits


def run(*models, frame=None, out=None, **settings):
    frame = small_simulation().panel if frame is None else frame
    defaults = {"factors": 2, "quiet": True, "jobs": 1, "rules": False}
    return cavb.run(frame, out, models=list(models), **WINDOW | defaults | settings)


def forecasts(study, model):
    return study.forecasts.filter(model=model)["forecast"].to_numpy()


class Value:
    def __init__(self, slope=0.01):
        self.slope = slope

    def predict(self, past):
        return self.slope * past["value"]


class OutsideIPCA:
    def fit(self, train, validation):
        self.gamma = IPCA(k=2).fit(train, validation, 0).arrays["gamma"]

    def loadings(self, past):
        return past.characteristics @ self.gamma[:-1] + self.gamma[-1]


def test_a_regressor_is_fitted_on_the_training_and_validation_months():
    panel, model = small_panel(), LinearRegression()
    found = forecasts(run(("ols2", model)), "ols2")
    seen, tested = panel.rows(0, 52), panel.rows(52, 60)
    known = ~np.isnan(panel.returns[seen])
    x, y = panel.characteristics[seen][known], panel.returns[seen][known]
    expected = LinearRegression().fit(x.astype(float), y).predict(panel.characteristics[tested])
    np.testing.assert_allclose(found[: len(expected)], expected, atol=1e-7)
    assert not hasattr(model, "coef_")
    assert not np.allclose(found, forecasts(run(("ols2", model), refit=False), "ols2"))


@pytest.mark.slow
def test_a_factor_model_from_outside_scores_as_the_same_model_inside():
    metrics = run("ipca", ("mine", OutsideIPCA()), rules=True).metrics
    assert metrics["k"].to_list() == [2, 0]
    ours, theirs = metrics.drop("model", "k").to_numpy()
    np.testing.assert_allclose(theirs, ours, atol=1e-5)


@pytest.mark.slow
def test_a_table_of_forecasts_gets_the_rules_that_the_same_forecaster_gets():
    panel = small_panel()
    table = pl.concat(
        pl.DataFrame({"id": m.ids, "forecast": Value().predict(m.past)}).with_columns(
            forecast_month=m.past.date
        )
        for m in panel.sections
    )
    study = run(("value", Value()), forecasts={"table": table}, rules=True)
    model, entered = study.metrics.drop("model").to_numpy()
    assert study.metrics["sharpe_chosen"].is_finite().all()
    np.testing.assert_allclose(entered, model, atol=1e-5)
    late = table.filter(pl.col("forecast_month") >= panel.sections[52].past.date)
    untuned = run("ipca", forecasts={"table": late}, rules=True)
    assert untuned.metrics["sharpe_mean_variance"].is_finite().all()
    assert untuned.tuning.filter(model="table")["window"].n_unique() == 1
    assert run("ipca", forecasts={"table": late}).metrics["sharpe_chosen"].is_null().all()


def test_settings_can_be_set_and_tuned():
    piped = make_pipeline(StandardScaler(), Ridge())
    grids = {"value": {"slope": [-5, 0.001, 5]}, "piped": {"ridge__alpha": [1, 1e5]}}
    study = run(("value", Value()), ("piped", piped), tune=grids)
    assert set(study.tuning.filter(model="value", chosen=True)["settings"]) == {'{"slope": 0.001}'}
    assert study.tuning.filter(model="piped")["score"].n_unique() == 6
    doubled = run(("value", Value()), model={"value": {"slope": 0.002}})
    np.testing.assert_allclose(forecasts(doubled, "value"), 2 * forecasts(study, "value"))


def test_seeds_make_a_random_model_repeatable_and_an_ensemble():
    tree = "tree", ExtraTreeRegressor(max_depth=3)
    first, again, second = (forecasts(run(tree, seed=seed), "tree") for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, second)
    both = run(tree, seeds=2)
    np.testing.assert_allclose(forecasts(both, "tree"), (first + second) / 2, atol=1e-7)
    assert both.seeds["seed"].to_list() == [0, 1]


def test_an_estimator_that_was_fitted_before_forgets_it():
    panel = small_panel()
    fresh, used = (GradientBoostingRegressor(n_estimators=3, warm_start=True) for _ in range(2))
    used.fit(panel.characteristics, np.nan_to_num(panel.returns))
    study = run(("fresh", fresh), ("used", used))
    np.testing.assert_array_equal(forecasts(study, "used"), forecasts(study, "fresh"))


def test_a_step_that_is_tuned_is_not_shared_between_windows(tmp_path):
    steps = {"ridge": [Ridge(), Lasso(1.0)], "standardscaler__copy": np.array([True])}
    piped = "piped", make_pipeline(StandardScaler(), Ridge())
    tuned, plain = run(piped, tune={"piped": steps}, out=tmp_path), run(piped)
    assert tuned.tuning["settings"].str.contains("Lasso").any()
    alone = run(piped, tune={"piped": {"ridge": [Ridge()]}})
    np.testing.assert_array_equal(forecasts(alone, "piped"), forecasts(plain, "piped"))


def test_a_setting_reaches_what_init_builds_from_it():
    class Wrapped:
        def __init__(self, slope):
            self.slope, self._inner, self.shift = slope, Value(slope), 0.0

        @property
        def unready(self):
            raise AttributeError

        def predict(self, past):
            return self._inner.predict(past) + self.shift

    model = Wrapped(1.0)
    model.shift = 0.5
    study = run(("value", Value(0.002)), ("mine", model), model={"mine": {"slope": 0.002}})
    np.testing.assert_allclose(forecasts(study, "mine"), forecasts(study, "value") + 0.5, atol=1e-6)


@pytest.mark.parametrize(
    "labelled",
    [
        lambda ids, values: pd.Series(values, ids).sort_values(),
        lambda ids, values: pd.DataFrame(values, ids.astype(int)).iloc[::-1],
        lambda ids, values: pd.Series(values).sort_values(),
        lambda ids, values: dict(zip(ids[::-1], values[::-1], strict=True)),
    ],
)
def test_forecasts_that_are_labelled_go_to_their_own_stocks(labelled):
    class Labelled(Value):
        def predict(self, past):
            return labelled(past.ids, super().predict(past))

    study = run(("value", Value()), ("mine", Labelled()))
    np.testing.assert_array_equal(forecasts(study, "mine"), forecasts(study, "value"))


@dataclass
class MarketAndSize:
    unit: float = 1.0

    def loadings(self, past):
        return np.column_stack([np.ones(len(past.ids)), self.unit * past["size"].astype(float)])


@pytest.mark.slow
def test_the_units_of_loadings_change_no_score():
    models = ("plain", MarketAndSize()), ("huge", MarketAndSize(3e9))
    plain, huge = run(*models, rules=True).metrics.drop("model").to_numpy()
    np.testing.assert_allclose(huge, plain, atol=1e-5)


def test_a_factor_models_own_forecasts_are_used():
    class Both(MarketAndSize, Value):
        slope = 0.01

    study = run(("value", Value()), ("factors", MarketAndSize()), ("both", Both()))
    np.testing.assert_array_equal(forecasts(study, "both"), forecasts(study, "value"))
    assert study.metrics["total_r2"][1] == study.metrics["total_r2"][2]


def test_half_of_a_month_keeps_the_loadings_that_it_has_in_the_whole():
    class ByPlace:
        def loadings(self, past):
            return np.arange(1, len(past.ids) + 1) / 100

    split = rolling_splits(small_panel(), StudySettings(**WINDOW))[0].windows(small_panel())
    fitted, month = wrap("mine", ByPlace()).fit(*split[:2], 0), next(iter(split[2]))
    whole = fitted.loadings(month.past)
    for stocks, half in month.halves():
        np.testing.assert_array_equal(fitted.loadings(half.past), whole[stocks])


def reachable(root):
    """Every object that attributes, items and references lead to, short of code."""
    found, waiting = {}, [root]
    code = type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, str, np.dtype
    while waiting:
        if id(each := waiting.pop()) in found or isinstance(each, code):
            continue
        found[id(each)] = each
        waiting += gc.get_referents(each)
        if isinstance(each, np.ndarray):
            waiting.append(each.base)
        elif type(each).__module__.startswith("cavb") and len(found) < 200:
            # Properties too, for the first few: some make new objects without end.
            waiting += [getattr(each, name, None) for name in dir(each) if name[:2] != "__"]
    return found.values()


def latest_within_reach(root):
    """In `dated_frame`, a return, a cap or a volume tells its month, as does an id or a sector."""
    latest = -1
    for each in reachable(root):
        if isinstance(each, np.ndarray) and each.dtype == np.float32:
            marks = each[(each > 1000) & (each < 2000)] - 1000
            latest = max(latest, marks.max(initial=-1))
        elif isinstance(each, np.ndarray) and each.dtype.kind == "U":
            latest = max([latest, *(int(i) - 1000 for i in each.ravel() if int(i or 0) >= 1000)])
        elif isinstance(each, Past | CrossSection):
            latest = max(
                latest, getattr(each, "past", each).month - 24_000 - isinstance(each, Past)
            )
    return latest


def dated_frame():
    """Month t has a stock with the id 1000 + t - 1, and a return of 1000 + t, in its last row."""
    rng = np.random.default_rng(0)
    returns = rng.normal(0, 0.1, (30, 40))
    returns[:, -1] = 1000 + np.arange(30)
    month = pl.col("date").rank("dense").cast(int) - 1
    return aligned_frame(rng.normal(size=(30, 40, 2)), returns).with_columns(
        id=pl.when(id=39).then(999 + month).otherwise("id"),
        mktcap=999.0 + month,
        sector=pl.when(id=39).then(999 + month).otherwise(pl.col("id") % 3),
        volume=999.0 + month,
    )


def test_no_later_month_can_be_reached_from_anything_that_a_model_is_given():
    notes = []

    def look(argument, allowed):
        notes.append((latest_within_reach(argument), allowed))

    class Snoop:
        def fit(self, train):
            look(train, train.months[-1])

        def predict(self, past):
            look(past, past.month - 24_001)
            return past["c0"] / 100

    class FactorSnoop:
        def fit(self, train, validation):
            look(train, train.months[-1])
            look(validation, validation.months[-1])

        def loadings(self, past):
            if past.month % 9 == 0:
                look(past, past.month - 24_001)
            return past.characteristics

        def factors(self, month):
            if month.past.month % 9 == 0:
                look(month, month.past.month - 24_000)
            return np.zeros(2)

    window = {"train_months": 20, "val_months": 4, "test_months": 3}
    reading = {"timing": "aligned", "check_returns": False, "trust": "mktcap,volume"}
    reading |= {"sector_column": "sector", "volume_column": "volume"}
    study = run(("a", Snoop()), ("b", FactorSnoop()), frame=dated_frame(), **window, **reading)
    assert study.failed.is_empty() and not study.manifest["failed_diagnostics"]
    reading["history"] = True
    assert run(("a", Snoop()), frame=dated_frame(), **window, **reading).failed.is_empty()
    assert len(notes) > 20 and all(latest == allowed for latest, allowed in notes)


def test_the_search_for_later_months_would_find_a_plain_slice():
    returns = 1000 + np.arange(30, dtype=np.float32)
    assert latest_within_reach(types.SimpleNamespace(early=returns[:5])) == 29


def test_what_a_model_notes_on_one_pass_is_gone_on_the_next():
    class Remembering:
        latest = 0

        def predict(self, past):
            self.latest = max(self.latest, past.month)
            return np.full(len(past.ids), self.latest - past.month) + past["value"] / 100

    study = run(("notes", Remembering()), rules=True, jobs=2)
    assert np.abs(forecasts(study, "notes")).max() <= 0.01


class Broken:
    def predict(self, past):
        return {}["a column"]


class Writes:
    def predict(self, past):
        past.characteristics[:] = 0


@dataclass(frozen=True)
class Gives:
    value: float

    def predict(self, past):
        return np.full(len(past.ids) - (self.value == 0), self.value)


@pytest.mark.parametrize(
    ("model", "told"),
    [
        (Broken(), r'(?s)Traceback.*test_own_models.py.*return \{\}\["a column"\].*KeyError'),
        (Writes(), "read-only"),
        (Gives(0), r"gave the shape \(\d+,\), where \d+ rows were due"),
        (Gives(np.inf), "not finite"),
    ],
)
def test_a_failure_is_that_models_alone_and_is_explained(model, told):
    study = run("ipca", ("mine", model))
    assert study.metrics["predictive_r2"].is_null().to_list() == [False, True]
    assert study.failed["failure"].str.contains(told).all()


def test_a_failed_diagnostic_keeps_the_scores(tmp_path):
    class Fussy(Value):
        def predict(self, past):
            assert (past.characteristics[:, -1] == 0).mean() < 0.3, "many medians"
            return super().predict(past)

    study = run(("value", Value()), ("fussy", Fussy()), out=tmp_path)
    assert_frame_equal(*study.metrics.drop("model").iter_slices(1))
    assert study.failed.is_empty() and set(study.importance["model"]) == {"value"}
    assert study.importance.row(0, named=True)["characteristic"] == "value"
    (failure,) = cavb.load(tmp_path).manifest["failed_diagnostics"]
    assert failure["model"] == "fussy" and "many medians" in failure["failure"]
    assert not list((tmp_path / "fits").iterdir())


@pytest.mark.parametrize(
    ("models", "told"),
    [
        ([Value()], "has no name"),
        ([("a", Value)], "as a class"),
        ([("a", object())], "neither"),
        ([("a", LogisticRegression())], "classifier"),
        (["ipca", ("IPCA", Value())], "Two models"),
        ([("=a b", Value())], "cannot name"),
        ([("a", Value(threading.Lock()))], "cannot be copied"),
    ],
)
def test_what_cannot_be_raced_is_refused(models, told):
    with pytest.raises(SettingsError, match=told):
        run(*models)


@pytest.mark.parametrize("model", [Ridge(), Value(), OutsideIPCA()])
@pytest.mark.slow
def test_next_months_forecast_is_the_studys_but_the_model_cannot_be_saved(model, tmp_path):
    frame = small_simulation().panel
    study = run(("mine", model), test_months=20, refit=True)
    last = study.forecasts["month"].max()
    end = f"{small_panel().sections[51].past.date:%Y-%m}"
    fitted = cavb.fit(frame, model=("mine", model), end=end, val_months=12, quiet=True)
    stocks = fitted.predict(frame.filter(pl.col("date") < last)).stocks
    expected = study.forecasts.filter(month=last)["forecast"]
    np.testing.assert_allclose(stocks["forecast"], expected, atol=1e-7)
    with pytest.raises(SettingsError, match="cannot be saved"):
        fitted.save(tmp_path)
    assert not list(tmp_path.iterdir())
