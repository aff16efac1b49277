"""A large panel's characteristics in fixed bins, which all windows and refits of the trees share.

Ranks are spread evenly, so their bins need no search. The bins depend on no data, and a fit draws
only its own window's rows, so it is the same whichever months have been binned beside those.
"""

from dataclasses import dataclass, replace
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32, Float64, Int, UInt

from cavb.models.forecast.forest import Forest, rounded_down
from cavb.models.forecast.library import REPEATABLE, load_lightgbm
from cavb.panel import Panel, Window
from cavb.panel.history_names import changed_characteristics
from cavb.panel.panel import uncut

# How much is binned before and after a window, as a multiple of its rows, for the fits to come.
_BEFORE, _AFTER = 0.25, 1.2
# The sets of columns that are kept for a panel, and the rows that are copied at a time.
_KEPT, _ROWS = 2, 4096
# A change in rank may be usually small or usually large, so its bins widen by this power.
_CHANGE_POWER = 2
# LightGBM gives zero, where a missing characteristic lies, a bin of its own that is this wide.
_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class Binned:
    """Some of a panel's `rows` as LightGBM's `data`. `codes` count the `edges` below each value."""

    rows: range
    edges: Float64[np.ndarray, "used edges"]
    codes: UInt[np.ndarray, "used rows"]
    data: Any

    def sample(self, rows: Int[np.ndarray, " sampled"], targets: np.ndarray) -> Any:
        """These of the panel's rows, in rising order, for LightGBM to train on."""
        return self.data.subset((rows - self.rows.start).tolist()).construct().set_label(targets)

    def ends(self, forest: Forest, rows: slice) -> Int[np.ndarray, "trees rows"]:
        """The leaf that each of these rows reaches, in trees that were grown on these bins."""
        places = np.abs(self.edges[forest.columns] - forest.thresholds[..., None]).argmin(axis=-1)
        own = slice(rows.start - self.rows.start, rows.stop - self.rows.start)
        return replace(forest, thresholds=places.astype(self.codes.dtype)).ends(self.codes[:, own])


_BINNED: WeakKeyDictionary[Panel, tuple[Lock, dict[tuple, Binned]]] = WeakKeyDictionary()


def binned(window: Window, bins: int) -> Binned:
    """The window's columns, in its rows and some around them."""
    panel, rows, key = uncut(window.panel), window.rows, (window.columns.tobytes(), bins)
    lock, kept = _BINNED.setdefault(panel, (Lock(), {}))
    with lock:
        found = kept.pop(key, None)
        if not found or rows.start < found.rows.start or rows.stop > found.rows.stop:
            for oldest in list(kept)[: 1 - _KEPT]:
                del kept[oldest]
            size = rows.stop - rows.start
            around = slice(max(rows.start - int(_BEFORE * size), 0), rows.stop + int(_AFTER * size))
            found = _bin(panel, range(len(panel.returns))[around], window.columns, bins)
        kept[key] = found
        return found


def _bin(panel: Panel, rows: range, columns: np.ndarray, bins: int) -> Binned:
    lightgbm, values = load_lightgbm(), panel.characteristics[rows.start : rows.stop]
    side, used = max((bins - 1) // 2, 1), np.flatnonzero(columns)
    powers = np.array(
        [_CHANGE_POWER if each else 1 for each in changed_characteristics(panel.names)]
    )
    positive = ((np.arange(side) + 0.5) / side) ** powers[columns, None]
    between = (positive[:, 1:] + positive[:, :-1]) / 2
    upper = np.column_stack([np.full(len(positive), _ZERO), between])
    edges = np.hstack([-upper[:, ::-1], upper])

    class Rows(lightgbm.Sequence):  # type: ignore[name-defined]
        batch_size = _ROWS

        def __len__(self) -> int:
            return len(values)

        def __getitem__(self, some: slice) -> Float32[np.ndarray, "some used"]:
            return values[some] if columns.all() else values[some].take(used, axis=-1)

    # LightGBM puts its edges halfway between the values that it is shown first.
    centres = np.column_stack([-positive, np.zeros(len(positive)), positive]).T
    plain = dict.fromkeys(["enable_bundle", "is_enable_sparse", "feature_pre_filter"], False)
    settings = REPEATABLE | plain | {"max_bin": 4 * side + 4, "min_data_in_bin": 1}
    reference = lightgbm.Dataset(centres, params=settings).construct()
    data = lightgbm.Dataset(Rows(), reference=reference, params=settings).construct()
    codes = np.zeros((len(edges), len(values)), np.min_scalar_type(2 * side))
    limits = rounded_down(edges).T[..., None]
    for start in range(0, len(values), _ROWS // 4):
        some = slice(start, start + _ROWS // 4)
        by_column = np.ascontiguousarray(Rows()[some].T)
        below = np.zeros(by_column.shape, codes.dtype)
        for limit in limits:
            below += (by_column > limit).view(np.uint8)
        codes[:, some] = below
    return Binned(rows, edges, codes, data)
