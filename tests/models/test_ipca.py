import numpy as np
import polars as pl
import pytest
from scipy.linalg import subspace_angles
from support import fitted_returns, linear_frame, panel_of, windows

from cavb.errors import FitError
from cavb.models.factor.ipca import IPCA


def split(frame):
    return windows(panel_of(frame, timing="aligned"), 0, 60, 60)


def unbalanced(seed):
    return split(linear_frame(seed)[0].sample(fraction=0.8, seed=seed))


@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.slow
def test_spans_the_same_space_as_the_ipca_package(k):
    from ipca import InstrumentedPCA

    train, validation = unbalanced(k)
    panel = train.panel
    ours = IPCA(k=k, tolerance=1e-15).fit(train, validation, 0).arrays["gamma"]
    months = np.repeat(np.arange(60), np.diff(panel.offsets))
    peer = InstrumentedPCA(n_factors=k, intercept=False, iter_tol=1e-9).fit(
        X=np.column_stack([panel.characteristics, np.ones(len(months))]),
        y=panel.returns.astype(float),
        indices=np.column_stack([panel.stocks, months]),
        data_type="panel",
    )
    assert subspace_angles(ours, peer.Gamma).max() < 1e-5


def test_recovers_a_planted_gamma():
    frame, gamma = linear_frame(0, noise=0.001)
    found = IPCA(k=3, constant=False).fit(*split(frame), 0).arrays["gamma"]
    assert not found[-1].any()
    assert subspace_angles(found[:-1], gamma).max() < 0.005


def test_factors_are_regressions_and_are_normalised():
    train, validation = unbalanced(1)
    fitted = IPCA(k=3).fit(train, validation, 0)
    factors = np.array([fitted.factors(month) for month in train])
    longhand = [np.linalg.lstsq(fitted.loadings(m.past), m.returns)[0] for m in train]
    np.testing.assert_allclose(factors, longhand, atol=1e-10)
    gamma, second = fitted.arrays["gamma"], factors.T @ factors
    np.testing.assert_allclose(gamma.T @ gamma, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(second, np.diag(np.sort(second.diagonal())[::-1]), atol=1e-10)
    assert (factors.mean(axis=0) > 0).all()


def test_a_copied_column_changes_no_prediction():
    frame = linear_frame(2)[0]
    plain, copied = split(frame), split(frame.with_columns(copy=-pl.col("c0")))
    first, second = (fitted_returns(IPCA(k=3).fit(*each, 0), each[0]) for each in (plain, copied))
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_says_truthfully_how_it_ended():
    (stopped,) = IPCA(k=5, max_iterations=2).fit(*unbalanced(3), 0).stages
    (finished,) = IPCA(k=5).fit(*unbalanced(3), 0).stages
    assert (stopped.ending, stopped.steps) == ("hit its limit", 2)
    assert finished.ending == "converged"
    assert (np.diff(finished.training_loss) <= 1e-12).all()
    assert finished.training_loss[-1] < stopped.training_loss[-1]


def test_more_factors_than_independent_columns_is_a_failure():
    frame = linear_frame(0, width=2, k=1)[0].with_columns(copy=pl.col("c0"))
    with pytest.raises(FitError, match="independent characteristics"):
        IPCA(k=4).fit(*split(frame), 0)


def test_the_unrestricted_form_fits_as_the_ipca_package_does():
    from ipca import InstrumentedPCA

    frame = linear_frame(1)[0].with_columns(pl.col("ret") + 0.02 * pl.col("c0"))
    train, validation = split(frame)
    panel, months = train.panel, np.repeat(np.arange(60), 80)
    fitted = IPCA(k=2, alpha=True, constant=False, tolerance=1e-15).fit(train, validation, 0)
    peer = InstrumentedPCA(n_factors=2, intercept=True, iter_tol=1e-10).fit(
        X=panel.characteristics.astype(float),
        y=panel.returns.astype(float),
        indices=np.column_stack([panel.stocks, months]),
        data_type="panel",
    )
    expected = (panel.characteristics @ peer.Gamma * peer.Factors.T[months]).sum(axis=1)
    np.testing.assert_allclose(fitted_returns(fitted, train), expected, atol=1e-6)
