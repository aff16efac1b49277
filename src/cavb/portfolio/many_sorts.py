"""A month's deciles on many characteristics at once, by the rules of `sorts.py`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float32, Float64

from cavb.data.preprocessing.ranks import sort_rows
from cavb.portfolio.sorts import FEWEST_RANKED, decile_edges

FEWEST_IN_END = FEWEST_RANKED // 10


@dataclass(frozen=True, eq=False)
class Deciles:
    """A sort for each of P characteristics. A stock whose value is NaN is in no decile.

    Tied stocks are split between the deciles that they straddle. But where one value fills all
    the middle deciles, as a rare dummy's zero does, an end holds only the stocks beyond that value.

    Attributes
    ----------
    returns : From the lowest values to the highest; NaN where there can be no sort.
    stocks : The number that were sorted.
    bounds : The values at which the bottom decile ends and the top one begins.
    levels : The weight, for each unit of size, of a stock that has no value, or one that is below
        the first bound, at it, between the two, at the second or above it.
    """

    returns: Float64[np.ndarray, "P 10"]
    stocks: Float64[np.ndarray, " P"]
    bounds: Float32[np.ndarray, "P 2"]
    levels: Float64[np.ndarray, "P 6"]

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def of(
        cls,
        values: Float32[np.ndarray, "P N"],
        sizes: Float[np.ndarray, " N"] | None,
        returns: Float[np.ndarray, " N"],
        fewest: int = FEWEST_RANKED,
    ) -> Self:
        """Weights are in proportion to the `sizes`, or equal. A missing return counts as zero."""
        width, count = values.shape
        if count < (fewest := max(fewest, FEWEST_RANKED)):
            nothing = np.full((width, 10), np.nan)
            return cls(
                nothing, nothing[:, 0], np.zeros((width, 2), np.float32), np.zeros((width, 6))
            )
        ordered, places = sort_rows(values)
        starts = count * np.arange(width)[:, None]
        places -= starts
        stocks = count - np.count_nonzero(np.isnan(values), axis=1)
        edges = decile_edges(stocks)
        # The ties that hold the place of each edge run from `first` up to `stop`.
        inside = np.minimum(edges.astype(int), np.maximum(stocks - 1, 0)[:, None])
        at_edges = np.take_along_axis(ordered, inside, axis=1)
        sought = np.stack([at_edges, np.nextafter(at_edges, np.inf)], axis=1)
        first, stop = np.stack(list(map(np.ndarray.searchsorted, ordered, sought)), axis=1)
        is_shared = at_edges[:, 1] == at_edges[:, 9]
        low = np.where(is_shared & (first[:, 1] > 0), first[:, 1], edges[:, 1])
        high = np.where(is_shared & (stop[:, 9] < stocks), stop[:, 9], edges[:, 9])
        edges[:, 1:10] = np.linspace(low, high, 9, axis=1)
        below = (edges - first) / (stop - first)  # The share of those ties that is below the edge.

        # Summing between the cuts, with the rows end to end, is faster than a running sum of all.
        cuts, at_cuts = np.unique([first + starts, stop + starts], return_inverse=True)

        def by_decile(amounts: np.ndarray) -> np.ndarray:
            parts = np.add.reduceat(amounts.take(places.ravel()), cuts[cuts < values.size])
            before, after = np.r_[0, parts.cumsum()][at_cuts]
            return np.diff(before + below * (after - before))

        earned = np.nan_to_num(returns.astype(np.float64))
        held = np.diff(edges) if sizes is None else by_decile(sizes.astype(np.float64))
        means = by_decile(earned if sizes is None else earned * sizes) / held
        short, long, zero = -1 / held[:, 0], 1 / held[:, 9], np.zeros(width)
        tied = short * below[:, 1], long * (1 - below[:, 9])
        levels = np.column_stack([zero, short, tied[0], is_shared * sum(tied), tied[1], long])

        varies = at_edges[:, 0] < at_edges[:, 10]
        failed = ~varies | (stocks < fewest) | (np.minimum(low, stocks - high) < FEWEST_IN_END)
        means[failed], levels[failed], at_edges[failed] = np.nan, 0, 0
        bounds = at_edges[:, [1, 9]].astype(np.float32)
        return cls(means, np.where(failed, np.nan, stocks), bounds, levels)

    def weights(
        self,
        values: Float32[np.ndarray, "P N"],
        sizes: Float[np.ndarray, " N"] | None,
        signs: Float[np.ndarray, " P"],
    ) -> Float64[np.ndarray, "P N"]:
        """A dollar long the top decile and short the bottom, or the reverse where the sign is -1.

        The `values` and `sizes` are those that were sorted.
        """
        level = (~np.isnan(values)).view(np.uint8)
        for bound in self.bounds.T[..., None]:
            level += (values >= bound).view(np.uint8)
            level += (values > bound).view(np.uint8)
        weights = np.empty(values.shape)
        for own, places, row in zip(self.levels * signs[:, None], level, weights, strict=True):
            own.take(places, out=row, mode="clip")
        if sizes is not None:
            weights *= sizes.astype(np.float64)
        return weights
