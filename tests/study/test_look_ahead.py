"""Every model, from the raw file: nothing that happens later changes anything earlier."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import BRIEF, WINDOW, small_simulation

import cavb
from cavb.models import GROUPS

RACED = [*GROUPS["all"], *GROUPS["rivals"], "observed", "cavb-alpha"]
SIDES = {f"{name}_column": name for name in ("sector", "spread", "volume", "benchmark")}

# The second window's first test month, the month before it, and one inside its block.
BEFORE, FIRST, INSIDE = date(2021, 12, 31), date(2022, 1, 31), date(2022, 4, 30)


def raw():
    # `flag` is binary until the last year, and `late` is empty until then.
    recent = pl.col("date") >= FIRST
    return (
        small_simulation()
        .panel.drop("quality", "investment")
        .with_columns(
            rf=pl.col("date").dt.month() / 10_000,
            flag=pl.when(recent).then("beta").otherwise(pl.col("value").sign()),
            late=pl.when(recent).then(pl.col("size").sin()),
            sector=pl.format("s{}", pl.col("id") % 5),
            spread=pl.col("beta").cos().exp() / 200,
            volume=1e6 * pl.col("value").sin().exp(),
            benchmark=(3 * pl.col("size").sin()).exp(),
        )
    )


class SideReader:
    """Forecasts from every side column, in the month to come and in those of its fit."""

    def fit(self, train):
        self.usual = np.mean([self.score(month.past).mean() for month in train])

    def predict(self, past):
        return (self.score(past) - self.usual) / 1000

    def score(self, past):
        _, sector, sizes = np.unique(past.sectors, return_inverse=True, return_counts=True)
        columns = past.spreads, np.log(past.volumes), past.benchmark, past.coverage
        return np.nansum(columns, axis=0) + sizes[sector] / 100


def study(frame, path, jobs=1):
    frame.write_csv(path)
    model = {"all": BRIEF, "ipca": {"rules": True}, "cavb-plus": {"seeds": 2}}
    model["ridge"] = {"rules": True}
    market = frame.sort("date", "id").group_by("date").agg(market=pl.col("ret").median())
    options = {"factors": 2, "model": model, "factor_file": market, "quiet": True, "jobs": jobs}
    options |= SIDES | {"exclude": "spread,volume"}
    blend = {"members": ["gbm", "ipca", "sides", "-late"], "weights": "learned", "rules": False}
    options["blend"] = {"mix": blend}
    return cavb.run(path, models=[*RACED, ("sides", SideReader())], **options, **WINDOW)


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    result = study(raw(), tmp_path_factory.mktemp("raw") / "panel.csv", jobs=2)
    assert result.metrics["model"].to_list() == [*RACED, "sides", "mix", "mix-equal"]
    assert result.metrics["predictive_r2"].is_finite().all() and result.failed.is_empty()
    assert not result.manifest["failed_diagnostics"]
    return result


def assert_same(first, second, table, rows, *without):
    first, second = (getattr(each, table).filter(rows).drop(without) for each in (first, second))
    assert first["model"].n_unique() == len(RACED) + 3
    assert_frame_equal(first, second, check_exact=True)


def assert_same_until(first, second, month):
    for table in ("forecasts", "weights", "portfolios"):
        assert_same(first, second, table, pl.col("month") <= month)
    factors = (each.factor_portfolios.filter(pl.col("month") <= month) for each in (first, second))
    assert_frame_equal(*factors, check_exact=True)


def assert_same_positions(first, second, month):
    assert_same(first, second, "forecasts", pl.col("month") == month, "realized", "fitted")
    assert_same(first, second, "weights", pl.col("month") == month)
    changed = (
        each.forecasts.filter(month=month)["fitted"].drop_nulls().to_numpy()
        for each in (first, second)
    )
    assert np.not_equal(*changed).mean() > 0.99


def test_scrambling_everything_after_a_month(untouched, tmp_path):
    later = raw().filter(pl.col("date") > BEFORE)
    values = [name for name in later.columns if name not in ("date", "id")]
    later = later.with_columns(pl.col(name).shuffle(seed) for seed, name in enumerate(values))
    sectors = pl.col("sector").replace("s0", "a new sector")
    later = later.with_columns(pl.col(pl.Float32, pl.Float64) * 0.9, sectors)
    # Stocks vanish, and more enter than any earlier month had, with ids that sort first.
    entrants = later.with_columns(pl.col("id") - 10_000)
    frame = pl.concat(
        [raw().filter(pl.col("date") <= BEFORE), later.filter(pl.col("id") % 7 > 0), entrants]
    )
    scrambled = study(frame, tmp_path / "panel.csv")
    assert_same_until(untouched, scrambled, BEFORE)
    assert_same_positions(untouched, scrambled, FIRST)


@pytest.mark.slow
def test_cutting_off_everything_after_a_month(untouched, tmp_path):
    cut = study(raw().filter(pl.col("date") <= date(2022, 5, 31)), tmp_path / "panel.csv")
    assert cut.forecasts["month"].max() == date(2022, 5, 31)
    assert_same_until(untouched, cut, date(2022, 5, 31))


@pytest.mark.slow
def test_scrambling_one_months_returns(untouched, tmp_path):
    shuffled = pl.col("ret").shuffle(1).over("date") + 0.01
    frame = raw().with_columns(ret=pl.when(date=INSIDE).then(shuffled).otherwise("ret"))
    scrambled = study(frame, tmp_path / "panel.csv")
    assert_same_until(untouched, scrambled, date(2022, 3, 31))
    assert_same_positions(untouched, scrambled, INSIDE)


@pytest.mark.slow
def test_row_order_and_the_number_of_jobs_change_nothing(untouched, tmp_path):
    shuffled = study(raw().sample(fraction=1, shuffle=True, seed=0), tmp_path / "panel.csv")
    assert_same_until(untouched, shuffled, date.max)
    assert_frame_equal(untouched.metrics, shuffled.metrics, check_exact=True)


def test_columns_are_judged_on_the_training_months(untouched):
    dropped = {
        each["characteristic"]: each["reason"] for each in untouched.manifest["data"]["dropped"]
    }
    assert dropped == {"flag": "binary", "late": "empty"}
