"""Daily prices and volume: long tables, wide ones, or a file for each ticker."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.limits import refuse_large_table
from cavb.data.io.rows import read_rows
from cavb.data.io.stocks import as_ids
from cavb.data.io.tables import EmptyError, Source, Table, is_frame, open_table
from cavb.data.io.tables.opening import File, open_files
from cavb.datasets.vendors.crsp import legacy_exchange
from cavb.datasets.vendors.daily.fields import (
    NUMBERS,
    PRICES,
    find_fields,
    find_id,
    is_called,
    layout_of,
    require_date,
)
from cavb.datasets.vendors.daily.wide import read_wide
from cavb.datasets.vendors.delisting import delist_legacy
from cavb.datasets.vendors.draft import Inputs
from cavb.datasets.vendors.settings import DailySelection
from cavb.errors import DataError
from cavb.words import counted, listed

_RANGE_MARGIN = 1.1


@dataclass(frozen=True, eq=False)
class Quotes:
    """`days` are in order of id and date, with `month` and those of the `NUMBERS` that were given.

    `names` has the user's name for each of those, and for the id.
    """

    days: pl.DataFrame
    names: dict[str, str]

    def called(self, field: str, pattern: str) -> bool:
        return field in self.names and is_called(self.names[field], pattern)


def follows(*columns: str) -> pl.Expr:
    """Whether a row has the same values in these columns as the row before."""
    return pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in columns)


def read_quotes(inputs: Inputs, selection: DailySelection) -> tuple[Quotes, Ledger]:
    first = inputs.files[0]
    ledger = inputs.ledger("the frame of prices" if is_frame(first) else Path(str(first)).name)
    parts, empty, typed = [], [], True
    names: dict[str, str] = {}
    keys = [selection.date_column or "date", "<date>"]
    for source, alone in _sources(inputs):
        try:
            with open_table(source, keys, ledger.name, selection.encoding) as table:
                wide = read_wide(table, source, selection, alone, ledger)
                rows, found = wide or _read_long(table, selection, alone, ledger)
        except EmptyError:
            if alone or not isinstance(source, File):
                raise
            empty.append(source.name)
            continue
        typed &= table.typed and "id" in found
        names = found | names
        parts.append(rows.drop("row", strict=False))
        refuse_large_table(ledger.name, ledger.read, len(names))
    if not parts:
        raise DataError(f"Every file in {ledger.name} is empty.\nExport them again.")
    if empty:
        ledger.remarks.append(f"Skipped {counted(len(empty), 'empty file')}: {listed(empty)}.")

    days = pl.concat(parts, how="diagonal_relaxed")
    for field in (field for field in NUMBERS if field in days and not field.isupper()):
        if days[field].is_null().all():
            days, ledger.ignored[names.pop(field)] = days.drop(field), "empty"
    names = {field: name for field, name in names.items() if field in days}
    if names.keys().isdisjoint(PRICES):
        raise DataError(f"The prices in {ledger.name} are all empty.\nExport it again.")
    days = _priced(Quotes(days, names), ledger)
    numbers = [field for field in NUMBERS if field in days]
    days = days.with_columns(id=as_ids(days["id"], typed)).sort("id", "date", *numbers)
    days = _one_row_a_day(days, numbers, ledger)
    if {"close", "high", "low"} <= names.keys():
        reason = "closes far outside the day's high and low, read as missing"
        days = ledger.blank(days, "close", _stray_close(), reason)
    if "DLRET" in days and "ret" in days:
        days = _delisted(days, selection, ledger)
    known = pl.any_horizontal(pl.col(field).is_not_null() for field in PRICES if field in days)
    return Quotes(ledger.drop(days, ~known, "no positive price"), names), ledger


def _sources(inputs: Inputs) -> Iterator[tuple[Source, bool]]:
    """Each table, and whether it is the only one."""
    for source in inputs.files:
        if is_frame(source):
            yield source, True
        else:
            with open_files(source) as files:
                yield from ((file, len(files) == len(inputs.files) == 1) for file in files)


def _read_long(
    table: Table, selection: DailySelection, alone: bool, ledger: Ledger
) -> tuple[pl.DataFrame, dict[str, str]]:
    date, fields = require_date(table, selection), find_fields(table, selection)
    stock = find_id(table, selection, date)
    if stock is None and alone:
        raise DataError(
            f"{table.name} has no column that tells its stocks apart. Its columns are "
            f"{listed(table.columns, most=12)}.\nName the column of tickers with --id-column."
        )
    rows, _ = read_rows(table, layout_of(date, stock, fields), ledger)
    names = {field: table.columns[position] for field, position in fields.items()}
    if "amount" in rows and table.find("ts_code") is not None:
        rows = rows.with_columns(pl.col("amount") * 1000)  # Tushare counts thousands of yuan.
    if stock is None:
        return rows.with_columns(id=pl.lit(Path(table.name.removesuffix(".gz")).stem)), names
    return rows, names | {"id": table.columns[stock]}


def _priced(quotes: Quotes, ledger: Ledger) -> pl.DataFrame:
    """With null for each price, factor or volume that cannot be one."""
    days = quotes.days
    if quotes.called("close", "(dly)?prc"):  # CRSP's sign marks the midpoint of bid and ask.
        days = days.with_columns(pl.col("^(close|high|low)$").abs())
    for field in (field for field in ("adjusted", "close") if field in days):
        if (days[field] < 0).sum() > days[field].count() / 4:
            raise DataError(
                f"Over a quarter of the prices in {ledger.name} are negative, as returns are.\n"
                "Give prices, or a table with the columns date, ticker and return."
            )
    prices = pl.col("^(adjusted|index|close|previous|factor|split|reinvested|high|low)$")
    days = days.with_columns(pl.when(prices > 0).then(prices))
    for field in (field for field in ("volume", "amount") if field in days):
        days = ledger.blank(days, field, pl.col(field) < 0, "negative volumes, read as missing")
    given = pl.col("^(adjusted|close|ret|DLRET|DLSTCD)$").is_not_null()
    days = ledger.drop(days, ~pl.any_horizontal(given), "no positive price")
    if days.is_empty():
        raise DataError(f"{ledger.name} has no price above zero.\nExport it again.")
    return days


def _one_row_a_day(days: pl.DataFrame, numbers: list[str], ledger: Ledger) -> pl.DataFrame:
    days = ledger.drop(days, follows("id", "date", *numbers), "exact repeats of a day")
    clashes = days.filter(follows("id", "date"))
    if len(clashes):
        raise DataError(
            f"{ledger.name} has {counted(len(clashes), 'day')} twice, with different values "
            f"(first: id {clashes['id'][0]}, {clashes['date'][0]}).\n"
            "Keep one row for each stock and day, and give each ticker's file a name of its own. "
            "If another column tells the stocks apart, name it with --id-column."
        )
    return days


def _stray_close() -> pl.Expr:
    """A close outside its range for one day. One that stays outside is adjusted differently."""
    close, high, low = pl.col("close"), pl.col("high"), pl.col("low")
    inside = close.is_between(low, high)
    outside = (low <= high) & ~close.is_between(low / _RANGE_MARGIN, high * _RANGE_MARGIN)
    # A month's last day is judged without the next, which is not yet known.
    last = ~follows("id", "month").shift(-1, fill_value=False)
    return outside & follows("id") & inside.shift() & (last | inside.shift(-1))


def _delisted(days: pl.DataFrame, selection: DailySelection, ledger: Ledger) -> pl.DataFrame:
    """CRSP's daily file, with its delisting returns treated as the monthly file's are."""
    if "DLSTCD" not in days:
        days = days.with_columns(DLSTCD=pl.lit(None, pl.Float64))
    if "EXCHCD" in days:
        days = days.with_columns(exchange=legacy_exchange(pl.col("EXCHCD")))
    return delist_legacy(days, selection.delisting, ledger)
