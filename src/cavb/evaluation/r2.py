"""R² against zero, pooled over stocks and months. A row with no return is left out."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.evaluation.significance import FEWEST_MONTHS, t_test
from cavb.panel import Window
from cavb.panel.moments import has_enough_stocks, with_constant


def r2(realized: Float[np.ndarray, " rows"], predicted: Float[np.ndarray, " rows"]) -> float:
    return pooled_r2(*squares(realized, predicted, np.zeros(len(realized), int), 1))


def pooled_r2(errors: Float[np.ndarray, " months"], totals: Float[np.ndarray, " months"]) -> float:
    return float(1 - errors.sum() / totals.sum()) if totals.any() else np.nan


def squares(
    realized: Float[np.ndarray, " rows"],
    predicted: Float[np.ndarray, " rows"],
    months: Int[np.ndarray, " rows"],
    count: int,
    demean: bool = False,
) -> Float64[np.ndarray, "2 count"]:
    """Each month's sum of squared errors, and of squared returns. Months count from zero.

    `demean` takes each month's mean out of both: skill at telling stocks apart, and no more.
    """
    observed = ~np.isnan(realized)
    months, realized = months[observed], realized[observed].astype(np.float64)
    pair = [realized - predicted[observed], realized]
    if demean:
        stocks = np.bincount(months).clip(min=1)
        pair = [values - (np.bincount(months, values) / stocks)[months] for values in pair]
    return np.array([np.bincount(months, values**2, count) for values in pair], np.float64)


def comparable_squares(
    realized: Float[np.ndarray, " rows"],
    predicted: Float[np.ndarray, " rows"],
    months: Int[np.ndarray, " rows"],
    count: int,
    demean: bool = False,
) -> Float64[np.ndarray, "2 count"]:
    """The same, where some rows may have no prediction and so are left out of the R².

    Rivals are compared by their monthly errors, so the gain over a prediction of zero is then
    scaled up from the predicted rows to all of them.
    """
    covered = np.where(np.isnan(predicted), np.nan, realized)
    own = squares(covered, predicted, months, count, demean)
    if np.isnan(covered).sum() == np.isnan(realized).sum() or not own[1].any():
        return own
    whole = squares(realized, realized, months, count, demean)[1]
    return np.array([whole - (own[1] - own[0]) * whole.sum() / own[1].sum(), whole])


def managed_returns(
    windows: Sequence[Window], predictions: Sequence[Float[np.ndarray, " rows"]]
) -> Float64[np.ndarray, "1+predictions months P+1"]:
    """(Z'Z)⁻¹Z' applied to the returns, and then to each prediction.

    Z holds a window's characteristics and a constant. The rows of the predictions run through
    the windows in turn. It is NaN for a characteristic that is not used, and in a month too thin
    to form these portfolios.
    """
    months = [(window.columns, section) for window in windows for section in window]
    counts = np.array([section.moments.count for _, section in months])
    unknowns = np.array([columns.sum() + 1 for columns, _ in months])
    ends = np.cumsum([len(section.returns) for _, section in months])
    managed = np.full((1 + len(predictions), len(months), len(windows[0].columns) + 1), np.nan)
    for t in np.flatnonzero(has_enough_stocks(counts, unknowns)):
        columns, section = months[t]
        observed = ~np.isnan(section.returns)
        rows = slice(ends[t] - len(observed), ends[t])
        used, inverse = np.append(columns, True), section.moments.inverse(columns)
        z = with_constant(section.past.characteristics)
        sums = [np.where(observed, each[rows], 0) @ z for each in predictions]
        managed[:, t, used] = [inverse @ each[used] for each in (section.moments.zr, *sums)]
    return managed


def managed_squares(
    realized: Float[np.ndarray, "months P+1"], predicted: Float[np.ndarray, "months P+1"]
) -> Float64[np.ndarray, "2 months"]:
    return np.nansum(np.array([realized - predicted, realized]) ** 2, axis=-1)


@np.errstate(divide="ignore", invalid="ignore")
def pricing_errors(
    realized: Float[np.ndarray, "months P+1"], fitted: Float[np.ndarray, "months P+1"]
) -> Float64[np.ndarray, "3 P+1"]:
    """Each portfolio's annual mean return, the part of it that is not fitted, and that part's t.

    The t is NaN if the portfolio has too few months for a test.
    """
    residuals = realized - fitted
    months = (~np.isnan(residuals)).sum(axis=0)
    alphas = np.nansum(residuals, axis=0) / months
    t = np.full(len(alphas), np.nan)
    for portfolio in np.flatnonzero(months >= FEWEST_MONTHS):
        own = residuals[:, portfolio]
        t[portfolio] = t_test(own[~np.isnan(own), None])[0][0]
    return np.array([12 * np.nansum(realized, axis=0) / months, 12 * alphas, t])
