"""Daily prices and volume: one long table, or a file for each ticker."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.limits import refuse_large_table
from cavb.data.rows import Layout, read_rows
from cavb.data.sources.draft import Inputs
from cavb.data.sources.settings import DailySelection
from cavb.data.stocks import as_ids
from cavb.data.tables import EmptyError, Source, Table, is_frame, open_table
from cavb.data.tables.opening import File, open_files
from cavb.data.words import counted, listed
from cavb.errors import DataError

_NAMES = {
    "date": ("date", "<date>", "timestamp", "datetime", "day"),
    "id": ("id", "ticker", "<ticker>", "symbol", "permno", "name"),
    "price": ("adj close", "adj_close", "adjclose", "adj. close", "adj.close", "adjusted_close",
              "adjusted close", "adjusted", "close", "<close>", "price"),
    "close": ("close", "<close>"),
    "volume": ("volume", "vol", "<vol>"),
    "high": ("high", "<high>"),
    "low": ("low", "<low>"),
}  # fmt: skip
_NUMBERS = ("price", "close", "volume", "high", "low")


def read_prices(inputs: Inputs, selection: DailySelection) -> tuple[pl.DataFrame, Ledger]:
    """Days in order of id and date, with `month` and the `_NUMBERS`, null where not supplied."""
    first = inputs.files[0]
    ledger = inputs.ledger("the frame of prices" if is_frame(first) else Path(str(first)).name)
    parts, empty, used, typed = [], [], set(), True
    for source, alone in _sources(inputs):
        try:
            with open_table(source, [selection.date_column or "date", "<date>"]) as table:
                layout = _layout(table, selection, alone)
                rows, _ = read_rows(table, layout, ledger)
        except EmptyError:
            if alone or not isinstance(source, File):
                raise
            empty.append(source.name)
            continue
        if layout.id is None:
            rows = rows.with_columns(id=pl.lit(Path(table.name.removesuffix(".gz")).stem))
        typed &= table.typed and layout.id is not None
        used.add(table.columns[layout.numbers["price"]])
        absent = {key: pl.lit(None, pl.Float64) for key in _NUMBERS if key not in rows}
        parts.append(rows.with_columns(**absent).select("id", "date", "month", *_NUMBERS))
        refuse_large_table(ledger.name, ledger.read, len(_NUMBERS))
    if not parts:
        raise DataError(f"Every file in {ledger.name} is empty.\nExport them again.")
    if empty:
        ledger.remarks.append(f"Skipped {counted(len(empty), 'empty file')}: {listed(empty)}.")
    ledger.remarks.append(
        f"Returns come from {listed(sorted(used))}, taken as adjusted for splits and dividends."
    )
    days = pl.concat(parts, how="vertical_relaxed")
    days = ledger.drop(days, pl.col("price").fill_null(0) <= 0, "no positive price")
    days = ledger.blank(days, "volume", pl.col("volume") < 0, "negative volumes, read as missing")
    days = days.with_columns(id=as_ids(days["id"], typed)).sort("id", "date", *_NUMBERS)
    return _one_row_a_day(days, ledger), ledger


def _sources(inputs: Inputs) -> Iterator[tuple[Source, bool]]:
    """Each table, and whether it is the only one."""
    for source in inputs.files:
        if is_frame(source):
            yield source, True
        else:
            with open_files(source) as files:
                yield from ((file, len(files) == len(inputs.files) == 1) for file in files)


def _layout(table: Table, selection: DailySelection, alone: bool) -> Layout:
    def required(key: str, what: str) -> int:
        chosen = getattr(selection, f"{key}_column")
        names = (
            [chosen] if chosen else [name for name in _NAMES[key] if table.find(name) is not None]
        )
        remedy = f"Name the column of {what} with --{key}-column."
        return table.require(*names or _NAMES[key][:1], remedy=remedy)

    numbers = {key: table.find(*_NAMES[key]) for key in _NUMBERS}
    numbers["price"] = required("price", "adjusted closing prices")
    has_ids = alone or selection.id_column or table.find(*_NAMES["id"]) is not None
    return Layout(
        date=required("date", "dates"),
        id=required("id", "tickers") if has_ids else None,
        numbers={key: position for key, position in numbers.items() if position is not None},
        monthly=False,
    )


def _one_row_a_day(days: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    def repeated(*columns: str) -> pl.Expr:
        return pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in columns)

    days = ledger.drop(days, repeated("id", "date", *_NUMBERS), "exact repeats of a day")
    clashes = days.filter(repeated("id", "date"))
    if len(clashes):
        raise DataError(
            f"{ledger.name} has {counted(len(clashes), 'day')} twice, with different values "
            f"(first: id {clashes['id'][0]}, {clashes['date'][0]}).\n"
            "Keep one row for each stock and day, and give each ticker's file a name of its own."
        )
    return days
