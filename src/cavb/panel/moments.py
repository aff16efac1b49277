"""A month's cross-products, which are all that the linear parts of any model need."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Float32, Float64, Int

# An eigenvalue this far below the largest is rounding error from collinear columns.
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Moments:
    """Z'Z and Z'r over the stocks that have a return. Z's last column is the constant.

    Leading axes, if any, run over months.
    """

    zz: Float64[np.ndarray, "*months P+1 P+1"]
    zr: Float64[np.ndarray, "*months P+1"]
    count: Int[np.ndarray, " *months"]

    @classmethod
    def of(
        cls, characteristics: Float32[np.ndarray, "N P"], returns: Float[np.ndarray, " N"]
    ) -> "Moments":
        observed = ~np.isnan(returns)
        z = with_constant(characteristics[observed])
        return cls(z.T @ z, z.T @ returns[observed].astype(np.float64), np.array(len(z)))

    def __getitem__(self, months: int | slice | np.ndarray) -> "Moments":
        return Moments(self.zz[months], self.zr[months], self.count[months])

    def select(self, columns: Bool[np.ndarray, " P"], constant: bool = True) -> "Moments":
        """The moments of some characteristics only."""
        keep = np.flatnonzero(np.append(columns, constant))
        zz = self.zz.take(keep, axis=-1).take(keep, axis=-2)
        return Moments(zz, self.zr.take(keep, axis=-1), self.count)

    def inverse(self, columns: Bool[np.ndarray, " P"]) -> Float64[np.ndarray, "used+1 used+1"]:
        """(Z'Z)⁻¹, for those characteristics and the constant."""
        if (key := columns.tobytes()) not in self.known:
            self.known[key] = pseudo_inverse(self.select(columns).zz)
        return self.known[key]

    @cached_property
    def known(self) -> dict[Hashable, np.ndarray]:
        """What has been worked out from these moments. Every model, K and seed asks the same."""
        return {}


def with_constant(characteristics: Float[np.ndarray, "N P"]) -> Float64[np.ndarray, "N P+1"]:
    z = np.ones((len(characteristics), characteristics.shape[1] + 1))
    z[:, :-1] = characteristics
    return z


def pseudo_inverse(gram: Float64[np.ndarray, "*months D D"]) -> Float64[np.ndarray, "*months D D"]:
    """The inverse of a cross-product matrix, within its span when it is singular."""
    values, vectors = np.linalg.eigh(gram)
    spanned = values > RANK_TOLERANCE * values[..., -1:]
    return (vectors / np.where(spanned, values, np.inf)[..., None, :]) @ vectors.mT


def has_enough_stocks(
    counts: Int[np.ndarray, " months"], unknowns: int | np.ndarray
) -> Bool[np.ndarray, " months"]:
    """The months with at least two returns for each unknown of a cross-sectional regression.

    With fewer, its estimates are arbitrary or so noisy that one month swamps any average.
    If no month is that large, every month with a return counts.
    """
    thick = counts >= 2 * unknowns
    return thick if thick.any() else counts > 0
