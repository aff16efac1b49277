"""A panel's characteristics a month at a time, with their gaps left as gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float32, UInt8

from cavb.data.preprocessing.raw import RawValues
from cavb.errors import DataError
from cavb.panel import Panel
from cavb.panel.threads import in_threads
from cavb.portfolio.limits import beyond_microcaps

Result = TypeVar("Result")


class View(NamedTuple):
    """How a sort weights its stocks, equal or value, and whether it holds microcaps."""

    weighting: str
    microcaps: bool


@dataclass(frozen=True, eq=False)
class Months:
    """`span` runs from the first to the last month in which `fewest` stocks have a return.

    A dummy is a characteristic with two values in all. `highest` is each one's highest value, and
    `known` has a bit for each characteristic of each row, which is set where there is a value.
    """

    panel: Panel
    raw: RawValues
    fewest: int
    microcap_share: float
    span: range
    is_dummy: Bool[np.ndarray, " P"]
    highest: Float32[np.ndarray, " P"]
    known: UInt8[np.ndarray, "bytes rows"]

    @classmethod
    def of(cls, panel: Panel, raw: RawValues, fewest: int, microcap_share: float) -> Self:
        if not len(used := np.flatnonzero(panel.moments.count >= fewest)):
            raise DataError(
                f"No month has {fewest:,} stocks with a return: the most is "
                f"{panel.moments.count.max():,}.\nGive a wider panel, or lower --min-stocks."
            )
        distinct = [
            np.unique(each[~np.isnan(each)]) for each in panel.profile.distinct.swapaxes(0, 1)
        ]
        is_dummy = np.array([len(each) == 2 for each in distinct])
        highest = np.array([each.max(initial=-np.inf) for each in distinct], np.float32)
        known = np.zeros((-(-len(distinct) // 8), len(raw.columns[0])), np.uint8)
        for place, column in enumerate(raw.columns):
            known[place // 8] |= np.isfinite(column).view(np.uint8) << place % 8
        span = range(used[0], used[-1] + 1)
        known = known.take(raw.rows, axis=1)
        return cls(panel, raw, fewest, microcap_share, span, is_dummy, highest, known)

    @property
    def used(self) -> list[int]:
        """The months in which enough stocks have a return."""
        return [t for t in self.span if self.panel.moments.count[t] >= self.fewest]

    def each(self, function: Callable[[int], Result]) -> list[Result]:
        """Its result for each of the `used` months."""
        return in_threads(function, self.used)

    def rows(self, t: int) -> slice:
        return self.panel.rows(t, t + 1)

    def members(self, t: int, view: View) -> Bool[np.ndarray, " N"]:
        """The month's stocks that a sort may hold. Only the plainest holds those with no cap."""
        caps = self.panel.caps[self.rows(t)]
        if not view.microcaps:
            return beyond_microcaps(caps, self.microcap_share)
        return caps > 0 if view.weighting == "value" else np.ones(len(caps), bool)

    def values(self, t: int) -> Float32[np.ndarray, "P N"]:
        """In their own units, with NaN for a gap."""
        values = self.raw.gather(self.rows(t))
        values[np.isinf(values)] = np.nan
        return values

    def ranks(
        self, t: int, members: Bool[np.ndarray, " N"] | None = None
    ) -> Float32[np.ndarray, "P members"]:
        """The panel's ranks from -1 to 1, but with NaN for a gap and with a dummy at -1 or 1."""
        rows = self.rows(t)
        chosen = slice(None) if members is None or members.all() else np.flatnonzero(members)
        ranks = np.array(self.panel.characteristics[rows][chosen].T, order="C")
        for place in np.flatnonzero(self.is_dummy).tolist():
            values = self.raw.columns[place][self.raw.rows[rows][chosen]]
            ranks[place] = np.where(values == self.highest[place], 1, -1)
        places = np.arange(len(ranks))
        bits = self.known[:, rows][:, chosen].take(places // 8, axis=0)
        bits &= (1 << places % 8).astype(np.uint8)[:, None]
        is_known = (bits > 0).astype(np.float32)
        with np.errstate(invalid="ignore"):  # Making 0 / 0 is several times faster than a mask.
            ranks *= is_known
            ranks /= is_known
        return ranks
