"""A run of consecutive months and the characteristics chosen for it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float32
from numpy.typing import ArrayLike

from cavb.panel.moments import Moments
from cavb.panel.months import month_label
from cavb.panel.panel import Panel
from cavb.panel.section import CrossSection


@dataclass(frozen=True, eq=False)
class Window:
    """A view of a panel. It copies nothing: a model must ignore the columns that are False."""

    panel: Panel
    months: range
    columns: Bool[np.ndarray, " P"]

    def __len__(self) -> int:
        return len(self.months)

    def __iter__(self) -> Iterator[CrossSection]:
        return (self.panel.sections[t] for t in self.months)

    def __str__(self) -> str:
        first, last = (self.panel.first_month + t for t in (self.months[0], self.months[-1]))
        return f"{month_label(first)} to {month_label(last)}"

    @property
    def rows(self) -> slice:
        return self.panel.rows(self.months.start, self.months.stop)

    @property
    def moments(self) -> Moments:
        return self.panel.moments[self.months.start : self.months.stop]

    @property
    def squares(self) -> float:
        """The sum of its squared returns."""
        return float(self.panel.squares[self.months.start : self.months.stop].sum())

    @property
    def fingerprint(self) -> str:
        digests = self.panel.digests[self.months.start : self.months.stop]
        return hashlib.sha256(digests.tobytes() + self.columns.tobytes()).hexdigest()

    def table(self, values: ArrayLike) -> Float32[np.ndarray, "panel_months ..."]:
        """A value for each month of the window, in a table with a row for each month of the panel.

        The other rows are zero, and their number is rounded up. Every window's table then has
        the same shape, even once the panel has gained a few months, so none recompiles.
        """
        values = np.asarray(values)
        table = np.zeros((-(-len(self.panel) // 128) * 128, *values.shape[1:]), np.float32)
        table[self.months] = values
        return table

    def through(self, later: "Window") -> "Window":
        """This window, extended to the end of one that follows it."""
        return replace(self, months=range(self.months.start, later.months.stop))
