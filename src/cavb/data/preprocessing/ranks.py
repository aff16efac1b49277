"""Cross-sectional ranks, each month by itself."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float32, Float64, Int, Int64, Real

from cavb.data.preprocessing.raw import RawValues
from cavb.panel import Profile
from cavb.panel.threads import in_threads

# A float32 widened to float64 leaves its last 29 bits zero. With each value's place written there,
# a plain sort also gives the order, several times faster than an argsort.
_PLACE = 2**29 - 1
_GAP = 2.0**200  # Above every float32.
_ZERO = 2.0**-300  # Zero with a place in it would be subnormal, which a processor may flush.
# Values ranked at a time: few enough to stay in the processor's cache.
_CHUNK = 2**17
# A rank among fewer of a sector's stocks says little.
FEWEST_IN_SECTOR = 5
NO_SECTOR = -1
# A sector, a rank and a place each take this many bits of the number that is sorted.
_BITS = 21
_FIELD = 2**_BITS - 1


def rank_months(
    columns: Sequence[Float32[np.ndarray, " source_rows"]],
    rows: Int[np.ndarray, " rows"],
    offsets: Int64[np.ndarray, " months+1"],
    sectors: Int[np.ndarray, " rows"] | None = None,
) -> tuple[Float32[np.ndarray, "rows P"], Profile, Float32[np.ndarray, " rows"]]:
    """Gather `rows` of each column and rank them within the months that `offsets` marks out.

    Given each row's sector, as a code or `NO_SECTOR`, it ranks within those too.
    Also returns each row's coverage: its share of the columns that its month has any value of.
    """
    months, width = len(offsets) - 1, len(columns)
    ranks, coverage = np.empty((len(rows), width), np.float32), np.empty(len(rows), np.float32)
    profile = Profile(np.zeros((months, width), np.int64), np.full((months, width, 3), np.nan))

    def rank_month(t: int) -> None:
        span = slice(offsets[t], offsets[t + 1])
        values = RawValues(columns, rows).gather(span)
        known = np.isfinite(values)
        present = known.sum(axis=0, dtype=np.int16)
        for part in chunks(values):
            values[part], profile.observed[t, part], profile.distinct[t, part] = rank_rows(
                values[part]
            )
            if sectors is not None:
                values[part] = within_sectors(values[part], known[part], sectors[span])
        if sectors is not None:  # So that a column which only tells sectors apart is left out.
            flat = ~values.any(axis=1)
            profile.distinct[t, flat] = profile.distinct[t, flat, :1]
        ranks[span] = values.T
        coverage[span] = present / max(np.count_nonzero(profile.observed[t]), 1)

    in_threads(rank_month, np.flatnonzero(np.diff(offsets)))
    return ranks, profile, coverage


def chunks(values: Float32[np.ndarray, "P N"]) -> list[slice]:
    """The runs of rows to rank at a time."""
    step = max(_CHUNK // values.shape[1], 1)
    return [slice(start, start + step) for start in range(0, len(values), step)]


def rank_rows(
    values: Float32[np.ndarray, "P N"],
) -> tuple[Float32[np.ndarray, "P N"], Int64[np.ndarray, " P"], Float64[np.ndarray, "P 3"]]:
    """2 × rank / (n + 1) − 1 among the n values present; ties averaged, gaps at the median.

    Also returns each row's part of the `Profile`.
    """
    width, stocks = values.shape
    ordered, places = sort_rows(values)
    present = np.array([row.searchsorted(_GAP) for row in ordered])
    # Twice the rank, less n + 1: whole numbers, so that only the division rounds.
    scaled = np.arange(1, 2 * stocks, 2, dtype=np.float32) - present[:, None].astype(np.float32)
    _average_ties(scaled, ordered)
    scaled /= (present[:, None] + 1).astype(np.float32)

    each, last = np.arange(width), np.maximum(present - 1, 0)
    median = (scaled[each, last // 2] + scaled[each, present // 2]) / 2 * (present > 0)
    for row, first_gap, middle in zip(scaled, present, median, strict=True):
        row[first_gap:] = middle
    ranks = np.empty((width, stocks), np.float32)
    ranks.ravel()[places] = scaled

    second = np.array([row.searchsorted(row[0], "right") for row in ordered]) % stocks
    distinct = np.stack([ordered[:, 0], ordered[each, last], ordered[each, second]], axis=1)
    distinct[distinct == _GAP] = np.nan
    return ranks, present, distinct - _ZERO


def within_sectors(
    ranks: Float32[np.ndarray, "P N"],
    known: Bool[np.ndarray, "P N"],
    sectors: Int[np.ndarray, " N"],
) -> Float32[np.ndarray, "P N"]:
    """The `ranks` of the `known` values, taken again within each sector as `rank_rows` would.

    A stock keeps its rank among all stocks if it has no sector, or if fewer than
    `FEWEST_IN_SECTOR` of its sector's stocks have the characteristic. A characteristic that
    varies within no sector is zero for every stock.
    """
    labels, codes, sizes = np.unique(sectors, return_inverse=True, return_counts=True)
    starts, stocks = sizes.cumsum() - sizes, np.arange(len(sectors))
    # One sort puts each sector's stocks together, in order, with their gaps last.
    levels = np.where(known, (ranks + 1) * (_FIELD // 2), _FIELD).astype(np.int64)
    ordered = np.sort(levels << _BITS | (codes << 2 * _BITS | stocks), axis=1)
    places = (ordered & _FIELD) + len(sectors) * np.arange(len(ranks))[:, None]
    ordered >>= _BITS
    is_gap = ordered & _FIELD == _FIELD
    present = sizes - np.add.reduceat(is_gap, starts, axis=1, dtype=np.int64)

    peers = present.astype(np.float32).repeat(sizes, axis=1)
    scaled = (2 * (stocks - starts.repeat(sizes)) + 1).astype(np.float32) - peers
    _average_ties(scaled, ordered)
    scaled /= peers + 1
    middle = np.maximum(present - 1, 0) // 2, present // 2
    below, above = (np.take_along_axis(scaled, starts + each, axis=1) for each in middle)
    np.copyto(scaled, ((below + above) / 2).repeat(sizes, axis=1), where=is_gap)

    is_ranked = ((present >= FEWEST_IN_SECTOR) & (labels != NO_SECTOR)).repeat(sizes, axis=1)
    found = np.empty(ranks.shape, np.float32)
    found.ravel()[places] = np.where(is_ranked, scaled, ranks.ravel()[places])
    found[is_ranked.any(axis=1) & ~(is_ranked & (scaled != 0)).any(axis=1)] = 0
    return found


def sort_rows(values: Float32[np.ndarray, "P N"]) -> tuple[np.ndarray, np.ndarray]:
    """Each row in order, with its gaps last, and where in the flattened array each value was."""
    ordered = values.astype(np.float64, order="C")
    ordered += _ZERO
    np.fmin(ordered, _GAP, out=ordered)
    ordered[values == -np.inf] = _GAP
    bits = ordered.view(np.int64)
    bits |= np.arange(values.size).reshape(values.shape)
    ordered.sort(axis=1)
    places = bits & _PLACE
    bits ^= places
    return ordered, places


def _average_ties(ranks: Float32[np.ndarray, "P N"], ordered: Real[np.ndarray, "P N"]) -> None:
    flat, values = ranks.ravel(), ordered.ravel()
    repeats = np.zeros(len(flat) + 1, bool)
    np.equal(values[1:], values[:-1], out=repeats[1:-1])
    repeats[:: ranks.shape[1]] = False
    first, last = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
    flat[repeats[1:] | repeats[:-1]] = np.repeat((flat[first] + flat[last]) / 2, last - first + 1)
