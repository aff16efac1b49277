"""Stock ids, and the rule of one row for each stock and month."""

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Characteristics
from cavb.data.io.tables.numbers import to_text
from cavb.errors import DataError
from cavb.months import month_label
from cavb.words import counted


def id_text(ids: pl.Series) -> pl.Series:
    """Each id as text, whatever the other ids are. 10107.0 is 10107, but 001004 keeps its zeros."""
    text = to_text(ids)
    return text if ids.dtype.is_integer() else text.str.replace(r"^(-?\d+)[.,]0+$", "$1")


def id_type(ids: pl.Series, typed: bool) -> pl.DataType:
    """The type in which to hand `ids` back: integer, unless that would change one."""
    if ids.dtype.is_integer():
        return ids.dtype
    text = id_text(ids.unique())
    whole = text.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(text).all()
    return pl.Int64() if whole and (ids.dtype.is_numeric() or not typed) else pl.String()


def as_ids(ids: pl.Series, typed: bool) -> pl.Series:
    return id_text(ids).cast(id_type(ids, typed))


def one_row_each(
    rows: pl.DataFrame, characteristics: Characteristics, ledger: Ledger, remedy: str = ""
) -> pl.DataFrame:
    """Drop exact repeats of a stock-month, and refuse those that disagree. The day is ignored."""
    keys = rows.select("id", "month")
    if keys.hash_rows().n_unique() == len(rows) or not (repeated := keys.is_duplicated()).any():
        return rows
    repeats = rows.filter(repeated)
    dates = repeats.select("id", "month", "date").n_unique()
    if dates >= 3 * repeats.select("id", "month").n_unique():
        stock, month = repeats.select("id", "month").sort("month", "id").row(0)
        raise DataError(
            f"{ledger.name} has daily or weekly rows, not monthly ones (first: id {stock} has "
            f"several dates in {month_label(month)}).\n"
            "Give one row for each stock and month. `cavb prepare daily` builds them from prices."
        )
    values = {f"c{i}": column[repeats["row"]] for i, column in enumerate(characteristics.values())}
    versions = repeats.drop("date", "row").with_columns(**values).fill_nan(None).unique()
    clashes = versions.filter(pl.struct("id", "month").is_duplicated()).sort("month", "id")
    if len(clashes):
        stock, month = clashes.select("id", "month").row(0)
        twice = counted(clashes.select("id", "month").n_unique(), "stock-month")
        returns = clashes.filter(id=stock, month=month).get_column("ret", default=pl.Series())
        raise DataError(
            f"{ledger.name} has {twice} twice, with different "
            f"{'returns' if returns.n_unique() > 1 else 'values'} "
            f"(first: id {stock}, {month_label(month)}).\n"
            f"Keep one row for each stock and month. {remedy}".strip()
        )
    later = ~pl.struct("id", "month").is_first_distinct()
    return ledger.drop(rows, later, "exact repeats of a stock-month")
