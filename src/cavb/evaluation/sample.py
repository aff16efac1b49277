"""The test months of all windows, end to end. Every model is scored on these rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Float32, Float64, Int

from cavb.evaluation.r2 import comparable_squares
from cavb.panel import Panel, Window, month_end
from cavb.portfolio.backtest import Backtest, Holdings, Quotes, backtest
from cavb.portfolio.book import Book, quotes_of
from cavb.portfolio.sorts import enough_months, top_decile


@dataclass(frozen=True, eq=False)
class Sample:
    windows: list[Window]

    @property
    def panel(self) -> Panel:
        return self.windows[0].panel

    @cached_property
    def whole(self) -> Window:
        return self.windows[0].through(self.windows[-1])

    @cached_property
    def dates(self) -> np.ndarray:
        return month_end(self.panel.first_month + np.array(self.whole.months))

    @cached_property
    def months(self) -> Int[np.ndarray, " rows"]:
        """Each row's month, counted from the first test month."""
        return np.repeat(
            np.arange(len(self.whole)), [len(each) for each in self.by_month(self.stocks)]
        )

    @property
    def stocks(self) -> Int[np.ndarray, " rows"]:
        return self.panel.stocks[self.whole.rows]

    @property
    def realized(self) -> Float32[np.ndarray, " rows"]:
        return self.panel.returns[self.whole.rows]

    @property
    def caps(self) -> Float32[np.ndarray, " rows"]:
        return self.panel.caps[self.whole.rows]

    @property
    def has_caps(self) -> bool:
        """Whether every month that has stocks has some with a market cap."""
        return all((caps > 0).any() for caps in self.by_month(self.caps) if len(caps))

    def keys(self, id_type: pl.DataType) -> pl.DataFrame:
        ids = pl.Series(self.panel.ids.tolist()).cast(id_type)
        return pl.DataFrame({"month": self.dates[self.months], "id": ids.gather(self.stocks)})

    def by_month(self, values: np.ndarray) -> list[np.ndarray]:
        edges = self.panel.offsets[self.whole.months.start : self.whole.months.stop + 1]
        return [values[start:stop] for start, stop in pairwise(edges - edges[0])]

    def each_month(self, function: Callable[..., Any], *arrays: np.ndarray) -> list[Any]:
        return list(map(function, *map(self.by_month, arrays)))

    def a_month_late(self, values: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        """Each stock's value in the calendar month before; NaN if it was not there."""
        return np.where(self.previous >= 0, values[self.previous], np.nan)

    @cached_property
    def previous(self) -> Int[np.ndarray, " rows"]:
        """Each stock's row in the calendar month before; −1 if it was not there."""
        places = self.months * len(self.panel.ids) + self.stocks  # They ascend.
        wanted = places - len(self.panel.ids)
        found = np.searchsorted(places, wanted)
        return np.where(places[found] == wanted, found, -1)

    def squares(
        self, predicted: Float[np.ndarray, " rows"], demean: bool = False
    ) -> Float64[np.ndarray, "2 months"]:
        """Each month's squared errors and squared returns, whose ratio gives an R²."""
        return comparable_squares(self.realized, predicted, self.months, len(self.whole), demean)

    def ends(
        self, forecast: Float[np.ndarray, " rows"], sizes: Float[np.ndarray, " rows"]
    ) -> tuple[Float64[np.ndarray, " rows"], Float64[np.ndarray, " rows"]]:
        """The weights of the top decile, and of the top less the bottom."""
        top, bottom = (
            np.concatenate(self.each_month(top_decile, signed, sizes))
            for signed in (forecast, -forecast)
        )
        return self.if_often_traded(top), self.if_often_traded(top - bottom)

    def if_often_traded(self, weights: Float64[np.ndarray, " rows"]) -> np.ndarray:
        """The weights of a sort, or none at all if it could be traded in too few months."""
        traded = sum(bool(month.any()) for month in self.by_month(weights))
        return weights if enough_months(traded, len(self.whole)) else np.zeros_like(weights)

    def rebalanced(self, targets: Float64[np.ndarray, " rows"], every: int) -> np.ndarray:
        """The weights of a portfolio that trades to these once in `every` months, and drifts."""
        if every == 1:
            return targets
        book = Book(self.panel)
        for month, target in zip(self.whole, self.by_month(targets), strict=True):
            book.follow(month, target, every)
        return book.weights

    def backtest(
        self, weights: Float[np.ndarray, " rows"], opening: Holdings | None = None
    ) -> Backtest:
        """Before costs, from cash or from the `opening` weights."""
        return backtest(self._holdings(weights), self.quotes, opening)

    @cached_property
    def quotes(self) -> list[Quotes]:
        return quotes_of(self.panel, self.whole.months)

    def _holdings(self, weights: np.ndarray) -> Iterator[Holdings]:
        panel = self.panel
        for t, month in zip(self.whole.months, self.by_month(weights), strict=True):
            held = np.flatnonzero(month != 0)
            rows = panel.offsets[t] + held
            yield Holdings(
                panel.stocks[rows], month[held], panel.returns[rows], float(panel.risk_free[t])
            )
