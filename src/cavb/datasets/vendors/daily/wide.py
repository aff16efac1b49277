"""Tables with a column for each ticker, or for each ticker and field, as yfinance writes them."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import islice

import polars as pl
from python_calamine import CalamineWorkbook

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import read_rows
from cavb.data.io.tables import Source, Table
from cavb.data.io.tables.dates import to_dates
from cavb.data.io.tables.decoding import decoded
from cavb.data.io.tables.numbers import to_text
from cavb.data.io.tables.opening import TEXT, File
from cavb.data.io.tables.table import Floats, slot
from cavb.datasets.vendors.daily.fields import (
    PRICES,
    find_date,
    find_fields,
    is_field,
    layout_of,
    require_date,
)
from cavb.datasets.vendors.settings import DailySelection
from cavb.errors import DataError

# The field and the ticker of each column of numbers, by position.
Headings = dict[int, tuple[str, str]]

# One file of many is a single stock's, whatever its columns are called, unless it has this many.
_MANY_TICKERS = 20
# How pandas names a column that has two levels, in a frame and in Parquet.
_TWO_LEVELS = re.compile(r"""\(['"]?(.*?)['"]?, ['"]?(.*?)['"]?\)""")


def read_wide(
    table: Table, source: Source, selection: DailySelection, alone: bool, ledger: Ledger
) -> tuple[pl.DataFrame, dict[str, str]] | None:
    """A row for each ticker and day, and the user's name for each field. None if not wide."""
    if selection.id_column:
        return None
    if stacked := _two_header_rows(source, len(table.columns), selection.encoding):
        table = replace(table, columns=("date", *map(" ".join, stacked.values())))
        return _stack(_from_first_date(table), 0, stacked, selection, ledger)
    pairs = {i: _TWO_LEVELS.fullmatch(name) for i, name in enumerate(table.columns)}
    if levels := {i: (pair[1], pair[2]) for i, pair in pairs.items() if pair}:
        flat = (" ".join(levels.get(i, [name])).strip() for i, name in enumerate(table.columns))
        table = replace(table, columns=tuple(flat))
        headings = _field_first({i: pair for i, pair in levels.items() if all(pair)})
        return _stack(table, require_date(table, selection), headings, selection, ledger)

    table = _with_dates_down(table)
    date = find_date(table, selection)
    # Some short names of prices, such as PX, are tickers too.
    if date is None or any(len(name) > 4 and is_field(name, PRICES) for name in table.columns):
        return None
    names = {i: name for i, name in enumerate(table.columns) if i != date and name}
    headings = _joined_names(names) or _tickers(names, selection, alone)
    if not headings or not _one_row_a_date(table, date):
        return None
    days, fields = _stack(table, date, headings, selection, ledger)
    if list(fields) == ["close"] and len(headings) < _MANY_TICKERS and _one_stock(days):
        raise DataError(
            f"The columns of {table.name} move as one stock's open, high, low and close do.\n"
            "Give a file for each stock, and name its closing prices with --price-column."
        )
    return days, fields


def _two_header_rows(source: Source, width: int, encoding: str) -> Headings:
    """The headings, if the file opens with a row of fields and a row of tickers, in any order."""
    rows = _first_rows(source, encoding)
    if len(rows) < 2 or {len(row) for row in rows} != {width} or width < 2:
        return {}
    if _dates([row[0] for row in rows]).count() or not any(rows[1][1:]):
        return {}
    # A workbook merges the cells of a heading that is repeated.
    upper = pl.Series(rows[0][1:]).replace("", None).forward_fill().fill_null("")
    headings = _field_first(dict(enumerate(zip(upper, rows[1][1:], strict=True), 1)))
    fields, tickers = (set(level) for level in zip(*headings.values(), strict=True))
    grid = len(fields) * len(tickers) < 2 * len(headings)  # A row of labels makes none.
    return headings if grid and "" not in tickers and any(map(is_field, fields)) else {}


def _first_rows(source: Source, encoding: str) -> list[list[str]]:
    if not isinstance(source, File):
        return []
    if source.suffix == ".xlsx":
        with source.opener() as file, CalamineWorkbook.from_filelike(BytesIO(file.read())) as book:
            cells = book.get_sheet_by_index(0, load_merged_cells=False).to_python(False, nrows=2)
        return [[str(cell).strip() for cell in row] for row in cells]
    if source.suffix not in TEXT:
        return []
    with decoded(source.opener, encoding) as stream:
        lines = list(islice(stream, 2))
    separator = max(",;\t|", key="".join(lines).count)
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]


def _field_first(headings: Headings) -> Headings:
    first, second = (sum(is_field(pair[level]) for pair in headings.values()) for level in (0, 1))
    return headings if first >= second else {i: (b, a) for i, (a, b) in headings.items()}


def _joined_names(names: dict[int, str]) -> Headings:
    """Names such as AAPL.Close or Adj Close_AAPL, where most columns have one."""
    field_first: Headings = {}
    field_last: Headings = {}
    for position, name in names.items():
        for mark in () if is_field(name) else re.finditer(r"[-_.:/| ]+", name):
            head, tail = name[: mark.start()], name[mark.end() :]
            # The longest field stands, so that Adj Close beats Close.
            if is_field(head):
                field_first[position] = head, tail
            if is_field(tail):
                field_last.setdefault(position, (tail, head))
    headings = max(field_first, field_last, key=len)
    tickers = {ticker for field, ticker in headings.values() if is_field(field, PRICES)}
    return headings if len(tickers) > 1 and len(headings) > len(names) / 2 else {}


def _tickers(names: dict[int, str], selection: DailySelection, alone: bool) -> Headings:
    """Closing prices, if the names are tickers. A few, such as LOW and OPEN, are fields too."""
    named = selection.price_column or selection.close_column or selection.return_column
    enough = len(names) >= (2 if alone else _MANY_TICKERS)
    if named or not enough or 2 * sum(map(is_field, names.values())) >= len(names):
        return {}
    return {position: ("Close", name) for position, name in names.items()}


def _dates(cells: Sequence[str] | pl.Series) -> pl.Series:
    """Null for each cell that is not a date. Dates that could be read two ways are left so."""
    text = to_text(pl.Series(cells)).str.replace(r"^\d\d?[-/.]\d\d?[-/.](\d{4})", "$1-01-01")
    return to_dates(text, "A heading", monthly=False)


def _one_row_a_date(table: Table, date: int) -> bool:
    dates = next(iter(table.batches([date], {})), pl.DataFrame())
    return dates.is_empty() or dates.n_unique() > 0.9 * len(dates)


def _one_stock(days: pl.DataFrame) -> bool:
    """Whether most of the supposed tickers have nearly the same price on nearly every day."""
    near = (pl.col("close") / pl.col("close").median().over("date") - 1).abs() < 0.1
    alike = days.with_columns(near=near).group_by("id").agg(pl.mean("near") > 0.98)["near"]
    return alike.sum() > max(2, len(alike) / 2)


def _from_first_date(table: Table) -> Table:
    """Without what is left of a header of several rows."""

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        for number, batch in enumerate(table.batches(sorted({0, *wanted}), floats)):
            yield batch if number else batch[_dates(batch[slot(0)][:2]).null_count() :]

    return replace(table, batches=batches)


def _with_dates_down(table: Table) -> Table:
    """The table turned over, if it has a row for each ticker and a column for each day."""
    if len(table.columns) < _MANY_TICKERS:
        return table
    undated = _dates(table.columns).is_null()
    if undated.sum() != 1:
        return table
    ids = slot(undated.arg_true().item())
    cells = pl.concat(
        batch.select(to_text(column) for column in batch)
        for batch in table.batches(range(len(table.columns)), {})
    )
    tickers = cells[ids].fill_null("").to_list()
    turned = cells.drop(ids).transpose(column_names=[slot(i + 1) for i in range(len(tickers))])
    turned = turned.with_columns(pl.Series(slot(0), table.columns).filter(~undated))
    return replace(
        table,
        columns=("date", *tickers),
        height=len(turned),
        batches=lambda wanted, _: iter([turned.select(map(slot, wanted))]),
    )


def _stack(
    table: Table, date: int, headings: Headings, selection: DailySelection, ledger: Ledger
) -> tuple[pl.DataFrame, dict[str, str]]:
    names = tuple(dict.fromkeys(name for name, _ in headings.values()))
    fields = {f: names[i] for f, i in find_fields(replace(table, columns=names), selection).items()}
    columns: dict[str, dict[str, int]] = defaultdict(dict)
    for position, (name, ticker) in headings.items():
        for field in (field for field in fields if fields[field] == name):
            if field in columns[ticker]:
                table.find(table.columns[position])  # Refuses a name that two columns have.
            columns[ticker][field] = position
    keys = {f"{field} {i}": i for own in columns.values() for field, i in own.items()}
    days, _ = read_rows(table, layout_of(date, None, keys), ledger)
    # The account is of stock-days, which is what the rows of a long table are.
    ledger.read += len(days) * (len(columns) - 1)
    stocks = (
        pl.DataFrame(
            {"date": days["date"], "month": days["month"]}
            | {field: days[f"{field} {i}"] for field, i in own.items()}
        ).with_columns(id=pl.lit(ticker))
        for ticker, own in columns.items()
    )
    return pl.concat(stocks, how="diagonal"), fields
