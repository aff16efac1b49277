"""Blends of models, tables of forecasts and characteristics, in a study."""

from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import aligned_frame
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.data.companions import factors
from cavb.errors import FitError, SettingsError
from cavb.study import outside_rules
from cavb.study.blends.forecaster import tamed

MONTHS, STOCKS = 72, 150
OPTIONS = {"train_months": 24, "val_months": 12, "test_months": 18, "timing": "aligned"}
OPTIONS |= {"check_returns": False, "rules": False, "factors": 1, "jobs": 1, "quiet": True}
VALIDATED, TESTED = date(2002, 1, 31), date(2003, 1, 31)


@cache
def planted(seed=0, premium=0.015):
    """A high c0 and a low c1 earn more, and so does a signal that is not in the panel."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1, 1, (MONTHS, STOCKS, 4))
    edge = premium * (values[..., 0] - values[..., 1] + values[..., 3])
    returns = 0.01 + edge + rng.normal(0, 0.1, edge.shape) + rng.normal(0, 0.03, (MONTHS, 1))
    frame = aligned_frame(values, returns)
    return frame.drop("c3"), frame.select("id", month="date", forecast=pl.col("c3") / 100)


PANEL, MINE = planted()


def run(blend, frame=PANEL, mine=MINE, out=None, **options):
    named = {"models": list(blend), "blend": blend, "forecasts": {"mine": mine}}
    return cavb.run(frame, out, **OPTIONS | named | options)


def forecasts(study, model, k=None):
    """As months by stocks."""
    rows = study.forecasts.filter(model=model, **({} if k is None else {"k": k}))
    return rows.sort("month", "id")["forecast"].to_numpy().astype(float).reshape(-1, STOCKS)


def column(name, frame=PANEL):
    return frame[name].to_numpy().reshape(MONTHS, STOCKS)


def z(values):
    return (values - np.nanmean(values, -1, keepdims=True)) / np.nanstd(values, -1, keepdims=True)


def ranks(name):
    return z(column(name).argsort().argsort())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("blends") / "study"


@pytest.fixture(scope="module")
def study(folder):
    members = ["ols", "ipca", "mine", "-c1"]
    blend = {
        "plain": {"members": members, "rules": True},
        "fixed": {"members": members, "weights": [4, 0, 3, 1]},
        "learned": {"members": ["c0", "c2", "c1"], "weights": "learned"},
    }
    options = {name: value for name, value in OPTIONS.items() if name != "rules"}
    (config := folder.with_name("study.toml")).write_text("rules = false")
    return cavb.run(
        PANEL, folder, config=config, models="ols", blend=blend, forecasts={"mine": MINE}, **options
    )


@pytest.mark.parametrize(("name", "weights"), [("plain", [1, 1, 1, 1]), ("fixed", [4, 0, 3, 1])])
def test_a_blend_is_the_weighted_mean_of_its_standardised_members(study, name, weights):
    members = [*(z(forecasts(study, each)) for each in ("ols", "ipca", "mine")), -ranks("c1")[36:]]
    expected = z(np.tensordot(weights, members, 1))
    np.testing.assert_allclose(z(forecasts(study, name)), expected, atol=1e-4)


def test_its_level_is_the_markets_mean_in_earlier_months(study):
    expected = np.cumsum(column("ret").mean(axis=1))[35:-1] / np.arange(36, MONTHS)
    np.testing.assert_allclose(forecasts(study, "plain").mean(axis=1), expected, atol=1e-7)


def test_its_forecasts_are_in_honest_units(study):
    returns = column("ret")[36:]
    made = forecasts(study, "plain")
    made -= made.mean(axis=1, keepdims=True)
    assert (made * returns).sum() / (made**2).sum() == pytest.approx(1, abs=0.25)
    idle = forecasts(run({"mix": "c2"}), "mix").std(axis=1)
    assert idle.mean() < made.std(axis=1).mean() / 3


def test_learned_weights_favour_the_good_member_and_beat_equal_ones(study):
    signals = np.stack([ranks(name)[-1] for name in ("c0", "c2", "c1")], axis=1)
    good, useless, wrong = np.linalg.lstsq(signals, z(forecasts(study, "learned")[-1]))[0]
    assert good > 2 * useless > 2 * wrong >= -1e-4
    assert "The weights of learned beat equal ones" in str(study)
    twin = forecasts(study, "fixed-equal")
    np.testing.assert_array_equal(twin, forecasts(study, "plain"))
    assert "plain-equal" not in study.metrics["model"]


def test_the_monthly_weights_and_scale_are_stored(study):
    rows = study.learners.drop_nulls("weight")
    fixed = rows.filter(model="fixed")
    assert fixed["learner"].to_list() == ["ols", "ipca", "mine", "-c1"] * 36
    np.testing.assert_allclose(fixed["weight"], [0.5, 0, 0.375, 0.125] * 36)
    np.testing.assert_allclose(fixed["scale"][::4], forecasts(study, "fixed").std(axis=1), 1e-4)
    weights = rows.filter(model="learned")["weight"].to_numpy().reshape(36, 3)
    expected = z(sum(weights[:, [j]] * ranks(c)[36:] for j, c in enumerate(("c0", "c2", "c1"))))
    np.testing.assert_allclose(z(forecasts(study, "learned")), expected, atol=1e-4)


def test_a_blend_is_an_entry_like_any_other(study, folder):
    assert study.metrics["model", "k"].rows() == [
        *[("ols", 0), ("ipca", 1), ("mine", 0), ("plain", 1)],
        *[("fixed", 1), ("fixed-equal", 1), ("learned", 0), ("learned-equal", 0)],
    ]
    ruled = study.metrics.drop_nulls("sharpe_chosen")["model"]
    assert ruled.to_list() == ["plain"] and len(study.deciles.filter(model="plain")) == 360
    assert study.tuning.filter(model="plain", part="portfolio")["window"].n_unique() == 2
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "A blend of ols, ipca, mine, -c1, with weights of 50%, 0%, 38%, 12%" in page


def test_a_new_blend_refits_nothing_and_leaves_the_models_as_they_were(tmp_path):
    before = run({}, out=tmp_path / "study", models="ols,ipca")
    after = run({"mix": "ols+ipca+c0"}, out=tmp_path / "study")
    assert not before.fits["reused"].any() and after.fits["reused"].all()
    assert_frame_equal(after.metrics.filter(pl.col("model") != "mix"), before.metrics)


@pytest.mark.slow
def test_later_months_change_nothing_earlier():
    blend = {"mix": {"members": ["ols", "ipca", "mine", "-c1"], "weights": "learned"}}
    whole = forecasts(run(blend), "mix")
    for first, month in ((0, TESTED), (20, date(2004, 9, 30))):
        scrambled = PANEL.with_columns(
            pl.when(pl.col("date") >= month).then(pl.col("ret").reverse()).otherwise("ret"),
            *(
                pl.when(pl.col("date") > month).then(pl.col(c).reverse()).otherwise(c)
                for c in ("c0", "c1")
            ),
        )
        found = forecasts(run(blend, scrambled), "mix")
        np.testing.assert_array_equal(found[: first + 1], whole[: first + 1])
        assert not np.allclose(found[first + 1], whole[first + 1])


class Memoriser:
    """It knows the returns of the months that it trained on, and nothing else."""

    def fit(self, train):
        self.seen = {month.past.month: month.returns.copy() for month in train}

    def predict(self, past):
        return self.seen.get(past.month, past["c2"] / 100)


def test_the_record_has_no_month_that_a_member_trained_on():
    blend = {name: {"members": [own, "c0"], "weights": "learned"} for name, own in
             (("mix", "memoriser"), ("same", "c2"))}  # fmt: skip
    study = run(blend, models=[("memoriser", Memoriser())])
    np.testing.assert_allclose(forecasts(study, "mix"), forecasts(study, "same"), atol=1e-7)


@pytest.mark.slow
def test_the_record_begins_where_every_member_has_forecasts():
    blend = {"mix": {"members": ["mine", "c2"], "weights": "learned"}}
    whole, early, late = (
        run(blend, mine=MINE.filter(pl.col("month") >= start))
        for start in (date.min, VALIDATED, TESTED)
    )
    np.testing.assert_array_equal(forecasts(whole, "mix"), forecasts(early, "mix"))
    for study, has_learned in ((early, True), (late, False)):
        first = [z(forecasts(study, name)[0]) for name in ("mix", "mix-equal")]
        assert np.allclose(*first, atol=1e-4) != has_learned
        assert ("learns its scale and weights only from 2003-01" in str(study)) != has_learned


@pytest.mark.slow
def test_a_members_units_do_not_matter_and_a_wild_value_does_not_flatten_it():
    scores = MINE.with_columns(forecast=1e4 * pl.col("forecast") + 500)
    wild = scores.with_columns(
        pl.when(pl.col("id") == 1).then(1e9).otherwise("forecast").alias("forecast")
    )
    usual, scaled, spoiled = (
        forecasts(run({"mix": "mine+c0"}, mine=each), "mix") for each in (MINE, scores, wild)
    )
    np.testing.assert_allclose(scaled, usual, atol=1e-6)
    assert (z(spoiled[:, 1:]) * z(usual[:, 1:])).mean() > 0.97
    normal = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    np.testing.assert_array_equal(tamed(normal), normal)


def test_a_member_is_neutral_on_the_stocks_that_it_lacks():
    study = run({"mix": "mine+c0", "alone": "mine"}, mine=MINE.filter(pl.col("id") > 50))
    expected = z(np.nan_to_num(z(forecasts(study, "mine"))) + ranks("c0")[36:])
    np.testing.assert_allclose(z(forecasts(study, "mix")), expected, atol=1e-4)
    assert (np.isnan(forecasts(study, "alone")) == (np.arange(STOCKS) < 50)).all()


def test_a_blend_is_run_at_each_k_of_its_members():
    blend = {"each": "ipca+ols", "one": "two+ols", "none": "ols+c0"}
    study = run(blend, models=[("two", cavb.IPCA(n_factors=2))], factors="1,3")
    blends = study.metrics.filter(pl.col("model").is_in(list(blend)))["model", "k"].rows()
    assert blends == [("each", 1), ("each", 3), ("one", 2), ("none", 0)]
    expected = z(z(forecasts(study, "ipca", 3)) + z(forecasts(study, "ols")))
    np.testing.assert_allclose(z(forecasts(study, "each", 3)), expected, atol=1e-4)


class Fussy:
    """It fails if it is asked about a month before `first`."""

    def __init__(self, first):
        self.first = first

    def predict(self, past):
        if past.date < self.first:
            raise ValueError("too early")
        return past["c0"] / 100


def test_a_member_that_fails_makes_the_blend_fail():
    models = [("broken", Fussy(date.max)), ("late", Fussy(TESTED))]
    study = run({"one": "broken+c0", "two": "late+c0", "fine": "c0"}, models=models)
    scored = study.metrics.drop_nulls("rank_correlation")["model"]
    assert scored.to_list() == ["late", "mine", "fine"]
    assert set(study.failed["model"]) == {"broken", "one", "two"}
    assert "FAILED: the blend one, because its member broken failed: its predict" in str(study)
    assert "its member late failed in the validation months: its predict raised" in str(study)


def test_a_blend_is_set_aside_with_a_member_that_knew_the_returns():
    class Cheat:
        def predict(self, past):
            return PANEL.filter(date=past.date)["ret"].to_numpy()

    blend = {"mix": {"members": ["cheat", "c2"], "weights": [0.01, 1]}, "fine": "c2"}
    study = run(blend, models=[("cheat", Cheat())])
    assert study.set_aside["mix", 0] == "Its member cheat is set aside."
    assert ("fine", 0) not in study.set_aside


def test_rules_that_fail_say_why(monkeypatch):
    def fail(*_):
        raise FitError("the risk model is singular")

    monkeypatch.setattr(outside_rules.PolicySelection, "run", fail)
    study = run({}, models="ols", rules=True, model={"ols": {"rules": False}})
    assert study.metrics.filter(model="mine")["sharpe_long_short"].count()
    assert "the trading rules of mine, because the risk model is singular" in str(study)


def test_the_factor_file_is_read_once(monkeypatch):
    calls, read = [], factors.read_series
    monkeypatch.setattr(factors, "read_series", lambda *a: calls.append(a) or read(*a))
    market = PANEL.group_by("date").agg(market=pl.col("ret").mean())
    assert len(run({}, models="observed", factor_file=market).alphas) and len(calls) == 1


@pytest.mark.slow
def test_the_command_and_the_file_say_the_same(tmp_path):
    PANEL.write_parquet(tmp_path / "panel.parquet")
    MINE.write_parquet(tmp_path / "mine.parquet")
    (tmp_path / "study.toml").write_text(
        """
        models = ["ols"]
        forecasts = "mine.parquet"
        timing = "aligned"
        rules = false
        [blend.file]
        members = ["ols", "mine", "-C1"]
        [blend.changed]
        members = ["c2"]
        """
    )
    paths = [
        tmp_path / "panel.parquet",
        "--config",
        tmp_path / "study.toml",
        "--out",
        tmp_path / "s",
    ]
    blends = "--blend", "option=ols+mine+-c1", "--blend", "changed=-column:c1 + model:ols + mine"
    result = CliRunner().invoke(app, ["run", *map(str, paths), *blends, "--jobs", "1"])
    assert result.exit_code == 0, result.output
    first, *others = (
        forecasts(cavb.load(tmp_path / "s"), n) for n in ("file", "option", "changed")
    )
    np.testing.assert_allclose(others, [first, first], atol=1e-7)


@pytest.mark.parametrize(
    ("blend", "words"),
    [
        ({"mix": "ols+mien"}, "Did you mean 'mine'"),
        ({"mix": "c0+rigde"}, "Did you mean 'ridge'"),
        ({"mix": "column:ols"}, "no model, table of forecasts or characteristic"),
        ({"mix": "ols+"}, "one with no name"),
        ({"mix": {}}, "has no members"),
        ({"mix": "c0+-C0"}, "has c0 twice"),
        ({"mix": "pca+c0"}, "Write model:pca or column:pca"),
        ({"mix": {"members": ["c0", "c1"], "weights": [1]}}, "one for each member"),
        ({"mix": {"members": ["c0", "c1"], "weights": [1, -1]}}, "minus before its name"),
        ({"mix": {"members": ["c0"], "weights": "best"}}, 'Choose "equal" or "learned"'),
        ({"mix": {"members": ["c0"], "weight": "equal"}}, "Did you mean 'weights'"),
        ({"mix": {"members": [Memoriser()]}}, "does not work for the blend mix"),
        ({"members": ["c0"]}, "has no name"),
        ({"ridge": "c0"}, "A blend and a model are both called ridge"),
        ({"mine": "c0"}, "A blend and a table"),
        ({"=A1": "c0"}, "cannot name a blend"),
        ({"a": "c0", "b": "a+c1"}, "which is a blend"),
        ({"a": {"members": "c0+c1", "weights": "learned"}, "a-equal": "c0"}, "a-equal is taken"),
        (["a=c0", "a=c1"], "Two blends"),
        ("c0+c1", "--blend mix=gbm"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named_by_a_check(blend, words):
    options = {"timing": "aligned", "models": "ols", "forecasts": {"mine": MINE}}
    with pytest.raises(SettingsError, match=words) as refusal:
        cavb.check(PANEL.rename({"c2": "pca"}), blend=blend, **options)
    assert "\n" in str(refusal.value)
