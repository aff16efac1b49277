"""The backtest of `cavb.portfolio.backtest`, for every group and month at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.evaluation.groups.grouping import Grouping
from cavb.evaluation.sample import Sample
from cavb.portfolio.backtest import RUINED
from cavb.portfolio.costs import Rates
from cavb.portfolio.schedule import is_due

Rows = Float64[np.ndarray, " rows"]


@dataclass(frozen=True, eq=False)
class Market:
    """What each test row earned, what it cost to trade, and where its stock is a month later."""

    sample: Sample

    @cached_property
    def returns(self) -> Rows:
        return np.nan_to_num(self.sample.realized.astype(np.float64))

    @cached_property
    def risk_free(self) -> Float[np.ndarray, " months"]:
        return self.sample.panel.risk_free[list(self.sample.whole.months)].astype(np.float64)

    @cached_property
    def following(self) -> Int[np.ndarray, " rows"]:
        """−1 for a stock that is not there."""
        previous = self.sample.previous
        following = np.full(len(previous), -1)
        following[previous[previous >= 0]] = np.flatnonzero(previous >= 0)
        return following

    @cached_property
    def rates(self) -> Float64[np.ndarray, "2 rows"] | None:
        quotes = self.sample.quotes
        return np.concatenate([each.rates for each in quotes], axis=1) if quotes else None


@dataclass(frozen=True, eq=False)
class GroupBooks:
    """If `separate`, each group is a portfolio with its own dollar of capital.

    Otherwise there is one portfolio, and each group gets its stocks' part of the results.
    """

    market: Market
    grouping: Grouping
    separate: bool

    def backtest(self, weights: Rows) -> dict[str, Float64[np.ndarray, " cells"]]:
        """Each cell's columns of group_backtests.parquet."""
        grouping, market = self.grouping, self.market
        held = np.flatnonzero(weights != 0)
        own, following = weights[held], market.following[held]
        books = (grouping.cells if self.separate else market.sample.months)[held]
        drifted, stays = self._drifted(held, own, books), self._stays(held)
        changes = weights.copy()
        changes[following[stays]] -= drifted[stays]
        traded = np.flatnonzero(changes != 0)
        # A stock that leaves its book is sold in the next month: at that month's rates if it has
        # them, and else at its last.
        gone, quoted = held[~stays], np.where(following < 0, held, following)[~stays]
        cells = np.r_[grouping.cells[traded], grouping.cells[gone] + len(grouping.names)]
        trades = np.abs(np.r_[changes[traded], drifted[~stays]])
        paid: dict[str, np.ndarray] = {"turnover": trades}
        if market.rates is not None:
            rates = Rates(*market.rates[:, np.r_[traded, quoted]])
            paid |= zip(("spread", "unit_impact"), rates.paid(trades), strict=True)
        count = grouping.count
        return {
            "gross": grouping.total(own * market.returns[held], held),
            "short": grouping.total(-own.clip(max=0), held),
            **dict.fromkeys(["spread", "unit_impact"], np.zeros(count)),
            **{name: np.bincount(cells, each, count)[:count] for name, each in paid.items()},
        }

    def rebalanced(self, targets: Rows, every: int) -> tuple["GroupBooks", Rows]:
        """Separate books that trade to the `targets` once in `every` months, and their weights.

        In between they drift, and a stock that changes its group stays in the book that holds it.
        """
        if every == 1:
            return self, targets
        sample, groups, weights = self.market.sample, self.grouping.groups, np.zeros(len(targets))
        books, first = groups.copy(), sample.panel.first_month + sample.whole.months.start
        for month, rows in enumerate(sample.by_month(np.arange(len(targets))), first):
            invested = np.bincount(books[rows], weights[rows] != 0, len(self.grouping.names))
            due = np.array([is_due(month, every, each) for each in invested[:, None]])
            reset = rows[due[books[rows]] | (due[groups[rows]] & (targets[rows] != 0))]
            weights[reset], books[reset] = targets[reset], groups[reset]
            held = rows[weights[rows] != 0]
            drifted = self._drifted(held, weights[held], books[held])
            stays = (following := self.market.following[held]) >= 0
            weights[following[stays]], books[following[stays]] = drifted[stays], books[held[stays]]
        return replace(self, grouping=replace(self.grouping, groups=books)), weights

    def _stays(self, held: np.ndarray) -> np.ndarray:
        """Whether each of these rows' stocks is in the same book a month later."""
        following, groups = self.market.following[held], self.grouping.groups
        if not self.separate:
            return following >= 0
        return (following >= 0) & (groups[following] == groups[held])

    def _drifted(self, held: np.ndarray, weights: np.ndarray, books: np.ndarray) -> np.ndarray:
        """The weights of these rows at their month's end, as `Holdings.drifted` has them.

        Rows with the same number in `books` share their capital.
        """
        months, returns = self.market.sample.months[held], self.market.returns[held]
        cash = 1 + self.market.risk_free[months]
        capital = cash + np.bincount(books, weights * returns)[books]
        return weights * (cash + returns) / np.where(capital >= RUINED, capital, 1)
