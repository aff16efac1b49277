"""What every direct forecaster has, and the average of several seeds' fits."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from jaxtyping import Float

from cavb.contracts import Forecaster
from cavb.models.base import Fitted, Model
from cavb.panel import Past, Window


class FittedForecaster(Fitted, Forecaster):
    """A fitted model that forecasts returns from the past alone."""

    @abstractmethod
    def predict(self, past: Past) -> Float[np.ndarray, " N"]: ...

    def tangency(self, past: Past) -> Float[np.ndarray, " N"] | None:
        """Its own portfolio of the highest Sharpe ratio, if it was fitted to find one."""
        return None

    def shown(self, months: Window) -> Self:
        """With a record of these later months, if it learns from each month as it passes.

        They count only for forecasts of the months after them.
        """
        return self


@dataclass(frozen=True, kw_only=True)
class ForecastModel(Model):
    """The settings of a model whose fit is a `FittedForecaster`."""

    refit: bool = True

    def fit_untuned(self, train: Window, seed: int) -> FittedForecaster:
        """With its usual settings, for a blend that will set the scale of its forecasts."""
        return cast(FittedForecaster, self._fit_once(train, train.nothing_after, seed, None))

    def _completed(self, fitted: FittedForecaster, seen: Window) -> Fitted:
        return fitted.shown(seen)


@dataclass(frozen=True, eq=False)
class Average(Forecaster):
    """Several seeds of one forecaster, with equal weights."""

    members: tuple[FittedForecaster, ...]

    @property
    def before_refit(self) -> "Average":
        return Average(tuple(member.before_refit for member in self.members))

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return np.mean([member.predict(past) for member in self.members], axis=0, dtype=float)

    def tangency(self, past: Past) -> Float[np.ndarray, " N"] | None:
        found = [own for member in self.members if (own := member.tangency(past)) is not None]
        return np.mean(found, axis=0) if found else None
