"""Several signals as one forecast, whose weights and scale come from their own earlier months."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Forecaster
from cavb.models.blend_record import PRIOR_SKILL, BlendRecord, dispersion
from cavb.panel import CrossSection, Past

Signal = Callable[[Past], Float[np.ndarray, " N"]]
Weighting = Literal["equal", "learned"]

# The skill expected of a blend's part along a factor model's loadings, and of the rest. What a
# factor earned in the training months was mostly luck, so less of that part comes true.
SPLIT_PRIORS = 0.04, 0.075


def standardised(signal: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
    """With a mean of zero and a variance of one. A gap, or a signal that is flat, is zero."""
    known = signal[~np.isnan(signal)].astype(np.float64)
    if len(known) < 2 or known.std() <= 1e-9 * abs(known.mean()):
        return np.zeros(len(signal))
    return np.nan_to_num((signal - known.mean()) / known.std())


@dataclass(frozen=True, eq=False)
class BlendedForecast:
    """A month's forecast: the `level`, plus each signal's `contributions`.

    It has two parts, each with its own of the `skills`. One is what lies along any `loadings` of
    the `standardised` signals' mean under the `factor_weights`. The other is what lies across them
    of the mean under the `weights`.
    """

    past: Past
    level: float
    signals: Float64[np.ndarray, "N M"]
    weights: Float64[np.ndarray, " M"]
    factor_weights: Float64[np.ndarray, " M"]
    loadings: Float[np.ndarray, "N K"]
    skills: Float64[np.ndarray, " 2"]

    @cached_property
    def _split(self) -> Float64[np.ndarray, "N M 2"]:
        """Each signal's share of the two parts."""
        if not len(self.signals):
            return np.zeros((*self.signals.shape, 2))
        centred = self.loadings - self.loadings.mean(axis=0)
        along = centred @ np.linalg.lstsq(centred, self.signals, rcond=1e-6)[0]
        first, second = (each * self._unit(each) for each in (self.factor_weights, self.weights))
        return np.stack([along * first, (self.signals - along) * second], axis=-1)

    def _unit(self, weights: Float64[np.ndarray, " M"]) -> float:
        """What gives the signals' weighted mean a variance of one."""
        spread = (self.signals @ weights).std() if len(self.signals) else 0
        return 1 / spread if spread > 1e-9 else 0.0

    @property
    def parts(self) -> Float64[np.ndarray, "N 2"]:
        return self._split.sum(axis=1)

    @property
    def skill(self) -> float:
        """Of the blend as a whole: the forecasts' standard deviation over the dispersion."""
        return float((self.parts @ self.skills).std() if self.scale else self.skills[1])

    @property
    def scale(self) -> float:
        """What one stock's forecast gains if its weighted mean of the signals rises by one."""
        return float(self.skills[1] * dispersion(self.past) * self._unit(self.weights))

    @property
    def contributions(self) -> Float64[np.ndarray, "N M"]:
        return dispersion(self.past) * self._split @ self.skills

    @property
    def returns(self) -> Float64[np.ndarray, " N"]:
        return self.level + self.contributions.sum(axis=1)


@dataclass(eq=False)
class Blend(Forecaster):
    """The `signals` are standardised in each month, averaged, and scaled by the skill so far.

    The `record` has the months before `unrecorded`, and the later ones join it as they pass.
    The forecasts' mean is that of the forecasts of `level`. The `weighting` may be fixed numbers.

    A few factors' luck swamps the record of a whole blend. So with a factor model's `loadings`,
    the part of the blend that lies along them gets a scale of its own. That part comes from the
    signals that are `on_factors`, if any of those has a weight.
    """

    signals: Mapping[str, Signal]
    level: Signal
    weighting: Weighting | tuple[float, ...]
    record: BlendRecord
    unrecorded: int
    loadings: Callable[[Past], Float[np.ndarray, "N K"]] | None = None
    on_factors: Collection[str] = ()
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
                self.record = self.record.then(month, made.signals, made.parts)
                self.unrecorded = month.past.month + 1

    def _forecast(self, past: Past) -> BlendedForecast:
        if self._latest is None or self._latest.past is not past:
            record = self.record.before(past.month)
            signals = np.column_stack([standardised(each(past)) for each in self.signals.values()])
            known = (levels := self.level(past))[~np.isnan(levels)]
            weights = self._weights(record)
            for_factors = weights * [name in self.on_factors for name in self.signals]
            self._latest = BlendedForecast(
                past,
                level=float(known.mean()) if len(known) else 0.0,
                signals=signals,
                weights=weights,
                factor_weights=for_factors if for_factors.any() else weights,
                loadings=self.loadings(past) if self.loadings else signals[:, :0],
                skills=record.skills(
                    np.array(SPLIT_PRIORS if self.loadings else [PRIOR_SKILL] * 2)
                ),
            )
        return self._latest

    def _weights(self, record: BlendRecord) -> Float64[np.ndarray, " M"]:
        if self.weighting == "learned":
            return record.learned_weights()
        fixed = (
            np.ones(len(self.signals)) if self.weighting == "equal" else np.array(self.weighting)
        )
        return fixed / fixed.sum()
