"""The cells of the side columns, cleaned one by one, and their arrays for a `Panel`."""

from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.strays import SPREADSHEET_ERROR
from cavb.data.io.tables.numbers import BLANK
from cavb.data.preprocessing.codes import is_code
from cavb.data.quality.sides import refuse_odd_side
from cavb.settings.data import SIDES, DataSettings

_NO_SECTOR = rf"{BLANK}|{SPREADSHEET_ERROR}|^-(1|9+([.,]9+)?)$"
# A spread over 2 would need a negative bid. A zero is a locked quote or a filled gap: never free.
_IMPOSSIBLE = {
    "spreads": (~pl.col("spreads").is_between(0, 2, "right"), "crossed, zero or impossible quotes"),
    "volumes": (pl.col("volumes") < 0, "negative volumes"),
}


def clean_sides(rows: pl.DataFrame, settings: DataSettings, ledger: Ledger) -> pl.DataFrame:
    """The same rows, with null for each side value that is unknown, and for a weight of zero."""
    for side, column in settings.side_columns.items():
        missing = f"in {column}, read as missing"
        if side == "sectors":
            rows = rows.with_columns(sector_labels(rows[side]))
        else:
            values = rows[side].cast(pl.Float32).to_numpy()
            coded = pl.Series(np.isinf(values) | is_code(values, rows["month"].to_numpy()))
            rows = ledger.blank(rows, side, pl.lit(coded), f"codes such as -99 {missing}")
        if len(rows):
            refuse_odd_side(rows, side, settings, ledger.name)
        if side in _IMPOSSIBLE:
            wrong, what = _IMPOSSIBLE[side]
            rows = ledger.blank(rows, side, wrong, f"{what} {missing}")
    if "benchmark" in rows:
        rows = rows.with_columns(pl.when(pl.col("benchmark") > 0).then("benchmark"))
    return rows


def sector_labels(cells: pl.Series) -> pl.Series:
    """One spelling for each sector, which no other cell has a say in; null where unknown.

    10, 10.0 and 010 are all "10", and "Real  Estate" is "real estate". -1 and -99 are gaps.
    """
    spellings = cells.drop_nulls().unique()
    labels = (
        spellings.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.strip_chars(" '")
        .str.replace(r"^(-?\d+)[.,]0+$", "$1")
        .str.replace(r"^0+(\d+)$", "$1")
    )
    labels = labels.set(labels.str.contains(_NO_SECTOR), None)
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
