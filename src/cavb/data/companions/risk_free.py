"""The risk-free rate from a table of its own, such as Kenneth French's factor file."""

import polars as pl

from cavb.data.companions.series import read_series
from cavb.data.io.tables import Source
from cavb.errors import DataError
from cavb.words import listed


def with_rates(rows: pl.DataFrame, source: Source, encoding: str) -> pl.DataFrame:
    """The `rows`, in their order, with the rate of each one's `month` as `rf`."""
    table = read_series(source, "the risk-free frame", encoding)
    named = [column for column in table if column.name.casefold() == "rf"]
    if not named and table.width > 2:
        raise DataError(
            f"The risk-free file has no column 'RF'. Its series are {listed(table.columns[1:])}.\n"
            "Give Kenneth French's monthly factor file, or a table with the columns date and rf."
        )
    rates = pl.DataFrame({"month": table["month"], "rf": named[0] if named else table.to_series(1)})
    return rows.join(rates, on="month", how="left", maintain_order="left")
