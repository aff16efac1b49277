"""The reasons that `predict` gives, against closed forms and one stock changed at a time."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import BRIEF, aligned_frame, small_panel, small_simulation, windows
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.live.forecast import NextMonth
from cavb.live.reasons import PLAIN_WORDS, characteristic_groups, explanation
from cavb.models import default_model
from cavb.panel.history_names import HISTORY_FEATURES, with_history_names
from cavb.study.diagnostics import effects
from cavb.study.diagnostics.effects import Change, forecast_moves
from cavb.study.stages.combine import Combination

FRAME = small_simulation().panel
PANEL = small_panel()
PAST = PANEL.sections[-1].past
EACH = [Change([column]) for column in range(len(PAST.names))]
QUICK = {"val_months": 12, "jobs": 1, "quiet": True}


def one_at_a_time(predict, past, columns, stocks):
    moved = []
    for stock in stocks:
        changed = past.characteristics.copy()
        changed[stock, columns] = 0
        moved.append((predict(replace(past, characteristics=changed)) - predict(past))[stock])
    return np.array(moved)


def forecaster_of(name, **settings):
    fitted = default_model(name).changed(settings).fit(*windows(PANEL, 0, 48, 60), seed=0)
    return Combination((fitted,), "expanding", 0).forecaster()


@pytest.mark.parametrize("name", ["ols", "ipca"])
def test_a_linear_models_reasons_are_its_largest_terms(name):
    forecaster = forecaster_of(name)
    if name == "ols":
        slopes = forecaster.members[0].arrays["coefficients"][:-1]
    else:
        slopes = forecaster.model.members[0].arrays["gamma"][:-1] @ forecaster.forecast(PAST).premia
    terms = PAST.characteristics * slopes
    order = np.argsort(-np.abs(terms), axis=1)
    found, notes = explanation(forecaster, PAST, forecaster.predict(PAST), reasons=True)
    assert not notes
    for place in range(3):
        expected = terms[np.arange(len(terms)), order[:, place]]
        np.testing.assert_allclose(found[f"effect_{place + 1}"], expected, atol=1e-12)
        assert found[f"reason_{place + 1}"].to_list() == [PAST.names[j] for j in order[:, place]]


def test_the_mean_that_a_model_takes_off_is_no_part_of_a_reason(monkeypatch):
    monkeypatch.setattr(effects, "_BATCH_ROWS", 400)
    forecaster = forecaster_of("ridge-random", features=32)
    found = forecast_moves(forecaster, PAST, EACH)
    for column in (0, 4, 7):
        expected = one_at_a_time(forecaster.members[0].output, PAST, [column], range(8))
        np.testing.assert_allclose(found[column, :8], expected, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_following_each_path_through_the_trees_gives_what_lightgbm_does(seed):
    rng = np.random.default_rng(seed)
    # With a leaf share of a half, there is no split to make.
    settings = {"rounds": (15,), "leaves": 2 + 9 * seed, "leaf_share": 0.002 if seed else 0.5}
    model = default_model("gbm").changed(settings)
    fitted = model.fit(*windows(PANEL, 0, 48, 60, columns=np.arange(8) != seed), seed=seed)
    groups = np.array_split(rng.permutation(8)[:7], 4)
    changes = [
        Change(each.tolist(), rank) for each, rank in zip(groups, (0, 0, 0.5, -1), strict=True)
    ]
    expected = effects.moves(fitted.predict, PAST, changes, is_ours=True)
    assert expected.any() == bool(seed)
    np.testing.assert_allclose(
        effects._of_trees(fitted.predict, PAST, changes), expected, atol=1e-14
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Returns rise with the size of one characteristic, whose name looks like a formula."""
    rng = np.random.default_rng(0)
    ranks = rng.uniform(-1, 1, (40, 150, 4))
    frame = aligned_frame(ranks, 0.05 * np.abs(ranks[..., 2]) + rng.normal(0, 0.02, (40, 150)))
    folder = tmp_path_factory.mktemp("reasons")
    frame.rename({"c2": "=SUM(A1)"}).write_parquet(folder / "panel.parquet")
    reading = {"timing": "aligned", "check_returns": False, "end": "2003-03"}
    cavb.fit(folder / "panel.parquet", folder / "model", model="gbm", **QUICK | reading)
    return folder


def test_trees_name_a_planted_driver_which_stays_text_in_a_spreadsheet(planted):
    forecast = cavb.predict(planted / "model", planted / "panel.parquet", planted / "next.csv")
    best = forecast.stocks.top_k(50, by="forecast")
    assert set(best["reason_1"]) == {"=SUM(A1)"}
    assert (best["effect_1"] > 0.015).all()
    assert "=SUM(A1)" in repr(forecast)
    assert set(pl.read_csv(planted / "next.csv").top_k(50, by="forecast")["reason_1"]) == {
        "'=SUM(A1)"
    }


def test_no_reasons_leaves_them_out(planted):
    arguments = [planted / "model", planted / "panel.parquet", "--out", planted / "bare.csv"]
    done = CliRunner().invoke(app, ["predict", *map(str, arguments), "--no-reasons"])
    assert done.exit_code == 0
    assert "reason_1" not in [*pl.read_csv(planted / "bare.csv").columns, *done.output.split()]


def test_a_characteristic_and_its_change_are_one_reason_and_history_has_plain_words():
    groups = characteristic_groups(with_history_names(["size", "value"]))
    assert (groups["size"], groups["value"]) == ([0, 14], [1, 15])
    assert groups["own return last month"] == [2]
    assert tuple(PLAIN_WORDS) == HISTORY_FEATURES
    assert len(groups) == 2 + len(HISTORY_FEATURES)


class Own:
    def __init__(self, formula):
        self.formula, self.calls = formula, 0

    def predict(self, past):
        self.calls += 1
        return self.formula(past.characteristics.astype(float))


def scores(values):
    return (values - values.mean()) / values.std()


def against_neighbours(z):
    return z[:, 0] - np.roll(z[:, 0], 1) + 0.5 * z[:, 1]


@pytest.mark.parametrize(
    "formula",
    [
        lambda z: scores(z[:, 0]) + scores(z[:, 1] ** 2),
        lambda z: scores(3 * z[:, 0] + z[:, 1]),
        lambda z: np.argsort(np.argsort(z[:, 0] + z[:, 1] ** 2)) / len(z),
        against_neighbours,
    ],
)
def test_a_model_that_compares_stocks_is_asked_about_few_at_a_time(formula):
    own = Own(formula)
    found, spread = forecast_moves(own, PAST, EACH), own.predict(PAST).std()
    for column in (0, 1, 2):
        expected = one_at_a_time(own.predict, PAST, [column], range(len(PAST.ids)))
        np.testing.assert_allclose(found[column], expected, atol=0.02 * spread)


def test_a_model_that_reads_each_row_alone_needs_two_calls_for_each_characteristic():
    own = Own(lambda z: z[:, 0] * z[:, 1])
    found, _ = explanation(own, PAST, own.predict(PAST), reasons=True)
    assert own.calls == 3 + 2 * len(EACH)
    product = PAST.characteristics[:, :2].astype(float).prod(axis=1)
    np.testing.assert_allclose(found["effect_2"].fill_null(0), product, atol=1e-4)
    assert found["reason_3"].is_null().all()


@pytest.mark.parametrize(
    "formula", [against_neighbours, lambda z: z[:, 0] + np.random.default_rng().random(len(z))]
)
def test_reasons_that_cannot_be_found_are_blank_and_a_note_says_so(formula, monkeypatch):
    monkeypatch.setattr(effects, "MOST_CALLS", 50)
    own = Own(formula)
    found, (note,) = explanation(own, PAST, own.predict(PAST), reasons=True)
    assert found.null_count().row(0) == (len(PAST.ids),) * 6
    assert note.startswith("There are no reasons")


class OwnForecast:
    """Its loadings follow one characteristic, and its forecasts another."""

    def loadings(self, past):
        return np.column_stack([np.ones(len(past.ids)), past.characteristics[:, 0]])

    def predict(self, past):
        return 0.01 * past.characteristics[:, 3]


def test_a_factor_model_with_its_own_forecasts_is_explained_by_them_and_has_no_premia():
    model = cavb.fit(FRAME, model=("mine", OwnForecast()), end="2021-04", **QUICK)
    forecast = model.predict(FRAME, end="2021-04")
    stocks = forecast.stocks.drop_nulls("reason_1")
    assert set(stocks["reason_1"]) == {PAST.names[3]}
    np.testing.assert_allclose(stocks["effect_1"], stocks["forecast"], atol=1e-9)
    assert forecast.covariance["premium"].is_null().all()


@pytest.mark.slow
def test_a_blends_reasons_hold_each_learners_standardisation_and_its_parts_add_up():
    model = cavb.fit(FRAME, end="2021-04", factors=2, options=BRIEF, refit=False, **QUICK)
    month = NextMonth.of(model, FRAME, replace(model.record.data, end="2021-04"), {}, ())
    past, (blend,) = month.past, month.forecaster.own
    made, groups = blend.forecast(past), characteristic_groups(past.names)
    # Among ten copies of each stock, one stock hardly moves what the model takes from the month.
    crowd = past.subset(np.tile(np.arange(len(past.ids)), 10))
    for columns in (groups["size"], groups["beta"]):
        expected = one_at_a_time(month.forecaster.predict, crowd, columns, range(4))
        found = forecast_moves(month.forecaster, past, [Change(columns)])[0, :4]
        np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max())
    stocks = model.predict(FRAME, end="2021-04").stocks
    parts = stocks.select("^from_.*$")
    assert parts.width == len(blend.signals)
    np.testing.assert_allclose(stocks["forecast"] - parts.sum_horizontal(), made.level, atol=1e-12)
