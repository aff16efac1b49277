"""What the factor models share whose loadings belong to a stock, whatever its characteristics."""

import numpy as np
from jaxtyping import Float64, Int, Shaped

from cavb.models.factor.base import FittedFactors


class FittedByStock(FittedFactors):
    """The array `average` has the average stock's loadings, which a new stock is given."""

    @property
    def slopes(self) -> Float64[np.ndarray, "P+1 K"]:
        slopes = np.zeros((len(self.arrays["columns"]) + 1, self.k))
        slopes[-1] = self.arrays["average"]
        return slopes


def positions(
    wanted: Shaped[np.ndarray, " N"], among: Shaped[np.ndarray, " M"]
) -> Int[np.ndarray, " N"]:
    """Where each value stands in the sorted array `among`, or -1 if it is not there."""
    if not len(among):
        return np.full(len(wanted), -1)
    places = among.searchsorted(wanted).clip(max=len(among) - 1)
    return np.where(among[places] == wanted, places, -1)
