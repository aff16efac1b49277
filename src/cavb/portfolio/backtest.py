"""What a portfolio earns after drift and trading costs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.portfolio.costs import ProportionalCost

# With less than this left of each dollar after a month, the capital is restored.
RUINED = 0.25
# The fewest stocks over which a portfolio that sets its own weights is traded.
FEWEST_HELD = 10


@dataclass(frozen=True, eq=False)
class Holdings:
    """One month's positions as fractions of capital, with the excess returns they met."""

    stocks: Int[np.ndarray, " N"]
    weights: Float64[np.ndarray, " N"]
    returns: Float[np.ndarray, " N"]
    risk_free: float

    @property
    def earned(self) -> float:
        """A position that reported no return earns zero."""
        return float((self.weights * np.nan_to_num(self.returns.astype(np.float64))).sum())

    @property
    def drifted(self) -> Float64[np.ndarray, " N"]:
        """The weights at the month's end, before any trade.

        Against the little that a ruinous month leaves, the positions would be hundreds of times
        the capital, and so would the next trades. Trading then goes on with a whole dollar again.
        """
        capital = 1 + self.risk_free + self.earned
        grown = self.weights * (1 + self.risk_free + np.nan_to_num(self.returns.astype(np.float64)))
        return grown / (capital if capital >= RUINED else 1)


@dataclass(frozen=True, eq=False)
class Backtest:
    """Monthly excess returns. `turnover` is the dollars bought plus sold for each of capital,
    and `missing` counts the positions that reported no return and so earned zero."""

    gross: Float64[np.ndarray, " months"]
    turnover: Float64[np.ndarray, " months"]
    cost: Float64[np.ndarray, " months"]
    net: Float64[np.ndarray, " months"]
    missing: Int[np.ndarray, " months"]


def backtest(months: Iterable[Holdings], cost_bps: float) -> Backtest:
    """Start from cash, and each month trade from the drifted weights to the new ones."""
    stocks, drifted = np.zeros(0, int), np.zeros(0)
    rows = []
    for month in months:
        _, position = np.unique(np.concatenate([month.stocks, stocks]), return_inverse=True)
        trades = np.bincount(position, np.concatenate([month.weights, -drifted]))
        rows.append((month.earned, np.abs(trades).sum(), np.isnan(month.returns).sum()))
        stocks, drifted = month.stocks, month.drifted
    gross, turnover, missing = np.array(rows).T
    cost = ProportionalCost(cost_bps).of_turnover(turnover)
    return Backtest(gross, turnover, cost, gross - cost, missing.astype(int))


def sharpe_ratio(returns: Float[np.ndarray, " months"]) -> float:
    """Annualised, from monthly excess returns. NaN if they do not vary."""
    if np.ptp(returns) == 0:
        return np.nan
    return float(np.sqrt(12) * returns.mean() / returns.std(ddof=1))
