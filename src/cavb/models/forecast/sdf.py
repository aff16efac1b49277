"""What the models of the stochastic discount factor (SDF) share: its portfolio, tuning and scale.

The SDF is 1 − R, where R is the return of the portfolio with the highest Sharpe ratio. A model
learns a signal s(z) from a stock's characteristics by minimising the mean of (1 − R)². Among N
stocks the weights are (s − mean s) / √N: they sum to zero, and a thin month counts for little.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import TANGENCY_VOLATILITY
from cavb.errors import FitError, require
from cavb.models.base import Fitted
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.scaling import (
    centred_returns,
    mean_return,
    require_traded_months,
    traded_months,
)
from cavb.panel import Past, Window

# Fewer months say too little about a Sharpe ratio to choose by it.
FEWEST_HELD_OUT = 6
# The least correlation with returns that a signal is credited with, so that it still ranks stocks.
LEAST_CORRELATION = 0.005


class FittedSDF(FittedForecaster):
    """A signal, and the numbers in `info` that turn it into weights and forecasts.

    `spread` is the signal's standard deviation across stocks. For each unit of that, `slope` is a
    stock's expected return and `volatility` is the portfolio's. `level` is the mean past return.
    """

    @abstractmethod
    def signal(self, past: Past) -> Float[np.ndarray, " N"]: ...

    def centred_signal(self, past: Past) -> Float64[np.ndarray, " N"]:
        signal = self.signal(past).astype(np.float64)
        return signal - signal.mean() if len(signal) else signal

    def predict(self, past: Past) -> Float64[np.ndarray, " N"]:
        return self.info["level"] + self.info["slope"] * self._standardised(past)

    def tangency(self, past: Past) -> Float64[np.ndarray, " N"]:
        weights = self._standardised(past) / np.sqrt(len(past.characteristics))
        return weights * TANGENCY_VOLATILITY / self.info["volatility"]

    def _standardised(self, past: Past) -> Float64[np.ndarray, " N"]:
        return self.centred_signal(past) / self.info["spread"]


@dataclass(frozen=True)
class TrackRecord:
    """How a signal did in some months, scaled to a standard deviation of one across stocks.

    Attributes
    ----------
    returns : Its portfolio's.
    stocks : How many had a return.
    spread : Its standard deviation before it was scaled.
    dispersion : That of the stocks' returns.
    """

    returns: Float64[np.ndarray, " months"]
    stocks: Float64[np.ndarray, " months"]
    spread: float
    dispersion: float

    @classmethod
    def of(cls, fitted: FittedSDF, window: Window) -> "TrackRecord":
        sums = []
        for month in traded_months(window):
            observed = ~np.isnan(month.returns)
            signal = fitted.centred_signal(month.past.subset(observed))
            returns = centred_returns(month)[observed]
            sums.append([len(signal), signal @ returns, signal @ signal, returns @ returns])
        stocks, products, signal_squares, return_squares = np.array(sums).T
        if not products.any():
            raise FitError(
                f"its portfolio earns nothing in {window}, where the characteristics or the "
                "returns are the same for all stocks. Leave such months out with --start or --end"
            )
        spread = float(np.sqrt(signal_squares.sum() / stocks.sum()))
        dispersion = float(np.sqrt(return_squares.sum() / stocks.sum()))
        return cls(products / np.sqrt(stocks) / spread, stocks, spread, dispersion)

    @property
    def volatility(self) -> float:
        """For one month, or months that are all alike, the size of the return."""
        return float(self.returns.std() or abs(self.returns[0]))

    @property
    def sharpe(self) -> float:
        """A year, before costs."""
        return float(np.sqrt(12) * self.returns.mean() / self.volatility)

    @property
    def slope(self) -> float:
        """Of the stocks' returns on the signal, times t² / (t² + 1) since luck inflates it."""
        slope = self.returns @ np.sqrt(self.stocks) / self.stocks.sum()
        variance = self.volatility**2 / self.stocks.sum()
        return float(max(slope**3 / (slope**2 + variance), LEAST_CORRELATION * self.dispersion))


@dataclass(frozen=True, kw_only=True)
class SDFModel(ForecastModel):
    """It takes the one of `penalties` whose portfolio has the best Sharpe ratio in validation.

    The slope and volatility come from those months too. In the months that it was fitted on, a
    flexible portfolio earns nearly the same in each, which would overstate one and hide the other.
    """

    penalties: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.penalties, "penalties is empty.\nList at least one, such as penalties = [1].")

    def check(self, train: Window, validation: Window) -> None:
        require_traded_months(train)

    def fit_untuned(self, train: Window, seed: int) -> FittedForecaster:
        """With the middle penalty. Its forecast is its signal, which has no scale."""
        fitted = self._repeat(train, seed, {"penalty": self.penalties[len(self.penalties) // 2]})
        return replace(fitted, info=fitted.info | {"level": 0.0, "slope": 1.0, "spread": 1.0})

    @abstractmethod
    def _candidates(self, train: Window, held_out: Window, seed: int) -> Sequence[FittedSDF]:
        """A fit for each of the `penalties`, with all that `_repeat` needs in its `info`."""

    @abstractmethod
    def _repeat(self, train: Window, seed: int, tuned: dict[str, Any]) -> FittedSDF:
        """A fit on other months, with the settings in a candidate's `info`."""

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        self.check(train, validation)
        earlier, held_out = _hold_out(train, validation)
        tuned = first or self._tune(earlier, held_out, seed)
        info = tuned.info | {"level": mean_return(train)}
        if not first and earlier.months == train.months:
            return replace(tuned, info=info)
        # The new signal has seen the held-out months, so only its spread is measured again.
        final = self._repeat(train, seed, info)
        stages = final.stages if first else tuned.stages + final.stages
        spread = TrackRecord.of(final, held_out).spread
        return replace(final, stages=stages, info=info | {"spread": spread})

    def _tune(self, train: Window, held_out: Window, seed: int) -> Fitted:
        candidates = self._candidates(train, held_out, seed)
        records = [TrackRecord.of(each, held_out) for each in candidates]
        best = int(np.argmax([record.sharpe for record in records]))
        trials = [
            {"settings": {"penalty": penalty}, "score": record.sharpe, "chosen": place == best}
            for place, (penalty, record) in enumerate(zip(self.penalties, records, strict=True))
        ]
        scale = {name: getattr(records[best], name) for name in ("spread", "slope", "volatility")}
        info = candidates[best].info | scale | {"trials": trials}
        # Candidates that were solved together share a stage.
        stages = {stage.name: stage for each in candidates for stage in each.stages}
        return replace(candidates[best], stages=tuple(stages.values()), info=info)


def _hold_out(train: Window, validation: Window) -> tuple[Window, Window]:
    """The months to fit candidates on, and those to judge them on.

    Too few validation months are joined by the last quarter of the training months.
    """
    if len(traded_months(validation)) >= FEWEST_HELD_OUT:
        return train, validation
    traded = np.array(train.months)[train.moments.count > 1]
    edge = int(traded[3 * len(traded) // 4])
    return (
        replace(train, months=range(train.months.start, edge)),
        replace(train, months=range(edge, validation.months.stop)),
    )
