"""A table's rows with their dates, ids and numbers typed, and every odd cell accounted for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.limits import refuse_large_table
from cavb.data.tables import Table
from cavb.data.tables.dates import month_of, to_dates, why_not_a_date
from cavb.data.tables.numbers import to_numbers, to_text
from cavb.data.tables.table import slot
from cavb.data.words import counted
from cavb.errors import DataError

# CRSP's codes, Kenneth French's, and the usual run of nines.
MISSING_RETURNS = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0, -99.99, -999.0, -9999.0)
_LETTER_CODE = r"^[A-Z]$"
_SPREADSHEET_ERROR = r"^#(DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)$"
_DRESSED_NUMBER = r"^[\s(+\-−$€£]*[\d.,'\s]*\d[\s)%€\-]*$"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The positions of the columns to read, under the names that they are to have.

    `numbers` and `returns` become Float64, and vendors' codes in `returns` become null.
    `characteristics` become Float32; if `optional`, one that holds text is left out.
    """

    date: int
    id: int | None = None
    labels: Mapping[str, int] = field(default_factory=dict)
    numbers: Mapping[str, int] = field(default_factory=dict)
    returns: Mapping[str, int] = field(default_factory=dict)
    characteristics: Collection[int] = ()
    optional: bool = False
    monthly: bool = True


def read_rows(
    table: Table, layout: Layout, ledger: Ledger, months: range | None = None
) -> pl.DataFrame:
    """The rows dated in `months`, with `date`, `month`, `id` as stored, and the layout's columns.

    A characteristic is named by the `slot` of its position.
    """
    numeric = {**layout.numbers, **layout.returns}
    numeric |= {slot(position): position for position in layout.characteristics}
    rows, strays = _collect(table, layout, numeric)
    ledger.read += len(rows)
    rows = _with_keys(rows, table, layout, ledger)
    if months is not None:
        outside = ~pl.col("month").is_between(months.start, months.stop - 1)
        rows = ledger.drop(rows, outside, "outside --start and --end")

    for key, stray in strays.items():
        column = table.columns[numeric[key]]
        if (
            layout.optional
            and numeric[key] in layout.characteristics
            and _is_text(rows[key], stray)
        ):
            ledger.ignored[column] = "not numbers"
            rows = rows.drop(key)
            continue
        stray = stray.join(rows.select("row"), on="row", how="semi").sort("row")
        codes = {_SPREADSHEET_ERROR: "spreadsheet errors"}
        if key in layout.returns:
            codes[_LETTER_CODE] = "letter codes"
        for pattern, kind in codes.items():
            coded = stray["text"].str.contains(pattern)
            ledger.recoded[f"{kind} in {column}, read as missing"] += int(coded.sum())
            stray = stray.filter(~coded)
        if len(stray):
            raise _stray_error(table, column, stray, numeric[key] in layout.characteristics)

    for key, position in layout.returns.items():
        coded_as = (
            pl.col(key)
            .cast(pl.Float32)
            .is_in(pl.Series(MISSING_RETURNS, dtype=pl.Float32).implode())
        )
        reason = f"codes such as -99 in {table.columns[position]}, read as missing"
        rows = ledger.blank(rows, key, coded_as, reason)
    for key, position in {**layout.numbers, **layout.returns}.items():
        reason = f"infinite values in {table.columns[position]}, read as missing"
        rows = ledger.blank(rows, key, pl.col(key).is_infinite(), reason)
    return rows.drop("row")


def _collect(
    table: Table, layout: Layout, numeric: Mapping[str, int]
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    keys = {"date": layout.date} | ({} if layout.id is None else {"id": layout.id})
    untouched = {*keys.values(), *layout.labels.values()}
    wanted = sorted(untouched | set(numeric.values()))
    refuse_large_table(table.name, table.height, len(wanted))
    narrow = {slot(position) for position in layout.characteristics}
    batches, done = [], 0
    strays: dict[str, list[pl.DataFrame]] = {}
    for batch in table.batches(wanted, sorted(set(numeric.values()) - untouched)):
        columns = {key: batch[slot(position)] for key, position in keys.items()}
        columns |= {key: to_text(batch[slot(i)]) for key, i in layout.labels.items()}
        for key, position in numeric.items():
            cells = batch[slot(position)]
            if not (key in narrow and cells.dtype == pl.Float32):
                cells, stray = to_numbers(cells, table.decimal_comma)
                if stray is not None:
                    strays.setdefault(key, []).append(stray.with_columns(pl.col("row") + done))
            columns[key] = cells.cast(pl.Float32) if key in narrow else cells.fill_nan(None)
        batches.append(pl.DataFrame(columns))
        done += len(batch)
        refuse_large_table(table.name, done, len(wanted))
    if not done:
        raise DataError(f"{table.name} has a header but no rows.\nExport it again.")
    rows = pl.concat(batches, how="vertical_relaxed", rechunk=False)
    return rows.with_row_index("row"), {key: pl.concat(parts) for key, parts in strays.items()}


def _with_keys(rows: pl.DataFrame, table: Table, layout: Layout, ledger: Ledger) -> pl.DataFrame:
    column = table.columns[layout.date]
    dates = to_dates(rows["date"], f"{table.name}, in column {column!r},", layout.monthly)
    nameless = pl.Series([False]) if layout.id is None else to_text(rows["id"]).is_null()
    unkeyed = dates.is_null() | nameless
    if unkeyed.any():
        odd = rows.with_columns(to_text(rows["date"]), dated=dates.is_not_null()).filter(unkeyed)
        cells = odd.drop("row", "dated")
        filled = pl.DataFrame([to_text(cell).is_not_null() for cell in cells])
        if len(odd := odd.filter(filled.select(pl.any_horizontal(pl.all())).to_series())):
            raise _unkeyed_error(table, layout, odd)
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


def _is_text(numbers: pl.Series, stray: pl.DataFrame) -> bool:
    """Whether under a tenth of a column's filled cells look anything like numbers."""
    parsed = int(numbers.is_finite().sum())
    alike = int(stray["text"].str.contains(f"{_DRESSED_NUMBER}|{_SPREADSHEET_ERROR}").sum())
    return parsed + alike < (parsed + len(stray)) / 10


def _stray_error(table: Table, column: str, stray: pl.DataFrame, may_exclude: bool) -> DataError:
    row, text = stray.row(0)
    if text.endswith("%"):
        remedy = "Write percentages as decimals, such as 0.05 for 5%"
    elif stray["text"].str.contains(_DRESSED_NUMBER)[0]:
        mark = "comma" if table.decimal_comma else "point"
        remedy = (
            f"Write plain numbers: a decimal {mark} as in the rest of the file, a minus sign in "
            "front, and no thousands separators or currency signs"
        )
    else:
        remedy = "Correct such cells or leave them empty"
    return DataError(
        f"{table.name} has {counted(len(stray), 'cell')} in column {column!r} that cannot be read "
        f"as a number (first: {text[:40]!r} in row {row + table.first_row}).\n"
        f"{remedy}{', or drop the column with --exclude' if may_exclude else ''}."
    )
