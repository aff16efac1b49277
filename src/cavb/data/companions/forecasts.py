"""A table of a user's own forecasts, with the month that each is for and the panel's own ids."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np
import polars as pl

from cavb.data import DataSettings, Source
from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Layout, read_rows
from cavb.data.io.stocks import id_text
from cavb.data.io.tables import Table, open_table
from cavb.data.io.tables.dates import month_of, to_dates
from cavb.data.preprocessing.codes import is_code
from cavb.errors import DataError
from cavb.words import among

_COLUMNS = "Give the columns month, id and forecast, and optionally fitted and model."
# Codes for a gap that could be scores, but cannot be expected returns.
_SMALL_CODES = [-1, -0.99, -0.999, -0.9999, -9, -9.9, -9.99, -9.999, 9, 9.99, 9.999, 99, 99.99]
ONE_DATE = (
    "Keep one date column. Name it `date` if it holds the dates of the panel's rows, or "
    "`forecast_month` if it holds the month whose return is forecast."
)


class BareMonth(str):
    """The timing, in words, of a table whose only date is called `month`.

    `span` holds the first and the last month in which its forecasts differ between stocks.
    """

    span: tuple[int | None, int | None]

    def __new__(cls, words: str, rows: pl.DataFrame) -> Self:
        timing, forecast, month = super().__new__(cls, words), pl.col("forecast"), pl.col("month")
        ranked = rows.filter((forecast.max() > forecast.min()).over("month"))
        timing.span = ranked.select(first=month.min(), last=month.max()).row(0)
        return timing


def read_forecasts(
    source: Source, settings: DataSettings, panel_ids: Sequence[str], ignored: Collection[str]
) -> tuple[pl.DataFrame, Ledger, str]:
    """The rows, whose `month` is that of the return forecast, and their timing in words.

    `ignored` names the panel's columns that were not read.
    """
    ids = "id", settings.id_column
    keys = ["forecast_month", "month", "date", settings.date_column, *ids]
    with open_table(source, keys, "the table of forecasts", settings.encoding) as table:
        ledger = Ledger(table.name)
        values = {"forecast": table.require("forecast", remedy=_COLUMNS)}
        optional = {name: table.find(name) for name in ("fitted", "model", "k")}
        found = {name: place for name, place in optional.items() if place is not None}
        (dated, lag), *others = _date_columns(table, settings, ignored).items()
        layout = Layout(
            date=dated,
            id=table.require(*dict.fromkeys(ids), remedy=_COLUMNS),
            numbers=values | {name: found[name] for name in found.keys() & {"fitted"}},
            labels={name: place for name, place in found.items() if name != "fitted"}
            | {f"date{place}": place for place, _ in others},
        )
        rows, _ = read_rows(table, layout, ledger)
    rows = rows.with_columns(pl.col("month") + lag)
    for column in layout.numbers:
        rows = _without_codes(rows, column, ledger)
    for place, own_lag in others:
        # A column that holds no dates, such as the months 1 to 12, contradicts nothing.
        dates = to_dates(rows.drop_in_place(f"date{place}"), table.name, monthly=True)
        if rows.select((month_of(pl.lit(dates)) + own_lag != pl.col("month")).any()).item():
            raise DataError(
                f"{table.name} has the columns {table.columns[dated]!r} and "
                f"{table.columns[place]!r}, which disagree on the month that a row forecasts.\n"
                f"{ONE_DATE}"
            )
    timing = "a row forecasts the month after its date" if lag else "a row forecasts its own month"
    if settings.lag and _has_a_bare_month(table, settings):
        timing = BareMonth(timing, rows)
    return rows.with_columns(id=_as_in_panel(id_text(rows["id"]), panel_ids)), ledger, timing


def _date_columns(table: Table, settings: DataSettings, ignored: Collection[str]) -> dict[int, int]:
    """Each date column's position, with the months from its date to the return forecast."""
    if (place := table.find("forecast_month")) is not None:
        return {place: 0}
    table.require(*dict.fromkeys(["month", "date", settings.date_column]), remedy=_COLUMNS)
    lags = {settings.date_column: settings.lag, "date": settings.lag, "month": 0}
    columns = {at: lag for name, lag in lags.items() if (at := table.find(name)) is not None}
    shared_name = among("month", [settings.date_column, *ignored])
    if shared_name and settings.lag and _has_a_bare_month(table, settings):
        raise DataError(
            f"The column 'month' of {table.name} could be the month whose return is forecast, or "
            f"the panel's own column of that name, which is a month earlier.\n{ONE_DATE}"
        )
    return columns


def _has_a_bare_month(table: Table, settings: DataSettings) -> bool:
    # A study's own forecasts.parquet is known by its realized returns.
    names = "forecast_month", "date", settings.date_column, "realized"
    return {table.find(name) for name in names} <= {None, table.find("month")}


def _without_codes(rows: pl.DataFrame, column: str, ledger: Ledger) -> pl.DataFrame:
    """With a gap for each code such as -999. Each month of each model is judged by itself."""
    keys = [name for name in ("month", "model", "k") if name in rows]
    value = pl.col(column).cast(pl.Float32)
    small = value.is_in(pl.Series(_SMALL_CODES, dtype=pl.Float32).implode())
    others = value.filter(~small)
    among_returns = ((others.abs().max() < 0.5) & (others.n_unique() >= 10)).over(keys)
    groups = pl.col("row").min().over(keys).rank("dense")
    values, grouped = (each.to_numpy() for each in rows.select(value, groups))
    coded = pl.lit(pl.Series(is_code(values, grouped.astype(np.intp)))) | (small & among_returns)
    return ledger.blank(rows, column, coded, f"codes such as -999 in {column}, read as missing")


def _as_in_panel(ids: pl.Series, panel_ids: Sequence[str]) -> pl.Series:
    """An id that has lost or gained leading zeros is the panel's, if that can be only one stock."""
    known, given = set(panel_ids), set(ids.unique())
    stocks = Counter(each.lstrip("0") for each in panel_ids)
    spelling = {each.lstrip("0"): each for each in known - given}
    return ids.replace(
        {
            each: spelling[bare]
            for each in given - known
            if (bare := each.lstrip("0")) in spelling and stocks[bare] == 1
        }
    )
