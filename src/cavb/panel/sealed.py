"""Views of a part of an array, from which the rest cannot be reached.

A NumPy slice leads back to its whole array through `.base`, and so would lead to later months.
"""

import weakref
from typing import Any, Self

import numpy as np


class Shared:
    """A read-only record. A deep copy of a model that keeps one has no need of its own."""

    def __deepcopy__(self, memo: dict) -> Self:
        return self


class _Memory:
    """A stretch of memory, known only by its address."""

    __array_interface__: dict[str, Any]


def sealed(part: np.ndarray) -> np.ndarray:
    """The same values, read-only and not copied, with no attribute that leads to any others."""
    memory, (address, _) = _Memory(), part.__array_interface__["data"]
    memory.__array_interface__ = part.__array_interface__ | {"data": (address, True)}
    # Python's registry of finalisers keeps the whole array alive for as long as the view is.
    weakref.finalize(memory, id, part).atexit = False
    return np.asarray(memory)
