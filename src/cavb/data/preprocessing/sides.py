"""The cells of the side columns, cleaned one by one, and their arrays for a `Panel`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.tables.numbers import BLANK
from cavb.data.preprocessing.codes import is_code
from cavb.settings.data import SIDES


def clean_sides(rows: pl.DataFrame, columns: Mapping[str, str], ledger: Ledger) -> pl.DataFrame:
    """`columns` has the user's name for each side column that `rows` has."""
    for side, column in columns.items():
        if side == "sectors":
            rows = rows.with_columns(sector_labels(rows[side]))
        else:
            coded = is_code(rows[side].cast(pl.Float32).to_numpy(), rows["month"].to_numpy())
            reason = f"codes such as -99 in {column}, read as missing"
            rows = ledger.blank(rows, side, pl.lit(pl.Series(coded)), reason)
    return rows


def sector_labels(cells: pl.Series) -> pl.Series:
    """One spelling for each sector, which no other cell has a say in; null where unknown.

    10, 10.0 and 010 are all "10", and "Real  Estate" is "real estate". A negative code is a gap.
    """
    spellings = cells.drop_nulls().unique()
    labels = (
        spellings.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.strip_chars(" '")
        .str.replace(r"^(\d+)[.,]0+$", "$1")
        .str.replace(r"^0+(\d+)$", "$1")
    )
    labels = labels.set(labels.str.contains(rf"{BLANK}|^-\d+([.,]\d*)?$"), None)
    kind = pl.Enum(labels.drop_nulls().unique().sort())
    return cells.replace_strict(spellings, labels, default=None, return_dtype=pl.String).cast(kind)


def side_arrays(pairs: pl.DataFrame) -> dict[str, Any]:
    """The `SideColumns` that these rows of a panel have any value of."""
    if "benchmark" in pairs:
        weight = pl.col("benchmark").fill_null(0).cast(pl.Float64)
        pairs = pairs.with_columns((weight / weight.sum().over("month")).cast(pl.Float32))
    columns = {"caps": pairs["mktcap"]} | {side: pairs[side] for side in SIDES if side in pairs}
    return {side: _array(column) for side, column in columns.items() if column.count()}


def _array(column: pl.Series) -> np.ndarray:
    if not isinstance(column.dtype, pl.Enum):
        return column.to_numpy()
    labels = np.array([*column.dtype.categories, ""])
    return labels[column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()]
