"""How a blend's signals did in months that they had not trained on, and what follows from that."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from jaxtyping import Float, Float64, Int64

from cavb.panel import CrossSection, Past

# Skill is the slope of returns, in units of their recent dispersion, on a standardised signal.
# It is about 1.5 times their correlation. Before any month is seen, it is believed to be this.
PRIOR_SKILL, PRIOR_DEVIATION = 0.06, 0.04
# With no skill at all, the forecast would no longer rank the stocks.
LEAST_SKILL = 0.002
# How far a signal's slope is believed to lie from the one that equal weights would give it.
WEIGHT_DEVIATION = 0.01
# A month counts half after so many months, or if it has only so many stocks.
HALF_LIFE, THIN_MONTH = 60, 100
# The variance of returns over their dispersion, and that dispersion where none is known.
RETURN_VARIANCE, USUAL_DISPERSION = 2.25, 0.08
# A few months cannot show how far months differ, so this many made-up ones are added to them.
MADE_UP_MONTHS = 3


def dispersion(past: Past) -> float:
    return past.dispersion if past.dispersion > 0 else USUAL_DISPERSION


@dataclass(frozen=True, eq=False)
class BlendRecord:
    """Mean products over each month's stocks, with returns in units of their recent dispersion.

    Attributes
    ----------
    months, stocks : Each month's number, and how many returns it had.
    products, grams : Of the standardised signals with the returns, and with each other.
    earned, sizes : The same for each of the blend's two parts, with the weights of the time.
    """

    months: Int64[np.ndarray, " T"]
    stocks: Int64[np.ndarray, " T"]
    products: Float64[np.ndarray, "T M"]
    grams: Float64[np.ndarray, "T M M"]
    earned: Float64[np.ndarray, "T 2"]
    sizes: Float64[np.ndarray, "T 2"]

    @classmethod
    def empty(cls, signals: int) -> Self:
        shapes = (signals,), (signals, signals), (2,), (2,)
        none = np.zeros(0, np.int64)
        return cls(none, none, *(np.zeros((0, *shape)) for shape in shapes))

    def before(self, month: int) -> Self:
        return type(self)(*(rows[self.months < month] for rows in vars(self).values()))

    def then(
        self,
        month: CrossSection,
        signals: Float64[np.ndarray, "N M"],
        parts: Float64[np.ndarray, "N 2"],
    ) -> Self:
        """With one more month, unless it has too few returns."""
        observed = ~np.isnan(month.returns)
        if (stocks := int(observed.sum())) < 2:
            return self
        returns = month.returns[observed].astype(np.float64) / dispersion(month.past)
        returns, signals, parts = returns - returns.mean(), signals[observed], parts[observed]
        sums = returns @ signals, signals.T @ signals, returns @ parts, (parts**2).sum(axis=0)
        row = month.past.month, stocks, *(each / stocks for each in sums)
        old = (getattr(self, each.name) for each in fields(self))
        return type(self)(*(np.concatenate([a, [b]]) for a, b in zip(old, row, strict=True)))

    def skills(self, priors: Float[np.ndarray, " 2"]) -> Float64[np.ndarray, " 2"]:
        """For each part, the mean of its slope so far and its prior, each weighted by precision."""
        if not len(self.months):
            return priors
        slopes, variances = self._slopes(self.earned, self.sizes)
        trust = PRIOR_DEVIATION**2 / (PRIOR_DEVIATION**2 + variances)
        return np.maximum(trust * slopes + (1 - trust) * priors, LEAST_SKILL)

    def learned_weights(self) -> Float64[np.ndarray, " M"]:
        """A regression of returns on the signals, shrunk to equal slopes. None is negative."""
        from scipy.optimize import nnls  # It takes long to load.

        size = self.products.shape[1]
        if len(self.months) < 2:
            return np.full(size, 1 / size)
        products, variances = self._slopes(self.products, np.ones_like(self.products))
        gram = np.tensordot(self._shares(), self.grams, 1) + 1e-6 * np.eye(size)
        # The products' errors are taken to be nearly as correlated as the signals are.
        noise = (0.9 * gram + 0.1 * np.eye(size)) * np.sqrt(np.outer(variances, variances))
        equal = np.ones(size) / np.sqrt(gram.sum())
        prior = PRIOR_DEVIATION**2 * np.outer(equal, equal) + WEIGHT_DEVIATION**2 * np.eye(size)
        by_data, by_prior = (np.linalg.inv(np.linalg.cholesky(each)) for each in (noise, prior))
        slopes = nnls(
            np.vstack([by_data @ gram, by_prior]),
            np.concatenate([by_data @ products, by_prior @ (PRIOR_SKILL * equal)]),
        )[0]
        return slopes / slopes.sum() if slopes.any() else np.full(size, 1 / size)

    def _shares(self) -> Float64[np.ndarray, " T"]:
        fading = 0.5 ** ((self.months[-1] - self.months) / HALF_LIFE)
        weights = fading * self.stocks / (self.stocks + THIN_MONTH)
        return weights / weights.sum()

    def _slopes(
        self, products: Float64[np.ndarray, "T columns"], sizes: Float64[np.ndarray, "T columns"]
    ) -> tuple[Float64[np.ndarray, " columns"], Float64[np.ndarray, " columns"]]:
        """Each column's slope, and its variance: clustered by month, and at least chance's."""
        shares = self._shares()
        size, months = (shares @ sizes).clip(1e-12), 1 / (shares @ shares)
        slopes = shares @ products / size
        chance = RETURN_VARIANCE * (shares @ (1 / self.stocks)) / size
        seen = months * (shares @ (products - slopes * sizes) ** 2) / size**2
        made_up = MADE_UP_MONTHS * (chance + (2 * PRIOR_DEVIATION) ** 2)
        return slopes, np.maximum((seen + made_up) / (months - 1 + MADE_UP_MONTHS), chance) / months
