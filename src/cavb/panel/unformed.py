"""Z'Z of a panel with many characteristics for its stocks, kept as the rows that make it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Float64, Int

# Up to this many characteristics, Z'Z is small enough to hold and to decompose in any month.
WIDE = 256


class Rows(NamedTuple):
    """One month's. Z is made of those that have a return."""

    characteristics: Float32[np.ndarray, "N P"]
    returns: Float[np.ndarray, " N"]


def outweighs_rows(rows: int, months: int, width: int) -> bool:
    """Whether each month's Z'Z, as float64, would take more memory than its rows do as float32."""
    return width > WIDE and 2 * width * months > rows


@dataclass(frozen=True, eq=False)
class Unformed:
    """It stands for an array of this `shape`, and copies nothing. `kept` are Z's columns in it."""

    months: tuple[Rows, ...]
    shape: tuple[int, ...]
    kept: Int[np.ndarray, " L"]

    @classmethod
    def of(cls, months: list[Rows]) -> Self:
        width = months[0].characteristics.shape[1] + 1
        return cls(tuple(months), (len(months), width, width), np.arange(width))

    def __getitem__(self, months: int | slice | np.ndarray) -> Self:
        places = np.arange(len(self.months))[months]
        chosen = tuple(self.months[t] for t in places.ravel())
        return replace(self, months=chosen, shape=(*places.shape, *self.shape[-2:]))

    def select(self, keep: Int[np.ndarray, " L"]) -> Self:
        return replace(self, shape=(*self.shape[:-2], len(keep), len(keep)), kept=self.kept[keep])

    def designs(self) -> Iterator[Float64[np.ndarray, "N L"]]:
        """Each month's Z."""
        for characteristics, returns in self.months:
            z = with_constant(characteristics[~np.isnan(returns)])
            yield z if len(self.kept) == z.shape[1] else z.take(self.kept, axis=1)

    def formed(self) -> Float64[np.ndarray, "*months L L"]:
        return np.reshape([z.T @ z for z in self.designs()], self.shape)

    def total(self) -> Float64[np.ndarray, "L L"]:
        return sum((z.T @ z for z in self.designs()), np.zeros(self.shape[-2:]))

    def times(self, left: Float[np.ndarray, "*months K L"]) -> Float64[np.ndarray, "*months K L"]:
        """`left` Z'Z, worked out in the precision of `left`."""
        size = left.shape[-2:]
        lefts = np.broadcast_to(left, (len(self.months), *size))
        products = np.empty(lefts.shape)
        for (characteristics, returns), own, product in zip(
            self.months, lefts, products, strict=True
        ):
            z = characteristics.astype(left.dtype, copy=False)
            whole = np.zeros((len(own), z.shape[1] + 1), left.dtype)
            whole[:, self.kept] = own
            fitted = (z @ whole[:, :-1].T + whole[:, -1]).T * ~np.isnan(returns)
            whole[:, :-1], whole[:, -1] = fitted @ z, fitted.sum(axis=1)
            product[:] = whole[:, self.kept]
        return products.reshape(*self.shape[:-2], *size)


def with_constant(characteristics: Float[np.ndarray, "N P"]) -> Float64[np.ndarray, "N P+1"]:
    z = np.ones((len(characteristics), characteristics.shape[1] + 1))
    z[:, :-1] = characteristics
    return z
