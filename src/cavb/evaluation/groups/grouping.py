"""Which group each stock was in when a month began."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from jaxtyping import Float, Float64, Int

from cavb.evaluation.sample import Sample
from cavb.panel import Panel
from cavb.panel.ranks import centred_ranks
from cavb.storage.tables import NO_GROUP

SIZES = ("small", "medium", "large")
# Every entry of a study meets the same groups, so each process finds them once.
_FOUND: WeakKeyDictionary[Panel, tuple[range, list]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each test row's group, as a place in `names`. A cell is one group in one month."""

    by: str
    names: list[str]
    groups: Int[np.ndarray, " rows"]
    sample: Sample

    @cached_property
    def cells(self) -> Int[np.ndarray, " rows"]:
        return self.sample.months * len(self.names) + self.groups

    @property
    def count(self) -> int:
        """The number of cells."""
        return len(self.sample.whole) * len(self.names)

    def total(self, values: np.ndarray, rows: np.ndarray) -> Float64[np.ndarray, " cells"]:
        """Each cell's sum of the `values` of these `rows`."""
        return np.bincount(self.cells[rows], values, self.count).astype(np.float64)

    @cached_property
    def labels(self) -> dict[str, object]:
        """The columns that name the cells in a table."""
        groups = pl.Series(self.names).gather(np.arange(self.count) % len(self.names))
        return {"by": self.by, "group": groups, "month": self.sample.dates.repeat(len(self.names))}


def groupings(sample: Sample) -> list[Grouping]:
    """By size if the test months have caps, and by sector if they have sectors."""
    months, found = _FOUND.get(sample.panel, (None, []))
    if months != sample.whole.months:
        found = list(_find(sample))
        _FOUND[sample.panel] = sample.whole.months, found
    return [Grouping(by, names, groups, sample) for by, names, groups in found]


def _find(sample: Sample) -> Iterator[tuple[str, list[str], np.ndarray]]:
    if sample.has_caps:
        thirds = np.concatenate(sample.each_month(size_groups, sample.caps))
        yield "size", [*SIZES, NO_GROUP][: max(thirds.max() + 1, len(SIZES))], thirds
    if sample.panel.has("sectors"):
        sectors = pl.Series(sample.panel.sectors[sample.whole.rows])
        if names := sorted(set(sectors.unique()) - {""}):
            labels = [*names, ""] if (sectors == "").any() else names
            places = sectors.cast(pl.Enum(labels)).to_physical().to_numpy().astype(int)
            yield "sector", [name or NO_GROUP for name in labels], places


def size_groups(caps: Float[np.ndarray, " N"]) -> Int[np.ndarray, " N"]:
    """Each stock's third of the month by cap, from 0, or 3 if it has none. Ties stay together."""
    known = caps > 0
    groups = np.full(len(caps), len(SIZES))
    # Twice a stock's place from the bottom, to the middle of its step, is a whole number.
    places = (2 * centred_ranks(caps[known]) + known.sum()).astype(int)
    groups[known] = len(SIZES) * places // max(2 * int(known.sum()), 1)
    return groups
