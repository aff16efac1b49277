"""A table's rows with their dates, ids and numbers typed, and every odd cell accounted for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl

from cavb.data.io.cells import Wanted, read_cells
from cavb.data.io.labels import label_rows
from cavb.data.io.ledger import Ledger
from cavb.data.io.strays import is_text, refuse_strays
from cavb.data.io.tables import EmptyError, Table
from cavb.data.io.tables.dates import month_of, to_dates, why_not_a_date
from cavb.data.io.tables.numbers import to_text
from cavb.data.io.tables.table import slot
from cavb.errors import DataError
from cavb.panel.threads import in_threads
from cavb.words import counted

# CRSP's codes, Kenneth French's, and the usual run of nines.
MISSING_RETURNS = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0, -99.99, -999.0, -9999.0)

OUT_OF_BOUNDS = "outside --start and --end"

# By the user's names, which never enter a frame that expressions are run on.
Characteristics: TypeAlias = dict[str, pl.Series]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The positions of the columns to read, under the names that they are to have.

    `numbers` and `returns` become Float64, and vendors' codes in `returns` become null.
    `characteristics` become Float32, with NaN for a gap. An `optional` column is left out if it
    holds text.
    """

    date: int
    id: int | None = None
    labels: Mapping[str, int] = field(default_factory=dict)
    numbers: Mapping[str, int] = field(default_factory=dict)
    returns: Mapping[str, int] = field(default_factory=dict)
    characteristics: Collection[int] = ()
    optional: Collection[int] = ()
    monthly: bool = True


def read_rows(
    table: Table, layout: Layout, ledger: Ledger, months: range | None = None
) -> tuple[pl.DataFrame, Characteristics]:
    """The rows dated in `months`: `date`, `month`, `id` as stored, and the layout's columns.

    The characteristics stay apart and whole, and the column `row` points into them. So rows can
    be filtered and joined without a copy of what takes nearly all the memory.
    """
    numbers = {**layout.numbers, **layout.returns}
    wide = {slot(position): position for position in layout.characteristics}
    keys = {"date": layout.date} | ({} if layout.id is None else {"id": layout.id})
    rows, strays = read_cells(table, Wanted(keys, layout.labels, numbers, wide))
    characteristics = {table.columns[i]: rows.drop_in_place(key) for key, i in wide.items()}
    ledger.read += len(rows)
    numeric = [*(rows[key] for key in numbers), *characteristics.values()]
    if labels := label_rows(rows, numeric, strays):
        labelled = pl.col("row").is_in(labels)
        rows = ledger.drop(rows, labelled, "labels or units under the header")
        strays = {key: stray.filter(~labelled) for key, stray in strays.items()}
        if not len(rows):
            raise EmptyError(table.name)
    rows = _with_keys(rows, characteristics, table, layout, ledger)
    if months is not None:
        outside = ~pl.col("month").is_between(months.start, months.stop - 1)
        rows = ledger.drop(rows, outside, OUT_OF_BOUNDS)

    for key, stray in strays.items():
        position = (numbers | wide)[key]
        column = table.columns[position]
        values = characteristics[column] if key in wide else rows[key]
        if position in layout.optional and is_text(values, stray):
            ledger.ignored[column] = "not numbers"
            rows = rows.drop(key, strict=False)
            characteristics.pop(column, None)
            numbers.pop(key, None)
        else:
            stray = stray.join(rows.select("row"), on="row", how="semi").sort("row")
            refuse_strays(stray, table, column, ledger, key in layout.returns, key in wide)

    codes = pl.Series(MISSING_RETURNS, dtype=pl.Float32).implode()
    for key, position in numbers.items():
        missing = f"in {table.columns[position]}, read as missing"
        rows = ledger.blank(rows, key, pl.col(key).is_infinite(), f"infinite values {missing}")
        if key in layout.returns:
            coded = pl.col(key).cast(pl.Float32).is_in(codes)
            rows = ledger.blank(rows, key, coded, f"codes such as -99 {missing}")
    return rows, characteristics


def take(characteristics: Characteristics, rows: pl.Series) -> Characteristics:
    """These `rows` of each column, freeing the old column at once."""

    def move(name: str) -> pl.Series:
        column = characteristics.pop(name).rechunk()
        return column if leading and len(rows) == len(column) else column.gather(rows)

    names, rows = list(characteristics), rows.rechunk()
    leading = np.array_equal(rows.to_numpy(), np.arange(len(rows)))
    return dict(zip(names, in_threads(move, names), strict=True))


def _with_keys(
    rows: pl.DataFrame,
    characteristics: Characteristics,
    table: Table,
    layout: Layout,
    ledger: Ledger,
) -> pl.DataFrame:
    column = table.columns[layout.date]
    dates = to_dates(rows["date"], f"{table.name}, in column {column!r},", layout.monthly)
    unkeyed = dates.is_null()
    if layout.id is not None:
        unkeyed |= (rows["id"] if rows["id"].dtype.is_integer() else to_text(rows["id"])).is_null()
    if unkeyed.any():
        odd = rows.with_columns(dated=dates.is_not_null()).filter(unkeyed)
        cells = [*odd.drop("row", "dated"), *(c[odd["row"]] for c in characteristics.values())]
        filled = pl.select(pl.any_horizontal(to_text(cell).is_not_null() for cell in cells))
        if len(odd := odd.filter(filled.to_series())):
            raise _unkeyed_error(table, layout, odd.with_columns(to_text(odd["date"])))
    rows = ledger.drop(rows.with_columns(date=dates), unkeyed, "empty")
    return rows.with_columns(month=month_of(pl.col("date")))


def _unkeyed_error(table: Table, layout: Layout, odd: pl.DataFrame) -> DataError:
    row, text, dated = odd.select("row", "date", "dated").row(0)
    where = f"Row {row + table.first_row} of {table.name}"
    if text is not None and not dated:
        column = table.columns[layout.date]
        return DataError(f"{where} has {text[:40]!r} in column {column!r}, {why_not_a_date(text)}")
    column = table.columns[layout.id if dated and layout.id is not None else layout.date]
    return DataError(
        f"{where} has values but nothing in column {column!r} ({counted(len(odd), 'such row')}).\n"
        "Fill in the date and id of every row, and delete any row of totals, units or notes."
    )
