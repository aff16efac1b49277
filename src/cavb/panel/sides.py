"""The side columns: what is known of each stock when a month begins, in its own units."""

# ruff: noqa: RUF009  (the defaults are fields)

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from jaxtyping import Float32, Shaped

from cavb.panel.sealed import Shared


def _unless_given(value: np.generic) -> Any:
    return field(default_factory=lambda: np.array(value))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SideColumns(Shared):
    """The unranked columns of a `Panel` or a `Past`, which both carry every field declared here.

    A column that is left out is one value broadcast to every row, and so takes no memory.

    Attributes
    ----------
    caps : Market caps; NaN where unknown.
    sectors : Labels, as text in lower case; "" where unknown.
    spreads : Quoted bid-ask spreads, as a fraction of the price; NaN where unknown.
    volumes : The mean value traded in a day; NaN where unknown.
    benchmark : Weights that sum to one in each month; all NaN in a month that has none.
    coverage : The share of the characteristics that the stock had before gaps were filled,
        counting those that some stock had in that month.
    specific_volatility : The risk model's forecast of it, in a panel with the history; else NaN.
    """

    caps: Float32[np.ndarray, " rows"] = _unless_given(np.float32("nan"))
    sectors: Shaped[np.ndarray, " rows"] = _unless_given(np.str_(""))
    spreads: Float32[np.ndarray, " rows"] = _unless_given(np.float32("nan"))
    volumes: Float32[np.ndarray, " rows"] = _unless_given(np.float32("nan"))
    benchmark: Float32[np.ndarray, " rows"] = _unless_given(np.float32("nan"))
    coverage: Float32[np.ndarray, " rows"] = _unless_given(np.float32(1))
    specific_volatility: Float32[np.ndarray, " rows"] = _unless_given(np.float32("nan"))

    def has(self, name: str) -> bool:
        """Whether the side column of this name, such as "spreads", is known in any row."""
        column = without_repeats(getattr(self, name))
        return bool((column != "").any() if column.dtype.kind == "U" else (~np.isnan(column)).any())

    def _broadcast_sides(self, rows: int) -> None:
        for name in SIDE_COLUMNS:
            if (column := getattr(self, name)).ndim == 0:
                vars(self)[name] = np.broadcast_to(column, rows)

    def _sides(self, part: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
        """The same part of each side column, by name."""
        return {name: part(getattr(self, name)) for name in SIDE_COLUMNS}


SIDE_COLUMNS = tuple(each.name for each in fields(SideColumns))


def without_repeats(array: np.ndarray) -> np.ndarray:
    """The one value of a column that is broadcast; any other array as it is."""
    return np.asarray(array[0]) if array.strides == (0,) and len(array) else array


def column_digest(column: np.ndarray) -> bytes:
    """A hash of the values alone, whatever the width of a text array or the spelling of NaN."""
    if column.dtype.kind == "U":
        return hashlib.sha256("\0".join(column.tolist()).encode()).digest()
    return hashlib.sha256(np.where(np.isnan(column), np.inf, column).tobytes()).digest()
