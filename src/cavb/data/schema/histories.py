"""A table's rows as each stock's history, so that a row can find the months around it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool, Int


@dataclass(frozen=True, eq=False)
class Histories:
    """`rows` lists the table's rows by stock and then by month, as do `stocks` and `months`.

    A position in that order is called a place.
    """

    rows: Int[np.ndarray, " places"]
    stocks: Int[np.ndarray, " places"]
    months: Int[np.ndarray, " places"]

    @classmethod
    def of(cls, keys: pl.DataFrame) -> Self:
        """From the `month` and `id` of a `PlainPanel`."""
        stocks, months = keys["id"].to_physical().to_numpy(), keys["month"].to_numpy()
        rows = pl.Series(stocks.astype(np.int64) << 32 | months).arg_sort().to_numpy()
        return cls(rows.astype(np.intp), stocks[rows], months[rows])

    def ordered(self, column: pl.Series) -> np.ndarray:
        """The column's value at each place. A missing number is NaN."""
        return column.to_numpy()[self.rows]

    @cached_property
    def steps(self) -> Int[np.ndarray, " places"]:
        """The months since the stock's previous row; 0 for its first."""
        same_stock = self.stocks[1:] == self.stocks[:-1]
        return np.append(0, np.diff(self.months) * same_stock)

    @cached_property
    def unbroken(self) -> tuple[Int[np.ndarray, " places"], Int[np.ndarray, " places"]]:
        """The first and the last place of the run of consecutive months that each place is in."""
        return runs(self.steps == 1)


def runs(
    continues: Bool[np.ndarray, " places"],
) -> tuple[Int[np.ndarray, " places"], Int[np.ndarray, " places"]]:
    """The first and the last place of each place's run. A place `continues` the one before it."""
    starts = np.flatnonzero(~continues | (np.arange(len(continues)) == 0))
    lengths = np.diff(starts, append=len(continues))
    return np.repeat(starts, lengths), np.repeat(starts + lengths - 1, lengths)
