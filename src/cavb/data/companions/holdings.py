"""What a user holds: a table of weights or of money values, or an earlier output of `predict`."""

from dataclasses import dataclass, replace

import polars as pl

from cavb.data.io.stocks import id_text
from cavb.data.io.tables import Source, Table, open_table
from cavb.data.io.tables.dates import month_of, to_dates
from cavb.data.io.tables.numbers import to_numbers, to_text
from cavb.data.io.tables.table import slot
from cavb.errors import DataError
from cavb.settings.data import DataSettings
from cavb.words import bare

# No single position is this many times the capital, so such a weight is in percent or in dollars.
_LARGEST = 1.5
_MOST_GROSS = 20
_VALUES = ("market_value", "value")
_OF_AN_OUTPUT = ("month", "portfolio", "forecast", "held", "trade", "held_value", "trade_value")
# A spreadsheet may round what it saves. A weight that is further from held plus trade was edited.
_ROUNDING = 2e-6
_REMEDY = (
    "Holdings need the columns id and weight, a fraction of capital such as 0.01, or id and value, "
    "in money."
)


@dataclass(frozen=True, eq=False)
class HoldingsTable:
    """`rows` has `id` as text, and `held`: negative for a short position, and never zero.

    Attributes
    ----------
    in_money : Whether `held` is a value, and not a fraction of capital.
    month : For an output of `predict`, the month at whose start its weights were to be held.
    portfolio : The portfolio or rule that the output was made for, if it says.
    edited : Whether the output's weights are no longer those that `predict` wrote.
    capital : The one at which the output gave its trades in money, if it did.
    """

    name: str
    rows: pl.DataFrame
    in_money: bool = False
    month: int | None = None
    portfolio: str | None = None
    edited: bool = False
    capital: float | None = None


def read_holdings(source: Source, settings: DataSettings) -> HoldingsTable:
    """A table that has both weights and values is read by its weights."""
    id_column, name = settings.id_column, "the table of holdings"
    keys = ["weight", *_VALUES, "id", id_column]
    with open_table(source, keys, name, settings.encoding) as opened:
        table = _respelled(opened, [*keys, *_OF_AN_OUTPUT])
        in_money = table.find("weight") is None and table.find(*_VALUES) is not None
        places = {
            "id": table.require(id_column, "id", remedy=_REMEDY),
            "cell": table.require(*(_VALUES if in_money else ["weight"]), remedy=_REMEDY),
        }
        others = {each: at for each in _OF_AN_OUTPUT if (at := table.find(each)) is not None}
        is_output = not in_money and "month" in others and bool({"forecast", "trade"} & {*others})
        places |= others if is_output else {}
        batches = [
            batch.select(**{column: to_text(batch[slot(at)]) for column, at in places.items()})
            for batch in table.batches(sorted({*places.values()}), {})
        ]
    cells = pl.concat([pl.DataFrame(schema=dict.fromkeys(places, pl.String)), *batches])
    cells = cells.filter(pl.any_horizontal(pl.col("id", "cell").is_not_null()))
    rows = cells.select("cell", id=id_text(cells["id"]), held=_numbers(cells["cell"], table))
    _refuse_faults(rows, table.name, "value" if in_money else "weight", is_output)
    held = rows.select("id", "held").filter(pl.col("held") != 0)
    if not is_output or cells.is_empty():
        return HoldingsTable(table.name, held, in_money)
    origin = _origin(cells, rows["held"], table)
    return HoldingsTable(table.name, held, False, *origin, _capital(cells, table))


def _respelled(table: Table, known: list[str]) -> Table:
    """With the `known` names in place of headers that differ only in letter case or spacing."""
    lacking = {bare(name): name for name in known if table.find(name) is None}
    return replace(table, columns=tuple(lacking.get(bare(name), name) for name in table.columns))


def _numbers(cells: pl.Series, table: Table) -> pl.Series:
    return to_numbers(cells, table.decimal_comma)[0].cast(pl.Float64)


def _refuse_faults(rows: pl.DataFrame, name: str, unit: str, is_output: bool) -> None:
    held = pl.col("held")
    faults = {
        f"a {unit} with no id": pl.col("id").is_null(),
        f"a {unit} that is not a number": ~held.is_finite().fill_null(False),
        "a row of totals": pl.col("id").str.contains(r"(?i)total|^sum$|^net$")
        & ((2 * held - held.sum()).abs() < held.abs() / 100),
        "an id twice": pl.col("id").is_duplicated(),
    }
    how = "in money"
    if unit == "weight":
        how = "as a decimal such as 0.01. For amounts of money, name the column value"
        large = (held.abs() > _LARGEST) | (held.abs().sum() > _MOST_GROSS)
        faults["weights too large to be fractions of capital"] = large & (not is_output)
    for fault, wrong in faults.items():
        for stock, cell in rows.filter(wrong).select("id", "cell").head(1).iter_rows():
            raise DataError(
                f"{name} has {fault} (first: id {stock}, {unit} {cell}).\n"
                f"Give one row for each stock, with its {unit} {how}."
            )


def _origin(cells: pl.DataFrame, weights: pl.Series, table: Table) -> tuple[int, str | None, bool]:
    """An output's month and portfolio, and whether its weights were edited."""
    dates = to_dates(cells["month"], table.name, monthly=True)
    months = pl.select(month_of(pl.lit(dates))).to_series().drop_nulls().unique()
    if len(months) != 1:
        raise DataError(
            f"{table.name} looks like an output of predict, but its column month does not hold "
            "one month.\nGive one month's output as it was written, or only id and weight, at "
            "today's prices."
        )
    edited = False
    if {"held", "trade"} <= {*cells.columns}:
        written = _numbers(cells["held"], table) + _numbers(cells["trade"], table)
        edited = bool(((written - weights).abs() > _ROUNDING).fill_null(True).any())
    return months[0], cells["portfolio"][0] if "portfolio" in cells else None, edited


def _capital(cells: pl.DataFrame, table: Table) -> float | None:
    """A trade list has its positions and trades both as fractions and in money."""
    if not {"held", "trade", "held_value", "trade_value"} <= {*cells.columns}:
        return None
    fractions, money = (
        sum(float(_numbers(cells[name + unit], table).abs().sum()) for name in ("held", "trade"))
        for unit in ("", "_value")
    )
    return money / fractions if fractions and money else None
