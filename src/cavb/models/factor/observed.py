"""Observed factors, such as Fama and French's, with each stock's betas from its own past."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float, Float32, Float64, Int64, Shaped

from cavb.errors import DataError, FitError, require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.factor.base import FactorSettings
from cavb.models.factor.by_stock import FittedByStock, positions
from cavb.months import month_label
from cavb.panel import CrossSection, Past, Window
from cavb.panel.moments import RANK_TOLERANCE, pseudo_inverse


class FittedObserved(FittedByStock):
    """`covariance` is that of the factors in the fit's months."""

    model: "Observed"

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        model, average = self.model, self.arrays["average"]
        months = [month for month in past.earlier[-model.beta_months :] if month.moments.count]
        factors = np.reshape([self.factors(month) for month in months], (-1, self.k))
        ids, rows = np.unique(past.ids, return_inverse=True)
        # Slopes on what the average betas leave over are shrunk towards zero.
        left_over = _returns_of(ids, months) - factors @ average
        slopes = _ridge_slopes(left_over, factors, model.prior_months * self.arrays["covariance"])
        slopes[np.isfinite(left_over).sum(axis=1) < model.min_months] = 0
        return (average + slopes)[rows]

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """The month's row of the factor file, which only a month with no returns may lack."""
        if _lacks_factors(month):
            raise FitError(
                f"the factor file lacks a factor in {month_label(month.past.month)}. "
                "Give a file that has them all in that month, or stop before it with --end"
            )
        return np.nan_to_num(month.observed_factors.astype(np.float64))


@dataclass(frozen=True, kw_only=True)
class Observed(FactorSettings):
    """A stock's betas are its slopes on the factors over the last `beta_months`, with an intercept.

    They are shrunk towards the average stock's, which count for `prior_months` of its own returns;
    zero gives ordinary least squares. A stock with fewer than `min_months` has the average betas.
    """

    description = "The factor file's factors, with each stock's betas from its own earlier months"

    refit: bool = True
    beta_months: int = 60
    prior_months: float = 48.0
    min_months: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("beta_months", "min_months")
        self._require_positive("prior_months", or_zero=True)
        require(
            self.min_months <= self.beta_months,
            f"No stock can have min_months = {self.min_months} of its last {self.beta_months} "
            "months.\nLower min_months, or raise beta_months.",
        )

    @property
    def is_random(self) -> bool:
        return False

    @property
    def series(self) -> set[str]:
        return {"factor_file"}

    @property
    def memory(self) -> int:
        return self.beta_months

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedObserved

    def check(self, train: Window, validation: Window) -> None:
        k = train.panel.observed_factors.shape[1]
        require(
            k,
            "The model observed has no factors of its own.\n"
            "Give a monthly table of factor returns with --factor-file.",
        )
        # Premia and risk come from every earlier month, not only from those of the fit.
        earlier = validation.panel.sections[: validation.months.stop]
        lacking = [month_label(month.past.month) for month in earlier if _lacks_factors(month)]
        if lacking:
            raise DataError(
                f"The factor file lacks a factor in {len(lacking)} of the months with returns "
                f"(first: {lacking[0]}, last: {lacking[-1]}), and the model observed needs them.\n"
                "Give a file that covers them, or leave them out with --start or --end."
            )
        months = min(self.beta_months, np.count_nonzero(train.moments.count))
        require(
            k + 1 < months,
            f"Betas on the factor file's {k} factors cannot be estimated from {months} months.\n"
            f"Give fewer factors, or raise --train-months and beta_months to at least {k + 2}.",
        )

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        """The average betas are those of one regression over all stocks and months."""
        began = time.perf_counter()
        months = [month for month in train if month.moments.count]
        counts = np.array([month.moments.count for month in months])
        means = np.array([np.nanmean(month.returns, dtype=np.float64) for month in months])
        factors = np.array([month.observed_factors for month in months], np.float64)
        shares = counts / counts.sum()
        centred = factors - shares @ factors
        covariance = (shares * centred.T) @ centred
        average = pseudo_inverse(covariance) @ (shares * means @ centred)
        arrays = {"average": average, "covariance": covariance, "columns": train.columns}
        seconds = time.perf_counter() - began
        stage = TrainingStage("least squares", "converged", 1, 1, 1, seconds, [], [])
        return FittedObserved(self, arrays, (stage,), {"k": len(average)})


def _lacks_factors(month: CrossSection) -> bool:
    return bool(month.moments.count and np.isnan(month.observed_factors).any())


def _ridge_slopes(
    returns: Float64[np.ndarray, "N T"],
    factors: Float64[np.ndarray, "T K"],
    penalty: Float64[np.ndarray, "K K"],
) -> Float64[np.ndarray, "N K"]:
    """Each stock's, with an intercept, over the months in which its return is not NaN."""
    k, observed = len(penalty), np.isfinite(returns)
    returns, weights = np.where(observed, returns, 0), observed.astype(np.float64)
    sums = weights @ factors
    means = sums / weights.sum(axis=1, keepdims=True).clip(min=1)
    squares = (factors[:, :, None] * factors[:, None]).reshape(-1, k * k)
    grams = (weights @ squares).reshape(-1, k, k) - sums[:, :, None] * means[:, None]
    products = returns @ factors - returns.sum(axis=1, keepdims=True) * means
    # A trace of ridge keeps collinear factors and short histories solvable with no penalty.
    least = RANK_TOLERANCE * (np.square(factors).sum() or 1) * np.eye(k)
    return np.linalg.solve(grams + penalty + least, products[..., None])[..., 0]


def _returns_of(
    ids: Shaped[np.ndarray, " N"], months: Sequence[CrossSection]
) -> Float32[np.ndarray, "N T"]:
    """Those stocks' returns in those months; NaN where there is none."""
    keys, order = _sorted_keys(ids)
    returns = np.empty((len(months), len(ids)), np.float32)
    for row, month in zip(returns, months, strict=True):
        if month not in _KEYED:
            theirs, places = _sorted_keys(month.ids)
            _KEYED[month] = theirs, month.returns[places]
        theirs, values = _KEYED[month]
        places = positions(keys, theirs)
        row[order] = np.where(places >= 0, values[places], np.nan)
    return returns.T


def _sorted_keys(ids: Shaped[np.ndarray, " N"]) -> tuple[Int64[np.ndarray, " N"], np.ndarray]:
    """The ids' 64-bit hashes, which match many times faster than text, and the order of those."""
    keys = np.fromiter(map(hash, ids.tolist()), np.int64, len(ids))
    order = keys.argsort()
    return keys[order], order


# Each month's sorted keys and returns, since every one of the next `beta_months` reads them.
_KEYED: WeakKeyDictionary[CrossSection, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()
