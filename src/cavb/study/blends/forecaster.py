"""A user's blend as a forecaster. A study and a saved blend both use this one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Forecaster
from cavb.evaluation.predictions import market_mean
from cavb.models.blend import Blend, Signal, Weighting
from cavb.models.blend_record import BlendRecord
from cavb.panel import Past
from cavb.study.blends.entries import Source
from cavb.study.walk import forecast_month

# A value is wild if it lies beyond the middle 90% of its month by this many times their range.
WILD = 3


def tamed(values: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
    """With wild values pulled in, since one would flatten the rest of a standardised signal.

    Normal values are left alone up to 11 standard deviations.
    """
    # In the precision in which a study stores forecasts, so that a saved blend repeats it.
    values = values.astype(np.float32).astype(np.float64)
    if np.isnan(values).all():
        return values
    low, high = np.nanquantile(values, [0.05, 0.95])
    margin = WILD * (high - low) or np.inf
    return values.clip(low - margin, high + margin)


@dataclass(eq=False)
class MarketMean:
    """The equal-weighted market's mean return in all earlier months.

    `months` has each one's sum of returns and number of stocks, by calendar month.
    """

    months: dict[int, tuple[float, int]] = field(default_factory=dict)

    def __call__(self, past: Past) -> Float64[np.ndarray, " 1"]:
        for month in past.earlier:
            if month.past.month not in self.months:
                self.months[month.past.month] = month.moments.zr[-1], int(month.moments.count)
        earlier = [row for month, row in self.months.items() if month < past.month]
        totals, counts = np.reshape(earlier, (-1, 2)).T
        return np.array([market_mean(totals, counts)])


@dataclass(eq=False)
class MemberSignal:
    """A member's values with their sign. A characteristic has no `forecaster`.

    `view` gives the past as that forecaster was fitted to see it.
    """

    source: Source
    forecaster: Forecaster | None
    view: Callable[[Past], Past] = lambda past: past
    _latest: tuple[Past, np.ndarray] | None = field(default=None, init=False)

    def __call__(self, past: Past) -> Float64[np.ndarray, " N"]:
        if self._latest is None or self._latest[0] is not past:
            own = self.forecaster
            values = forecast_month(own, self.view(past)) if own else past[self.source.name]
            self._latest = past, self.source.sign * tamed(values)
        return self._latest[1]


class UsersBlend(Blend):
    """A member counts as neutral on a stock that it lacks. One that all lack has no forecast."""

    signals: Mapping[str, MemberSignal]

    @classmethod
    def of(
        cls,
        members: Sequence[MemberSignal],
        weights: Weighting | tuple[float, ...],
        level: Signal,
        record: BlendRecord,
        unrecorded: int,
    ) -> Self:
        """The `record` has the months before `unrecorded`, and later ones join it as they pass."""
        signals = {each.source.label: each for each in members}
        return cls(signals, level, weights, record, unrecorded)

    def predict(self, past: Past) -> Float64[np.ndarray, " N"]:
        returns = self.forecast(past).returns
        lacking = [np.isnan(signal(past)) for signal in self.signals.values()]
        return np.where(np.all(lacking, axis=0), np.nan, returns)
