import inspect
import pickle
import subprocess
import sys
from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import BRIEF, linear_frame, small_simulation

import cavb
from cavb.api.estimators.catalogue import ESTIMATORS
from cavb.models import MODELS, default_model

# The simulation's returns run from 2017-01 to 2022-12, and the fits end with the 52nd month.
END, LAST_SEEN = "2021-04", date(2021, 4, 30)
WINDOW = {"train_months": 52, "val_months": 0, "test_months": 20, "jobs": 1, "quiet": True}
NAMES = [f"c{p}" for p in range(6)]
LATER = ~pl.col("in_sample")


def frame():
    return small_simulation().panel


@cache
def fitted():
    return cavb.IPCA(n_factors=2, end=END).fit(frame())


@cache
def planted():
    """Unbalanced, and with ranks that the peer can be given as they are."""
    rows = linear_frame(1)[0].sample(fraction=0.8, seed=1).sort("date", "id")
    return rows.with_columns((pl.col(NAMES).rank() * 2 / (pl.len() + 1) - 1).over("date"))


def series():
    months = frame()["date"].unique().sort()
    values = np.random.default_rng(0).normal(0, 0.04, (len(months), 2))
    return pl.DataFrame({"date": months, "market": values[:, 0], "value": values[:, 1]})


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.slow
def test_gamma_factors_and_r2_are_those_of_the_ipca_package(constant):
    from ipca import InstrumentedPCA

    rows = planted().to_pandas().set_index(["id", "date"])
    model = cavb.IPCA(n_factors=3, timing="aligned", constant=constant, tolerance=1e-15)
    model.fit(rows[["ret", *reversed(NAMES)]])
    z = (rows[NAMES].assign(constant=1.0) if constant else rows[NAMES]).astype(float)
    months = np.unique(planted()["date"].to_numpy(), return_inverse=True)[1]
    indices = np.column_stack([planted()["id"], months])
    peer = InstrumentedPCA(3, iter_tol=1e-10).fit(z.to_numpy(), rows["ret"].to_numpy(), indices)

    gamma = model.gamma_.to_pandas().set_index("characteristic")
    assert sorted(gamma.index) == sorted(z.columns)
    np.testing.assert_allclose(gamma.loc[z.columns], peer.Gamma, atol=1e-5)
    np.testing.assert_allclose(model.factors_.drop("month"), peer.Factors.T, atol=1e-5)
    betas, returns = z.to_numpy() @ peer.Gamma, rows["ret"].to_numpy()
    np.testing.assert_allclose(model.betas(rows)["beta_1", "beta_2", "beta_3"], betas, atol=1e-5)
    explained, expected = (betas * peer.Factors.T[months]).sum(1), betas @ peer.Factors.mean(1)
    for ours, predicted in ((model.total_r2_, explained), (model.predictive_r2_, expected)):
        assert ours == pytest.approx(1 - ((returns - predicted) ** 2).sum() / (returns**2).sum())
    np.testing.assert_allclose(model.predict(rows)["forecast"], expected, atol=1e-6)


def test_later_months_are_forecast_as_in_a_study():
    study = cavb.run(frame(), models="ipca", factors=2, **WINDOW)
    ours = fitted().predict(frame()).filter(LATER)
    both = study.forecasts.join(ours, ["id", "month"])
    assert len(both) == len(study.forecasts) > 2000
    np.testing.assert_allclose(both["forecast"], both["forecast_right"], atol=1e-8)


def test_marks_the_months_of_the_fit_and_reaches_the_month_after_the_frame():
    for table in (fitted().predict(frame()), fitted().betas(frame())):
        assert table["in_sample"].equals(table["month"] <= LAST_SEEN, check_names=False)
        coming = table.filter(month=date(2023, 1, 31))
        assert set(coming["id"]) <= set(frame().filter(date=date(2022, 12, 31))["id"])
        assert (
            len(coming) > 100
            and coming.drop("realized", strict=False).null_count().max_horizontal()[0] == 0
        )


@settings(max_examples=4)
@given(st.integers(53, 72), st.integers(0, 100))
def test_no_forecast_moves_with_its_own_month_or_a_later_one(place, seed):
    month = frame()["date"].unique().sort()[place]
    values = pl.exclude("date", "id")
    shuffled = frame().with_columns(
        pl.when(pl.col("date") >= month).then(values.shuffle(seed).over("date")).otherwise(values)
    )
    model = cavb.IPCA(n_factors=2, end=END, check_returns=False).fit(shuffled)
    before, after = fitted().predict(frame()), model.predict(shuffled)
    early = pl.col("month") <= month
    assert_frame_equal(*(each.filter(early).drop("realized") for each in (before, after)))
    assert before.filter(~early)["forecast"].sum() != after.filter(~early)["forecast"].sum()


@pytest.mark.parametrize("first", [LAST_SEEN, date(2019, 1, 31)])
def test_a_frame_that_joins_the_fit_gives_what_the_whole_frame_does(first):
    part = fitted().predict(frame().filter(pl.col("date") >= first))
    assert_frame_equal(part, fitted().predict(frame()).filter(pl.col("month") > first))


def test_after_a_gap_the_premium_is_that_of_the_last_months_seen():
    model = cavb.IPCA(n_factors=2, end=END, premium_months=12).fit(frame())
    latest = frame().filter(date=date(2022, 12, 31))
    premia = model.factors_.tail(12).drop("month").mean().row(0)
    expected = model.betas(latest)["beta_1", "beta_2"].to_numpy() @ premia
    np.testing.assert_allclose(model.predict(latest)["forecast"], expected, atol=1e-12)


def test_a_path_and_a_pandas_index_give_the_same_fit(tmp_path):
    frame().rename({"id": "permno"}).write_parquet(tmp_path / "panel.parquet")
    model = cavb.IPCA(n_factors=2, end=END, id_column="permno").fit(tmp_path / "panel.parquet")
    indexed = frame().to_pandas().set_index(["id", "date"]).rename_axis([None, None])
    for other in (model, cavb.IPCA(n_factors=2, end=END).fit(indexed)):
        assert_frame_equal(other.gamma_, fitted().gamma_)
    assert_frame_equal(model.predict(tmp_path / "panel.parquet"), fitted().predict(indexed))


@pytest.mark.parametrize(
    "change",
    [
        {"n_factors": 3},
        {"constant": False},
        {"alpha": True},
        {"premium": "shrunk"},
        {"premium_months": 12},
        {"val_months": 12, "refit": False},
        {"start": "2018-01"},
        {"exclude": ["size"]},
    ],
    ids=str,
)
@pytest.mark.slow
def test_each_parameter_changes_the_forecasts(change):
    model = cavb.IPCA(n_factors=2, end=END).set_params(**change).fit(frame())
    ours, usual = (each.predict(frame()).filter(LATER)["forecast"] for each in (model, fitted()))
    assert (ours - usual).abs().max() > 1e-5


def test_gamma_names_the_alpha_and_leaves_out_what_was_not_used():
    rows = planted().rename({"c0": "constant"}).with_columns(ones=1.0)
    model = cavb.IPCA(n_factors=2, alpha=True, timing="aligned").fit(rows)
    assert model.gamma_["characteristic"].to_list() == ["constant", *NAMES[1:], "constant_"]
    assert model.gamma_.columns[1:] == ["factor_1", "factor_2", "alpha"]
    assert model.factors_.columns == ["month", "factor_1", "factor_2"]
    assert model.betas(rows.drop("ones")).columns[3:] == ["beta_1", "beta_2", "alpha"]


def test_the_screen_of_characteristics_can_be_changed():
    sparse = pl.when(pl.col("id") % 5 == 0).then("c1")
    rows = planted().with_columns(c0=(pl.col("c0") > 0).cast(float), c1=sparse)
    usual, changed = (
        cavb.IPCA(n_factors=2, timing="aligned", **change).fit(rows).gamma_["characteristic"][0]
        for change in ({}, {"keep_binary": True})
    )
    assert (usual, changed) == ("c1", "c0")
    strict = cavb.IPCA(n_factors=2, timing="aligned", min_coverage=0.5).fit(rows)
    assert strict.gamma_["characteristic"][0] == "c2"
    assert "left out: c0" in repr(strict)


def test_a_month_of_one_stock_has_no_factors():
    thin = date(2002, 6, 30)
    first = pl.col("id") == pl.col("id").min().over("date")
    rows = planted().filter((pl.col("date") != thin) | first)
    factors = cavb.IPCA(n_factors=3, timing="aligned").fit(rows).factors_
    assert factors.filter(pl.col("factor_1").is_null())["month"].to_list() == [thin]


@pytest.mark.slow
def test_the_seeds_of_a_network_are_averaged_and_it_has_no_gamma():
    brief = BRIEF | {"n_factors": 2, "hidden": [8], "end": END, "refit": False}
    both = cavb.CAE(seeds=2, **brief).fit(frame())
    alone = [cavb.CAE(seed=seed, **brief).fit(frame()).predict(frame()) for seed in (0, 1)]
    assert (alone[0]["forecast"] - alone[1]["forecast"]).abs().max() > 1e-5
    mean = (alone[0]["forecast"] + alone[1]["forecast"]) / 2
    np.testing.assert_allclose(both.predict(frame())["forecast"], mean, atol=1e-7)
    assert both.betas(frame()).columns[3:5] == ["beta_1_fit_1", "beta_2_fit_1"]
    assert both.factors_.width == 5
    with pytest.raises(AttributeError, match="not a linear map"):
        both.gamma_  # noqa: B018


def test_ols_is_that_of_scikit_learn_and_has_no_betas():
    from sklearn.linear_model import LinearRegression

    model, early = cavb.OLS(timing="aligned", end="2003-12"), pl.col("date") < date(2004, 1, 1)
    train = planted().filter(early)
    peer = LinearRegression().fit(train[NAMES].to_numpy(), train["ret"].to_numpy())
    table = model.fit(planted()).predict(planted())
    np.testing.assert_allclose(
        table["forecast"], peer.predict(planted()[NAMES].to_numpy()), atol=1e-7
    )
    errors = train["ret"] - peer.predict(train[NAMES].to_numpy())
    expected = 1 - (errors**2).sum() / (train["ret"] ** 2).sum()
    assert model.predictive_r2_ == pytest.approx(expected, abs=1e-7)
    assert not any(hasattr(model, name) for name in ("gamma_", "factors_", "total_r2_"))
    with pytest.raises(cavb.CavbError, match="without factors"):
        model.betas(planted())


def test_observed_factors_keep_their_names_and_need_earlier_months():
    model = cavb.Observed(factor_file=series(), beta_months=24, end=END).fit(frame())
    expected = series().filter(pl.col("date").is_between(date(2017, 1, 1), LAST_SEEN))
    factors = model.factors_["factor_market", "factor_value"]
    np.testing.assert_allclose(factors, expected["market", "value"], atol=1e-8)
    with pytest.raises(cavb.CavbError, match="from 2019-04 on"):
        model.predict(frame().filter(pl.col("date") >= date(2019, 5, 31)))
    part = frame().filter(pl.col("date") >= date(2019, 4, 30))
    assert_frame_equal(model.betas(part), model.betas(frame()).filter(LATER))
    assert_frame_equal(model.predict(part), model.predict(frame()).filter(LATER))


def test_predict_takes_off_the_fits_risk_free_rate_or_a_newer_one():
    rates = series().select("date", rf=0.002)
    model = cavb.IPCA(n_factors=2, end=END, risk_free=rates).fit(frame())
    total = fitted().predict(frame())["realized"]
    np.testing.assert_allclose(model.predict(frame())["realized"], total - 0.002, atol=1e-6)
    newer = model.predict(frame(), risk_free=rates.with_columns(rf=0.003))
    np.testing.assert_allclose(newer["realized"], total - 0.003, atol=1e-6)


@pytest.mark.slow
def test_a_model_of_macro_series_needs_the_months_before():
    model = cavb.GAN(n_factors=1, macro=series(), end=END, refit=False, **BRIEF).fit(frame())
    with pytest.raises(cavb.CavbError, match="from 2020-04 on"):
        model.predict(frame().filter(pl.col("date") > LAST_SEEN))
    part = model.predict(frame().filter(pl.col("date") >= date(2020, 4, 30)))
    assert_frame_equal(part, model.predict(frame()).filter(LATER))


@pytest.mark.slow
@pytest.mark.parametrize("title", ESTIMATORS)
def test_every_model_forecasts_as_in_a_study(title):
    model = getattr(cavb, title)()
    brief = BRIEF | {"n_factors": 2, "seeds": 1, "refit": True}
    known = model.get_params()
    model.set_params(**{name: value for name, value in brief.items() if name in known})
    tables = {"factor_file": series()} if "factor_file" in known else {}
    window = WINDOW | {"train_months": 40, "val_months": 12, "rules": False}
    study = cavb.run(frame(), models=[model], **tables, **window)
    ours = model.set_params(end=END, val_months=12, **tables).fit(frame()).predict(frame())
    both = study.forecasts.join(ours.filter(LATER), ["id", "month"])
    assert len(both) == len(study.forecasts) > 2000
    np.testing.assert_allclose(both["forecast"], both["forecast_right"], atol=1e-7)
    assert "predictive R²" in repr(model) and np.isfinite(model.predictive_r2_)


def test_follows_the_conventions_of_scikit_learn():
    from sklearn.base import clone

    copy = clone(fitted())
    assert copy.get_params() == fitted().get_params() == cavb.IPCA(**copy.get_params()).get_params()
    assert repr(copy) == "IPCA(n_factors=2, end='2021-04')"
    assert hasattr(fitted(), "gamma_") and not hasattr(copy, "gamma_")
    with pytest.raises(cavb.CavbError, match="not fitted"):
        copy.predict(frame())
    assert copy.set_params(n_factors=1) is copy
    assert copy.fit(frame()).gamma_.width == 2


def test_can_be_sent_to_another_process():
    sent = pickle.loads(pickle.dumps(fitted()))
    assert_frame_equal(sent.predict(frame()), fitted().predict(frame()))


@pytest.mark.parametrize("title", ESTIMATORS)
def test_every_class_has_its_models_settings(title):
    model, kind = default_model(ESTIMATORS[title]), getattr(cavb, title)
    parameters = kind().get_params()
    assert list(inspect.signature(kind).parameters) == list(parameters)
    assert parameters.get("n_factors", 0) == model.k
    for name in model.settings.keys() - {"k", "refit"}:
        assert parameters[name] == model.settings[name]
    assert title in dir(cavb)


def test_every_kind_of_model_has_a_class():
    assert {path.partition(":")[2] for path, _ in MODELS.values()} | {"CQVAE"} == set(ESTIMATORS)
    assert not cavb.CQVAE().adversarial and cavb.CAVB().adversarial
    assert not hasattr(cavb, "IPCAA")


def test_ipca_needs_neither_jax_nor_scikit_learn():
    script = (
        "import sys, cavb; panel = cavb.simulate(stocks=40, months=30, characteristics=8); "
        "model = cavb.IPCA(n_factors=1).fit(panel); model.predict(panel); repr(model); "
        "sys.exit(bool({'jax', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_summary_shows_the_fit_and_escapes_names():
    name = "<script>\x1b[2J$x$"
    model = cavb.IPCA(n_factors=2, timing="aligned").fit(planted().rename({"c0": name}))
    text, page = repr(model), model._repr_html_()
    for shown in (f"{model.total_r2_:.2%}", f"{model.gamma_['factor_1'][0]:.3f}", "2004-12"):
        assert shown in text and shown in page
    assert "<script>" in text and "\x1b" not in text
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert cavb.IPCA()._repr_html_() is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cavb.IPCA(n_factor=3), "Did you mean 'n_factors'"),
        (lambda: cavb.IPCA(n_factors=0).fit(frame()), "cannot be 0"),
        (lambda: cavb.IPCA(n_factors="1-3").fit(frame()), "n_factors"),
        (lambda: cavb.IPCA(n_factors=20).fit(frame()), "usable characteristics"),
        (lambda: cavb.IPCA(tolerance=-1).fit(frame()), "above zero"),
        (lambda: cavb.IPCA(macro=series()).fit(frame()), "reads the table"),
        (lambda: cavb.IPCA().fit(frame(), frame()["ret"]), "not a second argument"),
        (lambda: fitted().predict(frame().drop("size")), "lacks 1 characteristic"),
        (lambda: fitted().predict(frame().with_columns(rf=0.001)), "without the column 'rf'"),
        (lambda: fitted().predict(frame(), macro=series()), "fitted with no macro"),
        (lambda: cavb.run(frame(), models=["ipca", cavb.IPCA()]), "Two models"),
        (lambda: cavb.run(frame(), models=[cavb.IPCA(alpha=True), cavb.IPCA()]), "Two models"),
        (lambda: cavb.run(frame(), models=[cavb.IPCA(timing="aligned")]), "sets for all"),
        (lambda: cavb.run(frame(), models=[cavb.IPCA]), "as a class"),
    ],
)
def test_refuses_with_a_reason(call, message):
    with pytest.raises(cavb.CavbError, match=message):
        call()


def test_warns_that_a_few_stocks_are_ranked_only_among_themselves():
    with pytest.warns(UserWarning, match="Ranks depend"):
        fitted().betas(frame().filter(pl.col("id") < 10_030))


@pytest.mark.slow
def test_enters_a_study_with_its_own_settings(tmp_path):
    models = [cavb.IPCA(n_factors=1), cavb.IPCA(n_factors=3), ("bare", cavb.IPCA(constant=False))]
    study = cavb.run(frame(), models=models, factors=2, **WINDOW)
    table = {"bare": {"base": "ipca", "constant": False}}
    named = cavb.run(frame(), models="ipca,bare", factors="1-3", model=table, **WINDOW)
    scores, expected = (
        {(model, k): r2 for model, k, r2 in each.metrics["model", "k", "total_r2"].rows()}
        for each in (study, named)
    )
    assert scores == {key: expected[key] for key in [("ipca", 1), ("ipca", 3), ("bare", 2)]}
    assert scores["bare", 2] != expected["ipca", 2]
    assert "bare" in repr(study).lower()
    study.save_report(tmp_path / "report.html", tables=tmp_path / "tables")
