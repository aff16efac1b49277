"""Numbers such as -999 that stand for a missing value in a characteristic."""

import numpy as np
import polars as pl
from jaxtyping import Bool, Float32, Int

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import MISSING_RETURNS
from cavb.panel.threads import in_threads

_NINES = [10.0**digits - less for digits in range(2, 16) for less in (1, 0.1, 0.01, 0.001)]
_HUGE = [1e20, 1e30, 1e31, 1e35, 1e36, 1e37, 1e38, float(np.finfo(np.float32).max), 2.0**31]
_LARGE = [code for code in (*_NINES, *_HUGE) if code >= 999]
CODES = np.unique(
    np.array(
        [*MISSING_RETURNS, *_LARGE, *(-x for x in (*_NINES, *_HUGE, 888, 7777, 8888))], np.float32
    )
)
# No code lies between these.
_ORDINARY = CODES[CODES < 0].max(), CODES[CODES > 0].min()


def blank_codes(columns: pl.DataFrame, months: pl.Series, ledger: Ledger) -> pl.DataFrame:
    """The same columns, with a gap for each code. Each month is judged by itself."""
    dated, arrays = months.to_numpy(), {column.name: column.to_numpy() for column in columns}
    found = in_threads(lambda values: np.flatnonzero(is_code(values, dated)), arrays.values())
    for (name, values), rows in zip(arrays.items(), found, strict=True):
        if len(rows):
            reason = f"codes such as {values[rows].min():.10g} in {name}, read as missing"
            ledger.recoded[reason] += len(rows)
            arrays[name] = values.copy()
            arrays[name][rows] = np.nan
    return pl.DataFrame(arrays)


def is_code(
    values: Float32[np.ndarray, " rows"], groups: Int[np.ndarray, " rows"]
) -> Bool[np.ndarray, " rows"]:
    """Which values are one of the `CODES`, and are not a part of their group's distribution.

    An income can honestly be -999, but then other incomes lie near it, and are about as common.
    """
    coded = np.zeros(len(values), bool)
    far = np.flatnonzero((values <= _ORDINARY[0]) | (values >= _ORDINARY[1]))
    if not len(far):
        return coded
    suspects = far[pl.Series(values[far]).is_in(pl.Series(CODES).implode()).to_numpy()]
    if not len(suspects):
        return coded
    others = np.setdiff1d(np.flatnonzero(abs(values) >= -_ORDINARY[0] / 2), suspects, True)
    size = groups.max() + 1
    for code in np.unique(values[suspects]):
        own, ratios = suspects[values[suspects] == code], values[others] / code
        same, near, far_out = (
            np.bincount(groups[rows], minlength=size)
            for rows in (own, others[abs(ratios - 1) < 0.05], others[ratios > 0.5])
        )
        coded[own] = ((far_out == 0) | (same >= 3 + 3 * near))[groups[own]]
    return coded
