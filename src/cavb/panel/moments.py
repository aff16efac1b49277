"""A month's cross-products, which are all that the linear parts of any model need."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Float32, Float64, Int

from cavb.panel.unformed import Rows, Unformed, outweighs_rows
from cavb.panel.unformed import with_constant as with_constant

# An eigenvalue this far below the largest is rounding error from collinear columns.
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Moments:
    """Z'Z and Z'r over the stocks that have a return. Z's last column is the constant.

    Leading axes, if any, run over months. `products` holds Z'Z, unless it would outweigh the rows
    that make it. `total`, `times` and `spectrum` then work on those rows, where `zz` is costly.
    """

    products: Float64[np.ndarray, "*months P+1 P+1"] | Unformed
    zr: Float64[np.ndarray, "*months P+1"]
    count: Int[np.ndarray, " *months"]

    @classmethod
    def of(
        cls, characteristics: Float32[np.ndarray, "N P"], returns: Float[np.ndarray, " N"]
    ) -> "Moments":
        observed = ~np.isnan(returns)
        z = with_constant(characteristics[observed])
        zr, count = z.T @ returns[observed].astype(np.float64), np.array(len(z))
        if outweighs_rows(len(returns), 1, characteristics.shape[1]):
            return cls(Unformed.of([Rows(characteristics, returns)])[0], zr, count)
        return cls(z.T @ z, zr, count)

    def __getitem__(self, months: int | slice | np.ndarray) -> "Moments":
        return Moments(self.products[months], self.zr[months], self.count[months])

    @property
    def are_held(self) -> bool:
        return not isinstance(self.products, Unformed)

    @property
    def zz(self) -> Float64[np.ndarray, "*months P+1 P+1"]:
        return self.products.formed() if isinstance(self.products, Unformed) else self.products

    def total(self) -> Float64[np.ndarray, "P+1 P+1"]:
        """Z'Z summed over the months."""
        return self.products.total() if isinstance(self.products, Unformed) else self.zz.sum(axis=0)

    def times(
        self, left: Float64[np.ndarray, "*months K P+1"], rough: bool = False
    ) -> Float64[np.ndarray, "*months K P+1"]:
        """`left` Z'Z, with one `left` for all months or one for each. `rough` allows float32."""
        if isinstance(self.products, Unformed):
            return self.products.times(left.astype(np.float32 if rough else np.float64))
        return left @ self.products

    def select(self, columns: Bool[np.ndarray, " P"], constant: bool = True) -> "Moments":
        """The moments of some characteristics only."""
        keep = np.flatnonzero(np.append(columns, constant))
        zr = self.zr.take(keep, axis=-1)
        if isinstance(self.products, Unformed):
            return Moments(self.products.select(keep), zr, self.count)
        return Moments(self.products.take(keep, axis=-1).take(keep, axis=-2), zr, self.count)

    def spectrum(
        self, scale: float = 1
    ) -> tuple[Float64[np.ndarray, " D"], Float64[np.ndarray, "P+1 D"]]:
        """The eigenvalues and vectors of one month's Z'Z / `scale`. Zero ones may be left out."""
        if not isinstance(self.products, Unformed) or self.count >= len(self.zr):
            return np.linalg.eigh(self.zz / scale)
        (z,) = self.products.designs()
        values, vectors = np.linalg.eigh(z @ z.T)  # It is smaller, and has the same eigenvalues.
        spanned = values > RANK_TOLERANCE * values.max(initial=0)
        return values[spanned] / scale, z.T @ (vectors[:, spanned] / np.sqrt(values[spanned]))

    def inverse(self, columns: Bool[np.ndarray, " P"]) -> Float64[np.ndarray, "used+1 used+1"]:
        """(Z'Z)⁻¹, for those characteristics and the constant."""
        if not self.are_held:  # Nor then is its inverse.
            return _inverse(*self.select(columns).spectrum())
        if (key := columns.tobytes()) not in self.known:
            self.known[key] = pseudo_inverse(self.select(columns).zz)
        return self.known[key]

    @cached_property
    def known(self) -> dict[Hashable, np.ndarray]:
        """What has been worked out from these moments. Every model, K and seed asks the same."""
        return {}


def pseudo_inverse(gram: Float64[np.ndarray, "*months D D"]) -> Float64[np.ndarray, "*months D D"]:
    """The inverse of a cross-product matrix, within its span when it is singular."""
    return _inverse(*np.linalg.eigh(gram))


def _inverse(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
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
