"""Tests on monthly series. `arch` and statsmodels take seconds to import, so they load on use."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.evaluation.bootstrap import DRAWS, SEED, block_length

SIZE = 0.05
# Losses that agree to this many digits differ by rounding alone.
_DIGITS = 12


def diebold_mariano(
    first: Float[np.ndarray, " months"], second: Float[np.ndarray, " months"]
) -> tuple[float, float]:
    """The statistic, positive if `first` has the smaller losses, and its two-sided p-value."""
    from statsmodels.tsa.stattools import diebold_mariano_test

    if np.ptp(first - second) <= np.abs(first).mean() / 10**_DIGITS:
        return np.nan, np.nan
    months, lags = len(first), block_length(len(first)) - 1
    test = diebold_mariano_test(first, second, first, lags=lags, criterion=lambda _, loss: loss)
    return float(test.statistic), _p_value(test.statistic, months, lags)


def confidence_set(losses: Float[np.ndarray, "months models"]) -> Float64[np.ndarray, " models"]:
    """Each model's p-value in the model confidence set of Hansen, Lunde and Nason (2011).

    The models with a p-value above `SIZE` include the best ones with probability 1 − `SIZE`.
    """
    from arch.bootstrap import MCS
    from scipy.special import ndtri

    # The procedure divides by the variance of each difference, so equal models enter once.
    relative = (losses - losses[:, :1]) / (np.abs(losses).mean() or 1)
    distinct, position = np.unique(relative.round(_DIGITS), axis=1, return_inverse=True)
    months, models = distinct.shape
    if models == 1:
        return np.ones(losses.shape[1])
    length = round(months ** (1 / 3))
    procedure = MCS(distinct, SIZE, DRAWS, length, "r", "circular", seed=SEED)
    procedure.compute()
    found = procedure.pvalues.sort_index().to_numpy()[position.ravel(), 0]
    # It takes those variances as known, and so with many pairs rejects two or three times too
    # often. Each p-value is read as one pair's normal statistic, and corrected as that would be.
    pairs = models * (models - 1) / 2
    corrected = [pairs * _p_value(z, months, length - 1) for z in ndtri(found / pairs / 2)]
    return np.minimum(corrected, 1)


def alpha(
    returns: Float[np.ndarray, " months"], factors: Float[np.ndarray, "months factors"]
) -> dict[str, float]:
    """The annualised intercept of a regression on the factors, with a Newey-West error.

    Returns that never vary, as of a portfolio that holds nothing, have no such figures.
    """
    from statsmodels.regression.linear_model import OLS

    if np.ptp(returns) == 0:
        return {}
    months, lags = len(returns), newey_west_lags(len(returns))
    design = np.column_stack([np.ones(months), factors])
    fit = OLS(returns, design).fit(
        cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}
    )
    t = float(fit.tvalues[0])
    return {
        "alpha": 12 * fit.params[0],
        "t": t,
        "p_value": _p_value(t, months, lags),
        "r2": fit.rsquared,
    }


def newey_west_lags(months: int) -> int:
    return int(4 * (months / 100) ** (2 / 9))


def _p_value(statistic: float, months: int, lags: int) -> float:
    """A Newey-West variance is too small on average, and noisy. Against a normal distribution
    it rejects too often, so this undoes the bias and takes Student's t with the matching degrees
    of freedom."""
    from scipy.special import stdtr

    span = (lags + 1) / months
    unbiased = abs(statistic) * np.sqrt(1 - span + span**2 / 3)
    return float(2 * stdtr(min(1.5 / span, months - 1), -unbiased))
