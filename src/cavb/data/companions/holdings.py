"""What a user holds now, a table of `id` and `weight`, and which stocks they may hold."""

import re

import polars as pl

from cavb.data.io.stocks import id_text
from cavb.data.io.tables import Source, open_table
from cavb.data.io.tables.numbers import to_numbers, to_text
from cavb.data.io.tables.table import slot
from cavb.data.reading import NO, YES
from cavb.errors import DataError
from cavb.settings.data import DataSettings

# No single position is this many times the capital, so such a weight is in percent or in dollars.
_LARGEST = 1.5
_MOST_GROSS = 20
# The names of a column that is true for the stocks that may be held.
_FLAGS = r"(?i)(is[_ ]?)?(trade?able|eligible|investable|allowed)"


def read_holdings(source: Source, settings: DataSettings) -> pl.DataFrame:
    """`id` as text and `held` as a fraction of capital, negative for a short position."""
    remedy = "Holdings need the columns id and weight, a fraction of capital such as 0.01."
    id_column, name = settings.id_column, "the table of holdings"
    with open_table(source, ["weight", "id", id_column], name, settings.encoding) as table:
        places = [
            table.require(id_column, "id", remedy=remedy),
            table.require("weight", remedy=remedy),
        ]
        batches = [
            batch.select(id=to_text(batch[slot(places[0])]), cell=to_text(batch[slot(places[1])]))
            for batch in table.batches(sorted(places), {})
        ]
    rows = pl.concat([pl.DataFrame(schema={"id": pl.String, "cell": pl.String}), *batches])
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    weights = to_numbers(rows["cell"], table.decimal_comma)[0].cast(pl.Float64)
    rows = rows.with_columns(id=id_text(rows["id"]), held=weights)
    faults = {
        "a weight with no id": pl.col("id").is_null(),
        "a weight that is not a number": ~pl.col("held").is_finite().fill_null(False),
        "a row of totals": pl.col("id").str.contains(r"(?i)total|^sum$|^net$")
        & ((2 * pl.col("held") - pl.col("held").sum()).abs() < pl.col("held").abs() / 100),
        "an id twice": pl.col("id").is_duplicated(),
        "weights too large to be fractions of capital": (pl.col("held").abs() > _LARGEST)
        | (pl.col("held").abs().sum() > _MOST_GROSS),
    }
    for fault, wrong in faults.items():
        for stock, cell in rows.filter(wrong).select("id", "cell").head(1).iter_rows():
            raise DataError(
                f"{table.name} has {fault} (first: id {stock}, weight {cell}).\n"
                "Give one row for each stock, with its weight as a decimal such as 0.01."
            )
    return rows.select("id", "held").filter(pl.col("held") != 0)


def read_tradable(source: Source, settings: DataSettings) -> pl.DataFrame:
    """`id` as text, once for each stock that is listed and that no flag rules out."""
    names, name = (settings.id_column, "id"), "the table of tradable stocks"
    with open_table(source, names, name, settings.encoding) as table:
        place = table.require(*names, remedy="List the stocks that may be held in a column id.")
        places = range(len(table.columns))
        batches = [batch.select(map(to_text, batch)) for batch in table.batches(places, {})]
    rows = pl.concat(batches) if batches else pl.DataFrame(schema={slot(place): pl.String})
    rows = rows.with_columns(id=id_text(rows[slot(place)])).drop_nulls("id")
    allowed = pl.repeat(True, len(rows), eager=True)
    flags = [column for column in table.columns if re.fullmatch(_FLAGS, column)]
    dates, repeats = (settings.date_column.casefold(), "month"), rows["id"].is_duplicated().any()
    for other in (other for other in places if other != place and len(rows)):
        column, cells = table.columns[other], rows[slot(other)]
        words = cells.str.to_lowercase()
        yes, no = words.str.contains(YES), words.str.contains(NO)
        if column in flags:
            if len(odd := cells.filter(~(yes | no))):
                raise DataError(
                    f"{table.name} says {odd[0]!r} in its column {column}.\n"
                    "Write true or false, or 1 or 0."
                )
            allowed &= yes.fill_null(False)
        elif (yes | no).all() and words.n_unique() > 1 and not flags:
            raise DataError(
                f"{table.name} has the column {column}, which may say which stocks to hold.\n"
                "If true means that a stock may be held, name the column tradable. Otherwise give "
                "only the ids of the stocks that may be held."
            )
        elif column.casefold() in dates and cells.n_unique() > 1 and repeats:
            raise DataError(
                f"{table.name} lists stocks for several dates, in its column {column}.\n"
                "Keep only the rows that hold for the coming month."
            )
    barred = rows["id"].filter(~allowed).implode()
    return rows.filter(~pl.col("id").is_in(barred)).select("id").unique(maintain_order=True)
