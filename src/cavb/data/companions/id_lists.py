"""A user's lists of stocks: those that may be held, and those that are restricted."""

import re

import polars as pl

from cavb.data.io.stocks import id_text
from cavb.data.io.tables import Source, open_table
from cavb.data.io.tables.numbers import to_text
from cavb.data.io.tables.table import slot
from cavb.data.reading import NO, YES
from cavb.errors import DataError
from cavb.settings.data import DataSettings

# What each kind of list says of its stocks, and the names of a column that is true for them.
_KINDS = {
    "tradable": ("may be held", r"(is[_ ]?)?(trade?able|eligible|investable|allowed)"),
    "no_short": ("may not be shorted", r"no[-_ ]?short|restricted"),
    "no_trade": ("may not be traded", r"no[-_ ]?trade|restricted|frozen"),
}


def read_ids(source: Source, kind: str, settings: DataSettings) -> pl.DataFrame:
    """`id` as text, once for each stock that is listed and that no flag takes off the list.

    The `kind` of list is tradable, no_short or no_trade.
    """
    meaning, flag = _KINDS[kind]
    names, name = (settings.id_column, "id"), f"the table of {kind} stocks"
    with open_table(source, names, name, settings.encoding) as table:
        place = table.require(*names, remedy=f"List the stocks that {meaning} in a column id.")
        places = range(len(table.columns))
        batches = [batch.select(map(to_text, batch)) for batch in table.batches(places, {})]
    rows = pl.concat(batches) if batches else pl.DataFrame(schema={slot(place): pl.String})
    rows = rows.with_columns(id=id_text(rows[slot(place)])).drop_nulls("id")
    meant = pl.repeat(True, len(rows), eager=True)
    flags = [column for column in table.columns if re.fullmatch(flag, column, re.IGNORECASE)]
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
            meant &= yes.fill_null(False)
        elif (yes | no).all() and words.n_unique() > 1 and not flags:
            raise DataError(
                f"{table.name} has the column {column}, which may say which stocks are meant.\n"
                f"If it is true for those that {meaning}, name it {kind}. Otherwise give only "
                f"the ids of the stocks that {meaning}."
            )
        elif column.casefold() in dates and cells.n_unique() > 1 and repeats:
            raise DataError(
                f"{table.name} lists stocks for several dates, in its column {column}.\n"
                "Keep only the rows that hold for the coming month."
            )
    others = rows["id"].filter(~meant).implode()
    return rows.filter(~pl.col("id").is_in(others)).select("id").unique(maintain_order=True)
