"""cavb-alpha and the history features, through the API."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from support import BRIEF, WINDOW, aligned_frame, cavb_command, small_simulation

import cavb
from cavb.errors import DataError, SettingsError
from cavb.panel.history_names import with_history_names
from cavb.study.schedule import Split

FRAME = small_simulation().panel
ONE_WINDOW = WINDOW | {"test_months": 20, "factors": 2, "quiet": True, "jobs": 1}


@cache
def estimator(**settings):
    options = {"n_factors": 2, "end": "2021-04", "val_months": 12}
    return cavb.CAVBAlpha(**BRIEF | options | settings).fit(FRAME)


def later(**settings):
    return estimator(**settings).predict(FRAME).filter(~pl.col("in_sample"))["forecast"].to_numpy()


@pytest.mark.slow
def test_a_saved_model_repeats_the_study_in_a_new_process_from_the_latest_rows(tmp_path):
    study = cavb.run(FRAME, models="cavb-alpha", model={"all": BRIEF}, cost_bps=5, **ONE_WINDOW)
    options = {"factors": 2, "end": "2021-04", "val_months": 12, "cost_bps": 5, "quiet": True}
    model = cavb.fit(FRAME, tmp_path / "model", options=BRIEF, jobs=1, **options)
    assert "cavb-alpha" in str(model) and "rows from 2021-01 on" in str(model)
    recent = FRAME.filter(pl.col("date") >= date(2021, 1, 1))
    recent.write_parquet(tmp_path / "panel.parquet")

    first = model.predict(recent, end="2021-04").stocks.filter(pl.col("weight") != 0)
    held = study.weights.filter(month=date(2021, 5, 31), portfolio="chosen")
    assert len(held) > 30
    assert_frame_equal(
        first["id", "weight"], held["id", "weight"], check_dtypes=False, abs_tol=1e-7
    )

    command = "predict", "model", "panel.parquet", "--end", "2022-10", "--out", "next.parquet"
    assert cavb_command(*command, cwd=tmp_path).returncode == 0
    expected = study.forecasts.filter(month=date(2022, 11, 30))["id", "month", "forecast"]
    found = pl.read_parquet(tmp_path / "next.parquet")[expected.columns]
    assert_frame_equal(found, expected, check_dtypes=False, abs_tol=1e-8)
    np.testing.assert_allclose(
        later()[: len(study.forecasts)], study.forecasts["forecast"], atol=1e-6
    )

    with pytest.raises(DataError, match="Give the rows from 2021-01 on"):
        model.predict(FRAME.filter(pl.col("date") >= date(2021, 8, 1)))


@pytest.mark.parametrize(
    "change",
    [{"history": False}, {"update": False}, {"weights": "learned"}, {"learners": ("premium",)}],
)
@pytest.mark.slow
def test_each_setting_changes_the_forecasts(change):
    quick = {"learners": ("premium", "sdf-random"), "refit": False}
    assert not np.allclose(later(**quick), later(**quick | change), atol=1e-5)


@pytest.mark.slow
def test_spare_cores_change_no_forecast():
    one, three = (
        cavb.run(FRAME, models="cavb-alpha", model={"all": BRIEF}, **ONE_WINDOW | {"jobs": jobs})
        for jobs in (1, 3)
    )
    assert_frame_equal(one.forecasts, three.forecasts, check_exact=True)


@pytest.mark.parametrize("learners", [(), ("gbm", "gbm"), ("forest",)])
def test_unknown_learners_are_refused(learners):
    with pytest.raises(SettingsError, match="ridge-random-residual"):
        estimator(learners=learners)


@pytest.mark.slow
def test_an_estimator_needs_only_the_latest_rows_for_later_months():
    def since(*day):
        return estimator().predict(FRAME.filter(pl.col("date") >= date(*day)))

    np.testing.assert_allclose(since(2021, 1, 1)["forecast"], later(), atol=1e-9)
    with pytest.raises(DataError, match="from 2021-01 on"):
        since(2021, 6, 1)


def test_any_forecaster_can_find_a_reversal_with_the_history():
    rng = np.random.default_rng(0)
    shocks = rng.normal(0, 0.1, (73, 120))
    frame = aligned_frame(rng.normal(size=(72, 120, 2)), shocks[1:] - 0.3 * shocks[:-1])
    models = ["ols", "plain", ("mine", LinearRegression())]
    tables = {"plain": {"base": "ols", "history": False}, "all": {"history": True, "rules": False}}
    study = cavb.run(frame, models=models, model=tables, timing="aligned", **ONE_WINDOW)
    ols, plain, mine = study.metrics["predictive_r2_demeaned"]
    assert ols > 0.05 > 0.002 > plain and mine == pytest.approx(ols, abs=1e-4)
    assert study.importance.filter(model="ols")["characteristic"][0] == "history: residual 1"
    assert "Only ols, mine had the history features" in str(study)


def test_the_history_is_not_among_the_managed_portfolios():
    study = cavb.run(FRAME, models="ipca", history=True, **ONE_WINDOW)
    assert not study.pricing_errors["characteristic"].str.contains(":").any()
    assert study.importance["characteristic"].str.contains("history: ").any()


def test_a_history_is_not_lost_in_silence_when_ids_change():
    recent = FRAME.filter(pl.col("date") >= date(2021, 1, 1))
    renamed = recent.with_columns(pl.col("id") + 100_000)
    options = {"model": "ols", "end": "2021-04", "val_months": 12, "quiet": True, "jobs": 1}
    long, plain = (cavb.fit(FRAME, options={"history": on}, **options) for on in (True, False))
    for refusing in (long, cavb.IPCA(n_factors=2, history=True, end="2021-04").fit(FRAME)):
        with pytest.raises(DataError, match="are not those of the fit"):
            refusing.predict(renamed)
    for frame in (recent, renamed):
        noted = "Most ids are not" in str(plain.predict(frame, end="2021-04", reasons=False))
        assert noted == (frame is renamed)


def test_a_column_may_be_named_like_a_change_but_not_like_a_history_feature():
    names = with_history_names(["size", "change in: size", "change in: sales"])
    split = Split(range(0), range(0), range(0), dict.fromkeys(["size", "change in: sales"], "few"))
    assert split.columns(names)[[0, 1, 2, -3, -2, -1]].tolist() == [False, True, False] * 2
    with pytest.raises(DataError, match="one of cavb's history features"):
        cavb.run(FRAME.rename({"size": "history: residual 1"}), models="ols", **ONE_WINDOW)
