"""Stocks ranked within their groups: the ranks, and the top and bottom deciles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Float64, Int

from cavb.evaluation.groups.grouping import Grouping
from cavb.evaluation.sample import Sample
from cavb.portfolio.sorts import FEWEST_RANKED, enough_months


def ascending(sample: Sample, values: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " known"]:
    """The rows that have a value, month by month from the lowest to the highest."""
    rows = sample.by_month(np.arange(len(values)))
    order = np.concatenate([each[values[each].argsort()] for each in rows])
    return order[~np.isnan(values[order])]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Some `rows`, cell by cell, in the order of their `values`."""

    grouping: Grouping
    rows: Int[np.ndarray, " ranked"]
    cells: Int[np.ndarray, " ranked"]
    values: Float[np.ndarray, " ranked"]

    @classmethod
    def of(cls, grouping: Grouping, order: np.ndarray, values: np.ndarray) -> Self:
        """From the `ascending` order of the values."""
        # A stable sort of small integers takes linear time.
        cells = grouping.cells.astype(np.min_scalar_type(grouping.count))[order]
        rows = order[cells.argsort(kind="stable")]
        return cls(grouping, rows, grouping.cells[rows], values[rows])

    def among(self, kept: Bool[np.ndarray, " rows"]) -> Self:
        if (own := kept[self.rows]).all():
            return self
        return type(self)(self.grouping, self.rows[own], self.cells[own], self.values[own])

    def ranks(self) -> Float64[np.ndarray, " rows"]:
        """Centred within each cell, and zero for a row not ranked. Ties share their mean."""
        cells, below, tied, stocks = self._ties()
        ranks = np.zeros(len(self.grouping.cells))
        ranks[self.rows] = np.repeat(below + (tied - stocks[cells]) / 2, tied)
        return ranks

    def ends(self) -> tuple[Int[np.ndarray, " held"], Float64[np.ndarray, " held"]]:
        """The rows of each cell's top decile and then of its bottom one, with their signed shares.

        The rule is that of `cavb.portfolio.sorts`: tied stocks share the places that are left.
        """
        cells, below, tied, stocks = self._ties()
        varies = np.bincount(cells, minlength=len(stocks)) > 1
        places = np.where(varies & (stocks >= FEWEST_RANKED), stocks // 10, 0)[cells]
        rows, shares = [], []
        for sign, ahead in ((1, stocks[cells] - below - tied), (-1, below)):
            held = ahead < places
            rows.append(self.rows[np.repeat(held, tied)])
            share = np.minimum((places[held] - ahead[held]) / tied[held], 1)
            shares.append(np.repeat(sign * share, tied[held]))
        return np.concatenate(rows), np.concatenate(shares)

    def _ties(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each run of equal values: its cell, the cell's stocks below it, and its length.

        Last come the number of stocks in each cell.
        """
        is_new = np.ones(len(self.rows), bool)
        is_new[1:] = (self.values[1:] != self.values[:-1]) | (self.cells[1:] != self.cells[:-1])
        starts = np.flatnonzero(is_new)
        edges = self.cells.searchsorted(np.arange(self.grouping.count + 1))
        cells = self.cells[starts]
        return cells, starts - edges[cells], np.diff(starts, append=len(is_new)), np.diff(edges)


def long_short(
    grouping: Grouping, rows: np.ndarray, shares: np.ndarray, sizes: Float[np.ndarray, " rows"]
) -> Float64[np.ndarray, " rows"]:
    """From the `ends`, a dollar long and a dollar short in each cell, in proportion to `sizes`.

    A group that can be sorted in too few months holds nothing.
    """
    held, sides = shares * sizes[rows], 2 * grouping.cells[rows] + (shares < 0)
    totals = np.bincount(sides, np.abs(held), 2 * grouping.count)
    traded = (totals[::2] > 0).reshape(-1, len(grouping.names))
    often = np.array([enough_months(each.sum(), len(each)) for each in traded.T])
    weights = held / totals[sides] * often[grouping.groups[rows]]
    return np.bincount(rows, weights, len(sizes)).astype(np.float64, copy=False)
