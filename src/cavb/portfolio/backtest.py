"""What a portfolio earns after drift and trading costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.portfolio.costs import Rates, TradingCosts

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
    def growth(self) -> float:
        """What each dollar of capital has become at the month's end, before costs.

        Against the little that a ruinous month leaves, the positions would be hundreds of times
        the capital, and so would the next trades. Trading then goes on with a whole dollar again.
        """
        capital = 1 + self.risk_free + self.earned
        return capital if capital >= RUINED else 1

    @property
    def drifted(self) -> Float64[np.ndarray, " N"]:
        """The weights at the month's end, before any trade."""
        grown = self.weights * (1 + self.risk_free + np.nan_to_num(self.returns.astype(np.float64)))
        return grown / self.growth


class Quotes(NamedTuple):
    """The rates at which all of a month's `stocks` could be traded."""

    stocks: Int[np.ndarray, " N"]
    rates: Rates


@dataclass(frozen=True, eq=False)
class Backtest:
    """Monthly excess returns before costs, and the parts from which any costs can be charged.

    Attributes
    ----------
    turnover : The dollars bought plus sold for each of capital.
    spread, unit_impact : What the trades paid of each of the `Rates`.
    short : The value of the short positions.
    missing : The number of positions that reported no return, and so earned zero.
    """

    gross: Float64[np.ndarray, " months"]
    turnover: Float64[np.ndarray, " months"]
    spread: Float64[np.ndarray, " months"]
    unit_impact: Float64[np.ndarray, " months"]
    short: Float64[np.ndarray, " months"]
    missing: Int[np.ndarray, " months"]

    def net(self, costs: TradingCosts) -> Float64[np.ndarray, " months"]:
        charges = costs.charges(self.turnover, self.spread, self.unit_impact, self.short)
        return self.gross - sum(charges.values())


def backtest(
    months: Iterable[Holdings], quotes: Sequence[Quotes] = (), opening: Holdings | None = None
) -> Backtest:
    """Each month, trade from the drifted weights to the new ones.

    It starts from cash, or from the `opening` weights. With `quotes` for each month it pays
    spreads and impact, and sells a stock that has left at its last rates.
    """
    stocks, held = (opening.stocks, opening.weights) if opening else (np.zeros(0, int), np.zeros(0))
    latest = np.zeros((2, 1 + max((each.stocks.max(initial=0) for each in quotes), default=0)))
    rows = []
    for t, month in enumerate(months):
        traded, position = np.unique(np.concatenate([month.stocks, stocks]), return_inverse=True)
        trades, paid = np.bincount(position, np.concatenate([month.weights, -held])), np.zeros(2)
        if quotes:
            latest[:, quotes[t].stocks] = quotes[t].rates
            paid = np.sum(Rates(*latest[:, traded]).paid(trades), axis=1)
        short = np.abs(month.weights[month.weights < 0]).sum()
        missing = np.isnan(month.returns[month.weights != 0]).sum()
        rows.append((month.earned, np.abs(trades).sum(), *paid, short, missing))
        stocks, held = month.stocks, month.drifted
    gross, turnover, spread, unit_impact, short, missing = np.array(rows).T
    return Backtest(gross, turnover, spread, unit_impact, short, missing.astype(int))


def sharpe_ratio(returns: Float[np.ndarray, " months"]) -> float:
    """Annualised, from monthly excess returns. NaN if they do not vary."""
    if np.ptp(returns) == 0:
        return np.nan
    return float(np.sqrt(12) * returns.mean() / returns.std(ddof=1))
