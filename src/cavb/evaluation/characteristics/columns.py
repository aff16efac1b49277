"""Statistics of one month's stocks, for many variables at once. NaN is a gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float32, Float64
from numpy.typing import ArrayLike

# A variance below this share of the mean square is the rounding of float32 sums.
_ROUNDING = 1e-5


def quantiles(values: Float[np.ndarray, "P N"], levels: ArrayLike) -> Float64[np.ndarray, "L P"]:
    """As `numpy.nanquantile` along the stocks, which would take one variable at a time."""
    ordered, each = np.sort(values, axis=1), np.arange(len(values))
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0)
    places = np.multiply.outer(levels, last)
    below, above = (
        ordered[each, to(places).astype(int)].astype(float) for to in (np.floor, np.ceil)
    )
    return below + places % 1 * (above - below)


def zero_filled(values: Float[np.ndarray, "P N"]) -> Float[np.ndarray, "P N"]:
    """With zero for each gap. This is several times faster than a mask."""
    return np.fmax(values, 0) + np.fmin(values, 0)


def centred(values: Float[np.ndarray, "P N"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value less its variable's mean, and zero for a gap; then the means and the counts."""
    known = ~np.isnan(values)
    counts, deviations = np.count_nonzero(known, axis=1), zero_filled(values).astype(np.float64)
    means = deviations.sum(axis=1) / np.maximum(counts, 1)
    deviations -= means[:, None]
    deviations *= known
    return deviations, means, counts


@dataclass(frozen=True, eq=False)
class Ranks:
    """Ranks from -1 to 1 in the form that correlations over the stocks with two values need."""

    known: Float32[np.ndarray, "P N"]
    values: Float32[np.ndarray, "P N"]
    squares: Float32[np.ndarray, "P N"]

    @classmethod
    def of(cls, ranks: Float32[np.ndarray, "P N"]) -> Self:
        values = zero_filled(ranks)
        return cls((~np.isnan(ranks)).astype(np.float32), values, values * values)

    def crossed(self, other: "Ranks", fewest: int) -> Float32[np.ndarray, "P Q"]:
        """The correlation of each of these variables with each of the `other`'s."""
        sums, squares = self.values @ other.known.T, self.squares @ other.known.T
        theirs = (
            (sums.T, squares.T)
            if other is self
            else (self.known @ other.values.T, self.known @ other.squares.T)
        )
        pairs, products = self.known @ other.known.T, self.values @ other.values.T
        return _pearson(pairs, products, sums, squares, *theirs, fewest)

    def paired(self, other: "Ranks", fewest: int) -> Float32[np.ndarray, " P"]:
        """The correlation of each of these variables with the `other`'s in the same place."""
        pairs, products = np.vecdot(self.known, other.known), np.vecdot(self.values, other.values)
        ours = np.vecdot(self.values, other.known), np.vecdot(self.squares, other.known)
        theirs = np.vecdot(other.values, self.known), np.vecdot(other.squares, self.known)
        return _pearson(pairs, products, *ours, *theirs, fewest)


@np.errstate(divide="ignore", invalid="ignore")
def _pearson(
    pairs: np.ndarray,
    xy: np.ndarray,
    x: np.ndarray,
    xx: np.ndarray,
    y: np.ndarray,
    yy: np.ndarray,
    fewest: int,
) -> np.ndarray:
    """From sums over the pairs. NaN if they are too few, or if either side does not vary."""
    first, second = xx - x * x / pairs, yy - y * y / pairs
    is_known = (pairs >= fewest) & (first > _ROUNDING * xx) & (second > _ROUNDING * yy)
    return np.where(is_known, (xy - x * y / pairs) / np.sqrt(first * second), np.nan).clip(-1, 1)
