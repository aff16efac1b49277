"""A run of consecutive months and the characteristics chosen for it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float32
from numpy.typing import ArrayLike

from cavb.months import month_label
from cavb.panel.history_names import plain_width
from cavb.panel.moments import Moments
from cavb.panel.month import CrossSection
from cavb.panel.panel import Panel

_TABLE_MONTHS = 512


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive months of a panel. Iterating gives each as a `CrossSection`.

    It copies nothing, so `columns` marks the characteristics that a model should use.
    """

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
    def names(self) -> tuple[str, ...]:
        return self.panel.names

    @property
    def characteristics(self) -> Float32[np.ndarray, "rows P"]:
        """Those of every stock and month, with the months in order."""
        return self.panel.characteristics[self.rows]

    @property
    def returns(self) -> Float32[np.ndarray, " rows"]:
        """NaN where none was reported."""
        return self.panel.returns[self.rows]

    def observations(self) -> tuple[Float32[np.ndarray, "rows used"], Float32[np.ndarray, " rows"]]:
        """A copy of the `columns` in use and of the returns, for the rows that have a return."""
        observed = ~np.isnan(self.returns)
        return self.characteristics[np.ix_(observed, self.columns)], self.returns[observed]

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

        The other rows are zero, and their number is rounded up. Windows' tables then have
        the same shape, so that none recompiles.
        """
        values = np.asarray(values)
        table = np.zeros(
            (-(-len(self.panel) // _TABLE_MONTHS) * _TABLE_MONTHS, *values.shape[1:]), np.float32
        )
        table[self.months] = values
        return table

    @property
    def plain(self) -> "Window":
        """The same months without any history features."""
        own = np.arange(len(self.columns)) < plain_width(self.names)
        return replace(self, columns=self.columns & own)

    @property
    def nothing_after(self) -> "Window":
        """An empty window at this one's end, for a fit that has no validation months."""
        return replace(self, months=range(self.months.stop, self.months.stop))

    def through(self, later: "Window") -> "Window":
        """This window, extended to the end of one that follows it."""
        return replace(self, months=range(self.months.start, later.months.stop))

    def without_later_months(self) -> "Window":
        """The same window, of a panel that ends with it."""
        return replace(self, panel=self.panel.before(self.months.stop))
