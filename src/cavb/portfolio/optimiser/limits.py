"""The kinds of limit. Each keeps one or more levels of a portfolio between `lower` and `upper`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

if TYPE_CHECKING:
    from cavb.portfolio.optimiser.problem import Problem

Stocks = Float[np.ndarray, " N"]
Levels = Float[np.ndarray, " L"]


@dataclass(frozen=True, eq=False)
class Limit:
    """A named range for some levels of a portfolio. An infinite end is no limit."""

    name: str
    lower: Levels | float = field(default=-np.inf, kw_only=True)
    upper: Levels | float = field(default=np.inf, kw_only=True)

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        raise NotImplementedError

    def unit(self) -> Levels | float:
        """The size against which a level's rounding error is judged."""
        return 1.0

    def excess(self, problem: "Problem", weights: Stocks) -> Levels:
        """How far each level is above its range (positive) or below it (negative)."""
        levels = self.levels(problem, weights)
        return levels - levels.clip(self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class Bounds(Limit):
    """A range for each stock's weight."""

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        return weights


@dataclass(frozen=True, eq=False)
class Linear(Limit):
    """A range for each of `rows @ weights`. One row may be given as a vector."""

    rows: Float[np.ndarray, "*L N"]

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", np.atleast_2d(np.asarray(self.rows, float)))

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        return self.rows @ weights

    def unit(self) -> Levels:
        largest = np.abs(self.rows).max(axis=1, initial=0)
        return np.where(largest > 0, largest, 1)


@dataclass(frozen=True, eq=False)
class Leverage(Limit):
    """An `upper` limit on longs plus shorts."""

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        return np.array([np.abs(weights).sum()])


@dataclass(frozen=True, eq=False)
class Turnover(Limit):
    """An `upper` limit on bought plus sold, with the `forced` sale of stocks that have left."""

    forced: float = field(default=0.0, kw_only=True)

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        return np.array([np.abs(weights - problem.held).sum() + self.forced])


@dataclass(frozen=True, eq=False)
class RiskCeiling(Limit):
    """An `upper` limit on `Problem.risk`: a standard deviation over the covariance's own period."""

    def levels(self, problem: "Problem", weights: Stocks) -> Levels:
        return np.array([problem.risk(weights)])

    def unit(self) -> Levels | float:
        return self.upper
