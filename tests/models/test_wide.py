"""A wide panel does not hold its Z'Z, and gives the results of one that does."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import brief_model, linear_frame, panel_of, windows

import cavb
from cavb.models.linear import als
from cavb.models.linear.portfolios import characteristic_portfolios
from cavb.panel import unformed
from cavb.panel.mapped import read_mapped, write_mapped
from cavb.panel.moments import with_constant
from cavb.study.diagnostics.effects import Change, linear_moves, moves

WIDTH = 24
COLUMNS = np.arange(WIDTH) != 3


def frame_of(stocks):
    """Some returns are missing, and in one month all are."""
    frame = linear_frame(1, months=40, stocks=stocks, width=WIDTH, k=2, noise=0.01)[0]
    row = pl.int_range(pl.len())
    return frame.with_columns(ret=pl.when(row % 7 > 0, row // stocks != 5).then("ret"))


def treat_as_wide(monkeypatch):
    for module in (unformed, als):
        monkeypatch.setattr(module, "WIDE", 8)


@pytest.fixture(params=[16, 40], ids=["fewer stocks than columns", "more"])
def panels(request, monkeypatch):
    held = panel_of(frame_of(request.param), timing="aligned")
    treat_as_wide(monkeypatch)
    wide = panel_of(frame_of(request.param), timing="aligned")
    assert held.moments.are_held and not wide.moments.are_held
    return held, wide


@pytest.mark.parametrize("months", [7, slice(3, 9), np.arange(40) % 3 == 0])
def test_the_rows_give_what_the_products_do(panels, months):
    held, wide = (panel.moments[months].select(COLUMNS) for panel in panels)
    left = np.random.default_rng(0).normal(size=(*held.count.shape, 2, WIDTH))
    assert_allclose(wide.zz, held.zz, atol=1e-12)
    assert_allclose(wide.times(left), left @ held.zz, atol=1e-11)
    assert_allclose(wide.times(left, rough=True), left @ held.zz, atol=1e-4)
    if held.count.ndim:
        assert_allclose(wide.total(), held.zz.sum(axis=0), atol=1e-11)


@pytest.mark.parametrize("t", [5, 7])
def test_managed_portfolios_match_their_formula(panels, t):
    month = panels[1].sections[t]
    for own in (month, *(half for _, half in month.halves())):
        seen = ~np.isnan(own.returns)
        z, n = with_constant(own.past.characteristics[seen][:, COLUMNS]), max(seen.sum(), 1)
        expected = np.linalg.solve(z.T @ z / n + 1e-3 * np.eye(WIDTH), own.returns[seen] @ z / n)
        assert_allclose(characteristic_portfolios(own.moments, COLUMNS, -1), expected, atol=1e-9)
        inverse = np.linalg.pinv(z.T @ z, 1e-10, hermitian=True)
        assert_allclose(own.moments.inverse(COLUMNS), inverse, atol=1e-8)


def test_workers_map_it_and_no_later_month_is_in_reach(panels, tmp_path):
    for panel in panels:
        write_mapped(panel, tmp_path)
    mapped = read_mapped(tmp_path)
    assert not mapped.moments.are_held
    assert_allclose(mapped.moments.zz, panels[0].moments.zz, atol=1e-12)
    months = mapped.before(9).moments.products.months
    assert len(months) == 9
    assert not any(isinstance(array.base, np.ndarray) for month in months for array in month)


@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("stocks", [40, 80])
def test_quasi_newton_steps_reach_the_exact_fit(monkeypatch, stocks, alpha):
    def gamma():
        panel = panel_of(frame_of(stocks), timing="aligned")
        model = brief_model("ipca", alpha=alpha, tolerance=1e-13)
        return model.fit(*windows(panel, 0, 20, 24, columns=COLUMNS), 0).arrays["gamma"]

    exact = gamma()
    treat_as_wide(monkeypatch)
    monkeypatch.delattr(als, "normal_matrix")
    assert_allclose(gamma(), exact, atol=1e-5)


def test_linear_loadings_move_as_they_do_when_each_change_is_tried():
    panel = panel_of(frame_of(40), timing="aligned")
    fitted = brief_model("ipca", alpha=True).fit(*windows(panel, 0, 20, 24), 0)
    past, changes = panel.sections[30].past, [Change([2]), Change([0, 5], -0.75)]
    tried = moves(fitted.loadings, past, changes, is_ours=True)
    assert_allclose(linear_moves(fitted.arrays["gamma"], past, changes), tried, atol=1e-12)


def test_a_study_has_the_same_scores(monkeypatch):
    def metrics():
        settings = {"models": "ipca,ridge,sdf-linear", "factors": 2, "timing": "aligned"}
        settings |= {"train_months": 22, "val_months": 6, "check_returns": False, "rules": False}
        return cavb.run(frame_of(40), quiet=True, jobs=1, **settings).metrics

    held = metrics()
    treat_as_wide(monkeypatch)
    assert_frame_equal(metrics(), held, rel_tol=1e-3, abs_tol=1e-4)
