"""Cross-sectional ranks, each month by itself."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from jaxtyping import Float, Float32, Float64, Int, Int64

from cavb.panel import Profile


def rank_months(
    columns: Sequence[Float[np.ndarray, " source_rows"]],
    rows: Int[np.ndarray, " rows"],
    offsets: Int64[np.ndarray, " months+1"],
) -> tuple[Float32[np.ndarray, "rows P"], Profile]:
    """Gather `rows` of each column and rank them within the months that `offsets` marks out."""
    months, width = len(offsets) - 1, len(columns)
    ranks = np.empty((len(rows), width), np.float32)
    profile = Profile(np.zeros((months, width), np.int64), np.full((months, width, 3), np.nan))

    def rank_month(t: int) -> None:
        span = slice(offsets[t], offsets[t + 1])
        values = np.array([column[rows[span]] for column in columns], np.float64)
        month, profile.observed[t], profile.distinct[t] = rank_rows(values)
        ranks[span] = month.T

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        list(threads.map(rank_month, np.flatnonzero(np.diff(offsets))))
    return ranks, profile


def rank_rows(
    values: Float64[np.ndarray, "P N"],
) -> tuple[Float32[np.ndarray, "P N"], Int64[np.ndarray, " P"], Float64[np.ndarray, "P 3"]]:
    """2 × rank / (n + 1) − 1 among the n values present; ties averaged, gaps at the median.

    Also returns each row's part of the `Profile`. Overwrites the gaps in `values`.
    """
    width, stocks = values.shape
    gaps = ~np.isfinite(values)
    values[gaps] = np.inf  # Sorts last like NaN, but keeps NumPy on its vectorised sort.
    present = stocks - gaps.sum(axis=1)
    order = values.argsort(axis=1)
    order += stocks * np.arange(width)[:, None]
    ordered = values.take(order)

    starts_run = np.ones((width, stocks), bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts_run[:, 1:])
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=values.size)
    doubled = np.repeat(2 * starts + lengths + 1, lengths).reshape(width, stocks)
    doubled -= (2 * stocks * np.arange(width) + present + 1)[:, None]
    scaled = np.divide(doubled, (present + 1)[:, None], dtype=np.float32)

    each, last = np.arange(width), np.maximum(present - 1, 0)
    median = (scaled[each, last // 2] + scaled[each, present // 2]) / 2 * (present > 0)
    ranks = np.empty((width, stocks), np.float32)
    ranks.ravel()[order] = scaled
    np.copyto(ranks, median[:, None], where=gaps)

    second = (ordered > ordered[:, :1]).argmax(axis=1)
    distinct = np.stack([ordered[:, 0], ordered[each, last], ordered[each, second]], axis=1)
    distinct[np.isinf(distinct)] = np.nan
    return ranks, present, distinct
