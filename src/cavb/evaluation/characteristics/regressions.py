"""Fama and MacBeth's (1973) regressions: one across the stocks of each month, then mean slopes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Float64

from cavb.evaluation.characteristics.columns import centred, quantiles
from cavb.evaluation.characteristics.means import holm, tested_means, time_mean
from cavb.evaluation.characteristics.months import Months, View
from cavb.settings.describe import DescribeSettings, Regressors

INTERCEPT = "(intercept)"
WINSORISED = 0.01
# A month's joint regression needs this many stocks for each regressor.
STOCKS_EACH = 3
# A regressor is collinear if the earlier ones leave less than this share of its variance.
COLLINEAR = 1e-9
# What a month gives for each regressor. The last is the variance inflation factor.
_FIGURES = ("slope", "r2", "adjusted_r2", "stocks", "vif")


@dataclass(frozen=True, eq=False)
class Regressions:
    """The `table` of slopes, and how the joint regression was run.

    `complete` is the share of rows with no gap, `filled` whether the others were used, and
    `collinear` the number of months in which a characteristic was left out for that reason.
    """

    table: pl.DataFrame
    complete: float
    filled: bool
    collinear: dict[str, int]


def fama_macbeth(months: Months, settings: DescribeSettings, microcaps: bool) -> Regressions:
    """Each characteristic alone, on the stocks that have it, and then all of them together."""
    panel, view = months.panel, View("equal", microcaps)
    chosen = {
        t: months.members(t, view) & ~np.isnan(panel.returns[months.rows(t)]) for t in months.used
    }
    whole = sum(np.count_nonzero(panel.coverage[months.rows(t)][chosen[t]] == 1) for t in chosen)
    complete = whole / max(sum(each.sum() for each in chosen.values()), 1)
    fill = bool(complete < 0.5) if settings.fill_gaps is None else settings.fill_gaps

    def month(t: int) -> tuple[np.ndarray, ...]:
        values = _regressors(months, t, chosen[t], settings.regressors)
        returns = panel.returns[months.rows(t)][chosen[t]].astype(np.float64)
        alone = _alone(values, returns, months.fewest)
        varies = ~np.isnan(alone[0])
        if not fill:
            kept = ~np.isnan(values[varies]).any(axis=0)
            values, returns = values.compress(kept, axis=1), returns[kept]
        return alone, *_together(values, returns, varies, months.fewest)

    alone, together, collinear = map(np.array, zip(*months.each(month), strict=True))
    tables = [
        _means("alone", panel.names, alone, settings.lags),
        _means("together", (*panel.names, INTERCEPT), together, settings.lags),
    ]
    left_out = {
        name: int(n) for name, n in zip(panel.names, collinear.sum(axis=0), strict=True) if n
    }
    return Regressions(pl.concat(tables), float(complete), fill, left_out)


def _regressors(
    months: Months, t: int, chosen: Bool[np.ndarray, " N"], unit: Regressors
) -> Float[np.ndarray, "P chosen"]:
    """Unless they are raw, a dummy is 0 or 1."""
    if unit == "ranks":
        return np.add(months.ranks(t, chosen) / 2, 0.5, dtype=np.float64)
    values = months.values(t).compress(chosen, axis=1)
    if unit == "raw" or not chosen.any():
        return values
    low, high = quantiles(values, [WINSORISED, 1 - WINSORISED])
    clipped = values.clip(low[:, None], high[:, None])
    deviations, means, counts = centred(clipped)
    scales = np.sqrt(np.vecdot(deviations, deviations) / np.maximum(counts - 1, 1))
    scores = (clipped - means[:, None]) / np.where(low < high, scales, np.nan)[:, None]
    if months.is_dummy.any():
        scores[months.is_dummy] = months.ranks(t, chosen)[months.is_dummy] / 2 + 0.5
    return scores


def _varies(values: Float[np.ndarray, "P N"]) -> Bool[np.ndarray, " P"]:
    lowest = np.fmin.reduce(values, axis=1, initial=np.inf)
    return lowest < np.fmax.reduce(values, axis=1, initial=-np.inf)


@np.errstate(divide="ignore", invalid="ignore")
def _alone(
    values: Float[np.ndarray, "P N"], returns: Float64[np.ndarray, " N"], fewest: int
) -> Float64[np.ndarray, "figures P"]:
    deviations, _, counts = centred(values)
    sums, squares = np.array([returns, returns**2]) @ (~np.isnan(values)).astype(np.float64).T
    products = deviations @ returns
    slopes = products / np.vecdot(deviations, deviations)
    r2 = slopes * products / (squares - sums**2 / counts)
    found = [slopes, r2, _adjusted(r2, counts, 1), counts, np.full(len(values), np.nan)]
    return np.where((counts >= fewest) & _varies(values), found, np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def _together(
    values: Float[np.ndarray, "P N"],
    returns: Float64[np.ndarray, " N"],
    usable: Bool[np.ndarray, " P"],
    fewest: int,
) -> tuple[Float64[np.ndarray, "figures P+1"], Bool[np.ndarray, " P"]]:
    """The figures of the `usable` regressors and the intercept, and which ones are collinear."""
    found, collinear = np.full((len(_FIGURES), len(values) + 1), np.nan), np.zeros_like(usable)
    stocks, places = len(returns), np.flatnonzero(usable & _varies(values))
    if not len(places) or stocks < max(fewest, STOCKS_EACH * len(places)):
        return found, collinear
    deviations, means, _ = centred(values)  # A gap is now at the mean.
    products = (deviations @ deviations.T)[np.ix_(places, places)]
    scales = np.sqrt(products.diagonal())
    correlations = products / np.outer(scales, scales)
    kept = _independent(correlations)
    collinear[places[~kept]] = True
    places, scales = places[kept], scales[kept]
    inverse = np.linalg.inv(correlations[np.ix_(kept, kept)])
    with_returns = (deviations @ returns)[places] / scales
    standard = inverse @ with_returns
    r2 = standard @ with_returns / (stocks * returns.var())
    found[0, places], found[4, places] = standard / scales, inverse.diagonal()
    found[0, -1] = returns.mean() - found[0, places] @ means[places]
    found[1:4, [*places, -1]] = np.array([[r2], [_adjusted(r2, stocks, len(places))], [stocks]])
    return found, collinear


def _independent(correlations: Float64[np.ndarray, "K K"]) -> Bool[np.ndarray, " K"]:
    """The regressors that are no combination of those before them, by Cholesky's steps."""
    factor, kept = np.zeros(correlations.shape), np.zeros(len(correlations), bool)
    for place in range(len(correlations)):
        left = correlations[place:, place] - factor[place:, :place] @ factor[place, :place]
        if left[0] > COLLINEAR:
            factor[place:, place], kept[place] = left / np.sqrt(left[0]), True
    return kept


def _adjusted(r2: np.ndarray, stocks: np.ndarray | int, regressors: int) -> np.ndarray:
    return 1 - (1 - r2) * (stocks - 1) / (stocks - 1 - regressors)


def _means(
    regression: str,
    names: tuple[str, ...],
    monthly: Float64[np.ndarray, "months figures names"],
    lags: int | None,
) -> pl.DataFrame:
    tests = tested_means(monthly[:, 0], lags)
    if regression == "together":  # The intercept is not one of the things that were tried.
        tests["p_holm"] = holm(np.append(tests["p_value"][:-1], np.nan))
    columns = {"regression": regression, "characteristic": names, "months": tests.pop("months")}
    columns |= {"slope": tests.pop("mean")} | tests
    columns |= dict(zip(_FIGURES[1:], time_mean(monthly[:, 1:]), strict=True))
    return pl.DataFrame(columns, nan_to_null=True)
