"""The stocks that the audit follows through time, and the returns around each of their rows.

A return's *lead* counts months from the last one that a row may know: lead 1 is the return that
the row is to predict, lead 0 the one before it, and so on.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool, Float32, Int

from cavb.data.preprocessing.ranks import chunks, rank_rows
from cavb.data.schema.plain import PlainPanel

# Each month gets as many stocks as this many values allow, within these bounds.
VALUES, FEWEST_STOCKS, MOST_STOCKS = 10_000_000, 150, 400
LONGEST_LEAD = 60

Grid = Float32[np.ndarray, "months stocks"]


@dataclass(frozen=True, eq=False)
class Sample:
    """`places` has a line for each of `months`, of places in the panel's histories; -1 is none."""

    plain: PlainPanel
    lag: int
    months: Int[np.ndarray, " months"]
    places: Int[np.ndarray, "months stocks"]

    @classmethod
    def draw(cls, plain: PlainPanel, among: pl.Series, lag: int) -> Self:
        """From the rows marked in `among`. The same stocks are kept from month to month."""
        histories = plain.histories
        places = np.flatnonzero(histories.ordered(among))
        # The golden ratio spreads the chosen stocks evenly over the ids.
        turn = (histories.stocks[places] * 0.6180339887498949 % 1 * 2**31).astype(np.int64)
        months = histories.months[places].astype(np.int64)
        order = pl.Series(months << 32 | turn).arg_sort().to_numpy()
        months, starts, counts = np.unique(months[order], return_index=True, return_counts=True)
        affordable = VALUES // (len(months) * (plain.characteristics.width + LONGEST_LEAD))
        slots = np.arange(min(np.clip(affordable, FEWEST_STOCKS, MOST_STOCKS), counts.max()))
        chosen = places[order[np.minimum(starts[:, None] + slots, len(order) - 1)]]
        return cls(plain, lag, months, np.where(slots < counts[:, None], chosen, -1))

    @cached_property
    def stocks(self) -> Int[np.ndarray, "months stocks"]:
        """Each entry's stock, numbered from zero."""
        stocks = self.plain.histories.stocks[self.places]
        return np.unique(stocks, return_inverse=True)[1].reshape(stocks.shape)

    def values(self, column: np.ndarray) -> Grid:
        """A column of the panel, NaN where it has a gap."""
        values = column[self._rows].astype(np.float32)
        return np.where((self.places >= 0) & np.isfinite(values), values, np.nan)

    def shifted(self, values: np.ndarray, months: int) -> np.ndarray:
        """The same stock's entry of a grid, one month later (1) or earlier (-1); NaN if none."""
        entries = self._neighbours[months]
        flat = values.reshape(*values.shape[:-2], -1)
        return np.where(entries >= 0, flat.take(entries, axis=-1), np.nan)

    def returns(self, lead: int) -> Grid:
        return self._at(self._returns, lead)

    def return_ranks(self, lead: int) -> Grid:
        """Each return's rank among all the stocks of its month, between -1 and 1."""
        return self._at(self._return_ranks, lead)

    def summed_returns(self, first: int | np.ndarray, last: int | np.ndarray) -> Grid:
        """The sum of the returns from one lead through another, as far as the stock has them.

        Each is less its month's mean, so that a sum that stops short can stand beside the others.
        """
        _, end = self._bounds
        start = np.minimum(self.places + self.lag + first - 1, end + 1)
        stop = np.minimum(self.places + self.lag + last, end + 1)
        sums = self._running_sums[stop] - self._running_sums[start]
        return np.where((self.places >= 0) & (stop > start), sums, np.nan).astype(np.float32)

    @property
    def leads_left(self) -> Int[np.ndarray, "months stocks"]:
        """The longest lead that each entry's stock reaches without a break."""
        return self._bounds[1] - self.places - self.lag + 1

    @property
    def leads_past(self) -> Int[np.ndarray, "months stocks"]:
        """The earliest lead that each entry's stock reaches without a break."""
        return self._bounds[0] - self.places - self.lag + 1

    @cached_property
    def exits(self) -> Bool[np.ndarray, "3 months stocks"]:
        """The entries that should be followed by a return, those of them that have none, in a
        blank cell or for want of a row, and those of these whose stock has one again later."""
        latest = self.plain.histories.months[~np.isnan(self._returns)].max(initial=0)
        held = ~np.isnan(self.returns(0)) & (self.months + self.lag <= latest)[:, None]
        lost = held & np.isnan(self.returns(1))
        return np.array([held, lost, lost & (self.places < self._earning[1])])

    @cached_property
    def arrivals(self) -> Bool[np.ndarray, "2 months stocks"]:
        """The entries whose own month has the stock's first return after a gap, and those with
        its first of all, unless the panel has only just begun."""
        own, before = (np.isnan(self.returns(lead - self.lag)) for lead in (1, 0))
        fresh = ~own & before & (self.months > self.months[0] + 1)[:, None]
        return np.array([self.places > self._earning[0], self.places == self._earning[0]]) & fresh

    def _at(self, values: np.ndarray, lead: int) -> Grid:
        first, last = self._bounds
        places = self.places + self.lag + lead - 1
        reached = (self.places >= 0) & (first <= places) & (places <= last)
        return np.where(reached, values.take(places, mode="clip"), np.nan)

    @cached_property
    def _rows(self) -> Int[np.ndarray, "months stocks"]:
        return self.plain.histories.rows[self.places]

    @cached_property
    def _bounds(self) -> list[Int[np.ndarray, "months stocks"]]:
        return [bound[self.places] for bound in self.plain.histories.unbroken]

    @cached_property
    def _earning(self) -> Int[np.ndarray, "2 months stocks"]:
        """The first and the last place at which each entry's stock has a return."""
        stocks, places = self.plain.histories.stocks, np.flatnonzero(~np.isnan(self._returns))
        ends = np.tile([[len(stocks)], [-1]], stocks.max() + 1)
        np.minimum.at(ends[0], stocks[places], places)
        np.maximum.at(ends[1], stocks[places], places)
        return ends[:, stocks[self.places]]

    @cached_property
    def _neighbours(self) -> dict[int, Int[np.ndarray, "months stocks"]]:
        entries = np.full(len(self.plain.keys) + 1, -1)
        entries[self.places] = np.arange(self.places.size).reshape(self.places.shape)
        first, last = self._bounds
        reached: dict[int, Bool[np.ndarray, "months stocks"]] = {
            -1: self.places > first,
            1: (self.places >= 0) & (self.places < last),
        }
        return {
            step: np.where(has, entries[self.places + step], -1) for step, has in reached.items()
        }

    @cached_property
    def _returns(self) -> Float32[np.ndarray, " places"]:
        return self.plain.histories.ordered(self.plain.keys["ret"])

    @cached_property
    def _return_ranks(self) -> Float32[np.ndarray, " places"]:
        ret = pl.col("ret")
        ranks = (2 * ret.rank() / (ret.count() + 1) - 1).over("month").cast(pl.Float32)
        return self.plain.histories.ordered(self.plain.keys.select(ranks).to_series())

    @cached_property
    def _running_sums(self) -> np.ndarray:
        months, returns = self.plain.histories.months, self._returns.clip(-1, 1)
        totals, counts = (
            np.bincount(months, v) for v in (np.nan_to_num(returns), ~np.isnan(returns))
        )
        return np.append(0, np.nancumsum(returns - (totals / counts.clip(1))[months]))


def ranked(values: Float32[np.ndarray, "*lines stocks"]) -> Float32[np.ndarray, "*lines stocks"]:
    """Ranks between -1 and 1 along the last axis. A gap stays NaN."""
    lines = values.reshape(-1, values.shape[-1])
    ranks = np.empty(lines.shape, np.float32)
    for part in chunks(lines):
        ranks[part] = np.where(np.isnan(lines[part]), np.nan, rank_rows(lines[part])[0])
    return ranks.reshape(values.shape)
