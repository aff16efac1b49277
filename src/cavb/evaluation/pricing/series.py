"""Named monthly returns on a study's test months, which may have gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Bool, Float64

from cavb.evaluation.significance import FEWEST_MONTHS, by_history


@dataclass(frozen=True, eq=False)
class MonthlyReturns:
    """A set of assets or factors. `values` is NaN where one has no return."""

    names: list[str]
    values: Float64[np.ndarray, "months series"]

    @classmethod
    def of(cls, table: pl.DataFrame, label: str, months: pl.Series) -> Self:
        """From rows of a `label`, a `month` and a `value`. The `months` ascend."""
        names = table[label].cast(pl.String).unique(maintain_order=True)
        columns = table[label].cast(pl.String).cast(pl.Enum(names)).to_physical().to_numpy()
        values = np.full((len(months), len(names)), np.nan)
        values[months.search_sorted(table["month"]).to_numpy(), columns] = table["value"].to_numpy()
        return cls(names.to_list(), values)

    @classmethod
    def joined(cls, sets: Sequence[Self]) -> Self:
        names = [name for each in sets for name in each.names]
        return cls(names, np.hstack([each.values for each in sets]))

    @property
    def complete(self) -> Bool[np.ndarray, " months"]:
        """The months in which all have a return."""
        return ~np.isnan(self.values).any(axis=1)

    def only(self, kept: Bool[np.ndarray, " series"]) -> Self:
        names = [name for name, keep in zip(self.names, kept, strict=True) if keep]
        return type(self)(names, self.values[:, kept])

    def by_history(
        self, months: Bool[np.ndarray, " months"]
    ) -> Iterator[tuple[Bool[np.ndarray, " months"], list[int]]]:
        """Each subset of these `months` that some have returns in, and their columns."""
        return by_history(~np.isnan(self.values) & months[:, None])

    def balanced(
        self, months: Bool[np.ndarray, " months"]
    ) -> tuple[Bool[np.ndarray, " months"], np.ndarray]:
        """The months and columns of a large block with no gap, within these `months`.

        Series are added from the longest down, for as long as gives the most returns. So a
        short one is left out, and so is a month that many lack.
        """
        known = ~np.isnan(self.values) & months[:, None]
        order = np.argsort(-known.sum(axis=0), kind="stable")
        shared = np.logical_and.accumulate(known[:, order], axis=1)
        lengths = shared.sum(axis=0)
        sizes = lengths * np.arange(1, len(order) + 1) * (lengths >= FEWEST_MONTHS)
        last = int(sizes.argmax()) if sizes.any() else int((lengths == lengths[0]).sum()) - 1
        return shared[:, last], np.sort(order[: last + 1])
