"""R² against zero, pooled over stocks and months. A row with no return is left out."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.panel import Window
from cavb.panel.moments import pseudo_inverse, thick_months, with_constant


def r2(realized: Float[np.ndarray, " rows"], predicted: Float[np.ndarray, " rows"]) -> float:
    observed = ~np.isnan(realized)
    realized = realized[observed].astype(np.float64)
    total = (realized**2).sum()
    return float(1 - ((realized - predicted[observed]) ** 2).sum() / total) if total else np.nan


def demeaned_r2(
    realized: Float[np.ndarray, " rows"],
    predicted: Float[np.ndarray, " rows"],
    months: Int[np.ndarray, " rows"],
) -> float:
    """With each month's mean taken out of both: skill at telling stocks apart, and no more."""
    observed = ~np.isnan(realized)
    months = months[observed]
    counts = np.bincount(months).clip(min=1)
    realized, predicted = (
        values[observed] - (np.bincount(months, values[observed]) / counts)[months]
        for values in (realized, predicted)
    )
    return r2(realized, predicted)


def managed_r2(
    windows: Sequence[Window], predictions: Sequence[Float[np.ndarray, " rows"]]
) -> Float64[np.ndarray, " predictions"]:
    """The R² of each prediction after (Z'Z)⁻¹Z' has been applied to it and to the returns.

    Z holds a window's characteristics and a constant. The rows of the predictions run through
    the windows in turn. Months too thin to form these portfolios are left out.
    """
    months = [(window.columns, section) for window in windows for section in window]
    counts = np.array([section.moments.count for _, section in months])
    unknowns = np.array([columns.sum() + 1 for columns, _ in months])
    ends = np.cumsum([len(section.returns) for _, section in months])
    errors, total = np.zeros(len(predictions)), 0.0
    for t in np.flatnonzero(thick_months(counts, unknowns)):
        columns, section = months[t]
        observed = ~np.isnan(section.returns)
        rows = slice(ends[t] - len(observed), ends[t])
        moments = section.moments.select(columns)
        z = with_constant(section.formation.characteristics[observed][:, columns])
        inverse = pseudo_inverse(moments.zz)
        realized = inverse @ moments.zr
        total += realized @ realized
        for index, predicted in enumerate(predictions):
            errors[index] += ((realized - inverse @ (predicted[rows][observed] @ z)) ** 2).sum()
    return 1 - errors / (total or np.nan)
