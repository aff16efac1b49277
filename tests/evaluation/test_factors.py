import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cavb.evaluation.factors import Basis, tangency_weights


def model(seed):
    """Loadings and factors, and the same model under another rotation and scale."""
    rng = np.random.default_rng(seed)
    loadings, factors = rng.normal([1, 0, 0], 0.4, (50, 3)), rng.normal(0.01, 0.04, (80, 3))
    mixing = rng.normal(size=(3, 3)) + 3 * np.eye(3)
    return loadings, factors, loadings @ np.linalg.inv(mixing).T, factors @ mixing


@given(st.integers(0, 999))
def test_tangency_is_the_stocks_mean_variance_portfolio_in_any_rotation(seed):
    loadings, factors, *rotated = model(seed)
    covariance = loadings @ np.cov(factors.T) @ loadings.T + 0.01 * np.eye(50)
    expected = np.linalg.solve(covariance, loadings @ factors.mean(axis=0))
    expected *= 0.01 / np.sqrt(expected @ covariance @ expected)
    assert tangency_weights(loadings, factors, 0.01) == pytest.approx(expected)
    assert tangency_weights(*rotated, 0.01) == pytest.approx(expected)


def test_with_no_own_risk_tangency_holds_the_factors_as_in_the_textbook():
    loadings, factors, *_ = model(0)
    exposure = tangency_weights(loadings, factors, 1e-12) @ loadings
    textbook = np.linalg.solve(np.cov(factors.T), factors.mean(axis=0))
    assert exposure / exposure[0] == pytest.approx(textbook / textbook[0])


@given(st.integers(0, 999))
def test_the_basis_keeps_the_fit_and_forgets_the_rotation(seed):
    loadings, factors, *rotated = model(seed)
    basis = Basis.principal(loadings, factors, 3)
    unit, returns = loadings @ basis.of_loadings, factors @ basis.of_factors
    assert returns @ unit.T == pytest.approx(factors @ loadings.T)
    assert unit.T @ unit / 50 == pytest.approx(np.eye(3), abs=1e-9)
    assert (np.diff((returns**2).sum(axis=0)) < 0).all() and unit[:, 0].mean() > 0.5
    assert rotated[1] @ Basis.principal(*rotated, 3).of_factors == pytest.approx(returns)
    # Two seeds of one model, side by side, are that model.
    both = np.hstack([loadings, rotated[0]]) / 2, np.hstack([factors, rotated[1]])
    assert both[1] @ Basis.principal(*both, 3).of_factors == pytest.approx(returns)
    target = returns[:, [1, 2, 0]] * [1, -1, 1]
    assert factors @ basis.turned_towards(factors, target).of_factors == pytest.approx(target)
