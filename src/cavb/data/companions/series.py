"""Monthly tables of series: macro data, portfolio returns, and Kenneth French's files."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Float32

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Layout, read_rows
from cavb.data.io.tables import Source, is_frame, open_table
from cavb.data.io.tables.opening import TEXT, File, blaming, open_file
from cavb.data.io.tables.table import slot
from cavb.data.io.tables.text import decoded
from cavb.data.preprocessing.codes import is_code
from cavb.data.quality.audit.returns import audit_series_returns
from cavb.errors import DataError
from cavb.months import month_label
from cavb.words import counted

DATES = ("date", "yyyymm", "dateff", "observation_date", "sasdate", "month")
_FRENCH_SIGNATURE = re.compile(r"(CRSP|Bloomberg) database|Kenneth R. French|Annual Factors")
# The first table with months for keys, under a header whose first cell is blank.
_FRENCH_BLOCK = re.compile(
    r'^[ "]*[,;\t].*[A-Za-z].*\n([ ,;\t]*\n)*([ "]*\d{6}(\d\d)?[ "]*[,;\t].*\n([ ,;\t]*\n)*)+',
    re.MULTILINE,
)
_FRENCH_MISSING = [-99.99, -999.0]


def read_series(source: Source, what: str, encoding: str = "utf-8") -> pl.DataFrame:
    """`month` (Int32, ascending) and a Float64 column for each series, null where it is missing.

    `what` is what messages call a frame. Kenneth French's files are converted from percent.
    """
    return read_titled_series(source, what, encoding)[0]


def read_titled_series(source: Source, what: str, encoding: str) -> tuple[pl.DataFrame, str | None]:
    """The same, with the line above the table if the file is Kenneth French's."""
    if is_frame(source):
        return _read(source, what, encoding, french=False), None
    with open_file(source) as file:
        block, title = _french_block(file, encoding) or (file, None)
        return _read(block, what, encoding, french=title is not None), title


def macro_rows(
    table: pl.DataFrame, months: range, ledger: Ledger
) -> Float32[np.ndarray, "months M"]:
    """For each return month, the latest values known at the end of the month before."""
    dated, values = _arrays(table)
    series = np.broadcast_to(np.arange(values.shape[1]), values.shape)
    coded = is_code(values.ravel(), series.ravel()).reshape(values.shape)
    ledger.recoded["codes such as -999 in macro series, read as missing"] += int(coded.sum())
    values[coded] = np.nan
    known = np.arange(months.start, months.stop) - 1
    # The latest row with a value, for each row and series; row 0 stands for none.
    latest = np.maximum.accumulate(~np.isnan(values) * np.arange(1, len(dated) + 1)[:, None])
    latest = np.pad(latest, ((1, 0), (0, 0)))[np.searchsorted(dated, known, side="right")]
    _refuse_gaps((latest == 0) | (known > dated[-1])[:, None], table, known, "macro series")
    carried = int((dated[latest - 1] < known[:, None]).sum())
    ledger.recoded["gaps in macro series, filled with the last earlier value"] += carried
    return np.take_along_axis(values, latest - 1, axis=0)


def portfolio_rows(
    table: pl.DataFrame, months: range, audit: bool
) -> Float32[np.ndarray, "months M"]:
    """For each return month, the returns earned in it."""
    dated, values = _arrays(table)
    earned = np.arange(months.start, months.stop)
    values = values[np.searchsorted(dated, earned).clip(max=len(dated) - 1)]
    _refuse_gaps(np.isnan(values) | ~np.isin(earned, dated)[:, None], table, earned, "portfolio")
    if audit and values.size:
        for name, returns in zip(table.columns[1:], values.T, strict=True):
            where = f"column {name!r} of the table of portfolios"
            audit_series_returns(pl.Series(returns), pl.Series(earned), where)
    return values


def _arrays(table: pl.DataFrame) -> tuple[np.ndarray, Float32[np.ndarray, "rows M"]]:
    months, *series = (column.to_numpy() for column in table)
    return months, np.column_stack(series).astype(np.float32)


def _refuse_gaps(gaps: np.ndarray, table: pl.DataFrame, months: np.ndarray, what: str) -> None:
    if gaps.any():
        row, column = np.argwhere(gaps)[0]
        raise DataError(
            f"The {what} {table.columns[column + 1]!r} has no value for "
            f"{counted(int(gaps[:, column].sum()), 'month')} that the panel needs "
            f"(first: {month_label(months[row])}).\n"
            "Extend or remove that column, or narrow the study with --start and --end."
        )


def _french_block(file: File, encoding: str) -> tuple[File, str] | None:
    if file.suffix not in TEXT:
        return None
    with blaming(file.name), decoded(file.opener, encoding) as stream:
        text = stream.read(20_000_000) + "\n"
    block = _FRENCH_BLOCK.search(text) if _FRENCH_SIGNATURE.search(text) else None
    if block is None:
        return None
    content = block[0].encode(encoding)
    title = text[: block.start()].rstrip(' ,;"\t\r\n').rpartition("\n")[2].strip(' "\t')
    return replace(file, opener=lambda: io.BytesIO(content), size=len(content), path=None), title


def _read(source: Source, what: str, encoding: str, french: bool) -> pl.DataFrame:
    with open_table(source, DATES, what, encoding) as table:
        date = table.find(*DATES) or 0
        calendar = {date, table.find("year"), table.find("month")}
        series = {
            slot(position): position
            for position, name in enumerate(table.columns)
            if name and position not in calendar and table.find(name) == position
        }
        layout = Layout(date=date, numbers=series, optional=series.values())
        rows, _ = read_rows(table, layout, Ledger(table.name))
    series = {key: position for key, position in series.items() if key in rows}
    if not series:
        raise DataError(f"{table.name} has no series.\nGive a date column and one for each.")
    rows = rows.drop("date", "row").unique().sort("month")
    repeated = rows["month"].filter(rows["month"].is_duplicated())
    if len(repeated):
        raise DataError(
            f"{table.name} has several different rows for {month_label(repeated[0])}.\n"
            "Give a monthly table, with one row for each month."
        )
    if french:
        rows = rows.with_columns(pl.col(list(series)).replace(_FRENCH_MISSING, None) / 100)
    named = {table.columns[position]: rows[key] for key, position in series.items()}
    return pl.DataFrame({"month": rows["month"], **named})
