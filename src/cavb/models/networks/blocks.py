"""Rows packed into blocks of one size, each within a month, so that no shape ever changes."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32, Int, Int32

from cavb.errors import FitError
from cavb.panel import Panel, Window
from cavb.panel.panel import uncut

BLOCK_ROWS = 64
PREDICTION_ROWS = 1024
# A panel this small is padded to a round size, so that similar panels share their compilations.
_WORTH_COPYING = 2**26

# The columns of a table of blocks. A block of size zero is padding.
MONTH, FIRST_ROW, SIZE = range(3)
Blocks: TypeAlias = Int[Array, "blocks 3"]

_on_device: WeakKeyDictionary[Panel, tuple[Array, Array]] = WeakKeyDictionary()
_copying = Lock()


def pad_rows(array: np.ndarray, fewest: int = 2**14) -> np.ndarray:
    """Zeros added to make the number of rows a power of two."""
    spare = max(2 ** (len(array) - 1).bit_length(), fewest) - len(array)
    return np.pad(array, [(0, spare)] + [(0, 0)] * (array.ndim - 1))


def row_blocks(window: Window) -> Int32[np.ndarray, "blocks 3"]:
    """Each month that has returns, cut into near-equal blocks. No month affects another's."""
    blocks = []
    for month in month_blocks(window)[:, MONTH]:
        start, stop = window.panel.offsets[month : month + 2]
        count = -((start - stop) // BLOCK_ROWS)
        edges = start + (stop - start) * np.arange(count + 1) // count
        blocks.append(np.column_stack([np.full(count, month), edges[:-1], np.diff(edges)]))
    return np.concatenate(blocks, dtype=np.int32)


def month_blocks(window: Window) -> Int32[np.ndarray, "months 3"]:
    """One block for each month that has returns, whose size is the number of them."""
    months, counts = np.array(window.months), window.moments.count
    blocks = np.column_stack([months, window.panel.offsets[months], counts])
    return blocks[counts > 0].astype(np.int32)


class Batch(eqx.Module):
    """Returns are scaled, and zero where `observed` is false."""

    characteristics: Float[Array, "blocks rows P"]
    returns: Float[Array, "blocks rows"]
    observed: Bool[Array, "blocks rows"]


class Rows(eqx.Module):
    """The panel's rows on the device. On a CPU a large panel's own memory is used.

    All windows share these arrays, so that none recompiles, and nothing past `last` is ever read.
    `scale` is the root mean square of the training returns, by which all returns are divided.
    """

    characteristics: Float[Array, "rows P"]
    returns: Float[Array, " rows"]
    last: int
    scale: float

    @classmethod
    def of(cls, train: Window) -> "Rows":
        panel = uncut(train.panel)
        with _copying:
            if panel not in _on_device:
                arrays = panel.characteristics, panel.returns
                if panel.characteristics.nbytes < _WORTH_COPYING:
                    arrays = pad_rows(panel.characteristics), pad_rows(panel.returns)
                _on_device[panel] = jax.device_put(arrays)
        if not (scale := float(np.sqrt(train.squares / train.moments.count.sum()))):
            raise FitError("the training months have no variation in returns to explain")
        return cls(*_on_device[panel], last=len(train.panel.returns) - 1, scale=scale)

    def gather(self, blocks: Blocks) -> Batch:
        position = jnp.arange(BLOCK_ROWS)
        inside = position < blocks[:, SIZE, None]
        # Padding repeats the block's first row, so nothing beyond the window is ever read.
        rows = blocks[:, FIRST_ROW, None] + jnp.where(inside, position, 0)
        return self.take(rows, inside)

    def take(self, rows: Int[Array, "blocks rows"], inside: Bool[Array | np.bool_, "..."]) -> Batch:
        rows = jnp.minimum(rows, self.last)
        returns = self.returns.at[rows].get(mode="promise_in_bounds")
        observed = inside & ~jnp.isnan(returns)
        return Batch(
            self.characteristics.at[rows].get(mode="promise_in_bounds"),
            jnp.where(observed, returns / self.scale, 0),
            observed,
        )


def map_rows(
    function: Callable[..., Array],
    network: Any,
    characteristics: Float32[np.ndarray, "N P"],
    *shared: np.ndarray,
) -> Float[np.ndarray, "N outputs"]:
    """Apply a compiled `function(network, rows, *shared)` to any number of rows, in one shape."""
    count = len(characteristics)
    *whole, rest = np.split(characteristics, range(PREDICTION_ROWS, count, PREDICTION_ROWS))
    padded = np.zeros((PREDICTION_ROWS, rest.shape[1]), rest.dtype)
    padded[: len(rest)] = rest
    outputs = [function(network, chunk, *shared) for chunk in (*whole, padded)]
    return np.concatenate(outputs, dtype=float)[:count]
