"""Several signals as one forecast, whose weights and scale come from their own earlier months."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, Self

import numpy as np
from jaxtyping import Float, Float64, Int64
from scipy.optimize import nnls

from cavb.contracts import Forecaster
from cavb.panel import CrossSection, Past

Signal = Callable[[Past], Float[np.ndarray, " N"]]
Weighting = Literal["equal", "learned"]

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


def standardised(signal: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
    """With a mean of zero and a variance of one. A gap, or a signal that is flat, is zero."""
    known = signal[~np.isnan(signal)].astype(np.float64)
    if len(known) < 2 or known.std() <= 1e-9 * abs(known.mean()):
        return np.zeros(len(signal))
    return np.nan_to_num((signal - known.mean()) / known.std())


def dispersion(past: Past) -> float:
    return past.dispersion if past.dispersion > 0 else USUAL_DISPERSION


@dataclass(frozen=True, eq=False)
class BlendRecord:
    """How the standardised signals did in months that they had not trained on.

    Attributes
    ----------
    months, stocks : Each month's number, and how many returns it had.
    products, grams : The signals' mean products with the scaled returns, and with each other.
    skills : The blend's own, with the weights that it had at the time.
    """

    months: Int64[np.ndarray, " T"]
    stocks: Int64[np.ndarray, " T"]
    products: Float64[np.ndarray, "T M"]
    grams: Float64[np.ndarray, "T M M"]
    skills: Float64[np.ndarray, " T"]

    @classmethod
    def empty(cls, signals: int) -> Self:
        none = np.zeros(0, np.int64)
        return cls(none, none, np.zeros((0, signals)), np.zeros((0, signals, signals)), np.zeros(0))

    def before(self, month: int) -> Self:
        return type(self)(*(rows[self.months < month] for rows in vars(self).values()))

    def then(
        self, month: CrossSection, signals: Float64[np.ndarray, "N M"], blend: np.ndarray
    ) -> Self:
        """With one more month, unless it has too few returns."""
        observed = ~np.isnan(month.returns)
        if (stocks := int(observed.sum())) < 2:
            return self
        returns = month.returns[observed].astype(np.float64) / dispersion(month.past)
        returns, signals = (returns - returns.mean()) / stocks, signals[observed]
        gram, skill = signals.T @ signals / stocks, returns @ blend[observed]
        row = month.past.month, stocks, returns @ signals, gram, skill
        old = (getattr(self, each.name) for each in fields(self))
        return type(self)(*(np.concatenate([a, [b]]) for a, b in zip(old, row, strict=True)))

    def skill(self) -> float:
        """The mean of the months' skills and the prior's, each weighted by its precision."""
        if not len(self.months):
            return PRIOR_SKILL
        mean, variance = self._mean_and_variance(self.skills[:, None])
        trust = PRIOR_DEVIATION**2 / (PRIOR_DEVIATION**2 + variance[0])
        return max(float(trust * mean[0] + (1 - trust) * PRIOR_SKILL), LEAST_SKILL)

    def learned_weights(self) -> Float64[np.ndarray, " M"]:
        """A regression of returns on the signals, shrunk to equal slopes. None is negative."""
        size = self.products.shape[1]
        if len(self.months) < 2:
            return np.full(size, 1 / size)
        products, variances = self._mean_and_variance(self.products)
        gram = np.tensordot(self._shares(), self.grams, 1) + 1e-6 * np.eye(size)
        # The products' errors are taken to be as correlated as the signals are.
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

    def _mean_and_variance(
        self, monthly: Float64[np.ndarray, "T columns"]
    ) -> tuple[Float64[np.ndarray, " columns"], Float64[np.ndarray, " columns"]]:
        """Each column's mean, and that mean's variance.

        A few months cannot show how far months differ, so three made-up ones are added to them.
        """
        shares = self._shares()
        mean, months = shares @ monthly, 1 / (shares @ shares)
        chance = RETURN_VARIANCE * (shares @ (1 / self.stocks))
        squares = months * (shares @ (monthly - mean) ** 2) + 3 * (chance + 4 * PRIOR_DEVIATION**2)
        return mean, np.maximum(squares / (months + 2), chance) / months


@dataclass(frozen=True, eq=False)
class BlendedForecast:
    """A month's forecast in its parts: the `level`, and each signal's `contributions` to the rest.

    A contribution is a `standardised` signal times its weight and the `scale`.
    """

    past: Past
    level: float
    signals: Float64[np.ndarray, "N M"]
    weights: Float64[np.ndarray, " M"]
    skill: float

    @property
    def blend(self) -> Float64[np.ndarray, " N"]:
        return standardised(self.signals @ self.weights)

    @property
    def scale(self) -> float:
        spread = (self.signals @ self.weights).std() if len(self.signals) else 0
        return self.skill * dispersion(self.past) / spread if spread > 1e-9 else 0.0

    @property
    def contributions(self) -> Float64[np.ndarray, "N M"]:
        return self.scale * self.weights * self.signals

    @property
    def returns(self) -> Float64[np.ndarray, " N"]:
        return self.level + self.contributions.sum(axis=1)


@dataclass(eq=False)
class Blend(Forecaster):
    """The `signals` are standardised in each month, averaged, and scaled by the skill so far.

    The `record` has the months before `unrecorded`, and the later ones join it as they pass.
    The forecasts' mean is that of the forecasts of `level`. The `weighting` may be fixed numbers.
    """

    signals: Mapping[str, Signal]
    level: Signal
    weighting: Weighting | tuple[float, ...]
    record: BlendRecord
    unrecorded: int
    _latest: BlendedForecast | None = field(default=None, init=False)

    def predict(self, past: Past) -> Float64[np.ndarray, " N"]:
        return self.forecast(past).returns

    def forecast(self, past: Past) -> BlendedForecast:
        self.learn(past.earlier)
        return self._forecast(past)

    def learn(self, months: Iterable[CrossSection]) -> None:
        """Add to the record those of these months that it lacks."""
        for month in months:
            if month.past.month >= self.unrecorded:
                made = self._forecast(month.past)
                self.record = self.record.then(month, made.signals, made.blend)
                self.unrecorded = month.past.month + 1

    def _forecast(self, past: Past) -> BlendedForecast:
        if self._latest is None or self._latest.past is not past:
            record, size = self.record.before(past.month), len(self.signals)
            fixed = np.ones(size) if isinstance(self.weighting, str) else np.array(self.weighting)
            learned = self.weighting == "learned"
            weights = record.learned_weights() if learned else fixed / fixed.sum()
            signals = np.column_stack([standardised(each(past)) for each in self.signals.values()])
            known = (levels := self.level(past))[~np.isnan(levels)]
            level = float(known.mean()) if len(known) else 0.0
            self._latest = BlendedForecast(past, level, signals, weights, record.skill())
        return self._latest
