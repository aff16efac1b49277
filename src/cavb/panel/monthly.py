"""The moments of each month of a panel."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float32, Int64

from cavb.panel.moments import Moments
from cavb.panel.sealed import sealed
from cavb.panel.threads import in_threads
from cavb.panel.unformed import Rows, Unformed, outweighs_rows


def monthly_moments(
    characteristics: Float32[np.ndarray, "rows P"],
    returns: Float32[np.ndarray, " rows"],
    offsets: Int64[np.ndarray, " months+1"],
) -> Moments:
    months, width = len(offsets) - 1, characteristics.shape[1] + 1
    held = not outweighs_rows(len(returns), months, width - 1)
    zz, zr = np.empty((months if held else 0, width, width)), np.empty((months, width))
    count = np.empty(months, np.int64)

    def fill(t: int) -> None:
        rows = slice(offsets[t], offsets[t + 1])
        month = Moments.of(characteristics[rows], returns[rows])
        zr[t], count[t] = month.zr, month.count
        if held:
            zz[t] = month.zz

    in_threads(fill, range(months))
    return Moments(zz if held else unformed_products(characteristics, returns, offsets), zr, count)


def unformed_products(
    characteristics: Float32[np.ndarray, "rows P"],
    returns: Float32[np.ndarray, " rows"],
    offsets: Int64[np.ndarray, " months+1"],
) -> Unformed:
    """From no month's rows can those of another be reached."""
    months = (slice(start, stop) for start, stop in pairwise(offsets))
    return Unformed.of([Rows(sealed(characteristics[t]), sealed(returns[t])) for t in months])
