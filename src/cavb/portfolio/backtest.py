"""What a portfolio earns after drift and trading costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.portfolio.costs import Rates, TradingCosts

# With less than this left of each dollar after a month, the capital is restored.
RUINED = 0.25
# The fewest stocks over which a portfolio that sets its own weights is traded.
FEWEST_HELD = 10


@dataclass(frozen=True, eq=False)
class Holdings:
    """One month's positions as fractions of capital, with the excess returns they met.

    With a row of `weights` for each of several portfolios, each result has one for each too.
    """

    stocks: Int[np.ndarray, " N"]
    weights: Float64[np.ndarray, "*portfolios N"]
    returns: Float[np.ndarray, " N"]
    risk_free: float

    @cached_property
    def earned(self) -> Any:
        """A position that reported no return earns zero."""
        return (self.weights * np.nan_to_num(self.returns.astype(np.float64))).sum(axis=-1)

    @property
    def growth(self) -> Any:
        """What each dollar of capital has become at the month's end, before costs.

        Against the little that a ruinous month leaves, the positions would be hundreds of times
        the capital, and so would the next trades. Trading then goes on with a whole dollar again.
        """
        capital = 1 + self.risk_free + self.earned
        return np.where(capital >= RUINED, capital, 1)[()]

    @property
    def drifted(self) -> Float64[np.ndarray, "*portfolios N"]:
        """The weights at the month's end, before any trade."""
        grown = self.weights * (1 + self.risk_free + np.nan_to_num(self.returns.astype(np.float64)))
        grown /= self.growth[..., None]
        return grown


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

    gross: Float64[np.ndarray, "months *portfolios"]
    turnover: Float64[np.ndarray, "months *portfolios"]
    spread: Float64[np.ndarray, "months *portfolios"]
    unit_impact: Float64[np.ndarray, "months *portfolios"]
    short: Float64[np.ndarray, "months *portfolios"]
    missing: Int[np.ndarray, "months *portfolios"]

    def net(self, costs: TradingCosts) -> Float64[np.ndarray, "months *portfolios"]:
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
        now, before = np.split(position, [len(month.stocks)])
        trades = _placed(month.weights, now, len(traded))
        trades -= _placed(held, before, len(traded))
        sizes, paid = np.abs(trades, out=trades), np.zeros((2, *trades.shape[:-1]))
        if quotes:
            latest[:, quotes[t].stocks] = quotes[t].rates
            paid = np.sum(Rates(*latest[:, traded]).paid(sizes), axis=-1)
        short = np.abs(np.minimum(month.weights, 0).sum(axis=-1))
        missing = np.count_nonzero(month.weights[..., np.isnan(month.returns)], axis=-1)
        rows.append((month.earned, sizes.sum(axis=-1), *paid, short, missing))
        stocks, held = month.stocks, month.drifted
    gross, turnover, spread, unit_impact, short, missing = np.array(rows).swapaxes(0, 1)
    return Backtest(gross, turnover, spread, unit_impact, short, missing.astype(int))


def _placed(
    weights: Float64[np.ndarray, "*portfolios N"], places: Int[np.ndarray, " N"], count: int
) -> Float64[np.ndarray, "*portfolios count"]:
    """The weights at these `places` among `count` stocks, and zero at the others."""
    if not len(places):
        return np.zeros((*weights.shape[:-1], count))
    sources = np.full(count, -1)
    sources[places] = np.arange(len(places))
    placed = weights.take(sources, axis=-1).astype(np.float64, copy=False)
    placed[..., sources < 0] = 0
    return placed


def sharpe_ratio(returns: Float[np.ndarray, " months"]) -> float:
    """Annualised, from monthly excess returns. NaN if they do not vary."""
    if np.ptp(returns) == 0:
        return np.nan
    return float(np.sqrt(12) * returns.mean() / returns.std(ddof=1))
