"""What a source is given and what it hands on, and the reading that sources share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Characteristics, Layout, read_rows
from cavb.data.io.stocks import as_ids, id_text, one_row_each
from cavb.data.io.tables import Source, Table
from cavb.data.schema.columns import choose_characteristics
from cavb.datasets.vendors.settings import Selection
from cavb.errors import DataError

KEYS = ["id", "month"]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The source's own `files`, those that go with them, and a ledger for each that was read."""

    files: Sequence[Source]
    crsp: Source | None = None
    risk_free: Source | None = None
    signal_doc: Source | None = None
    ledgers: list[Ledger] = field(default_factory=list)

    def ledger(self, name: str) -> Ledger:
        self.ledgers.append(Ledger(name))
        return self.ledgers[-1]


@dataclass(frozen=True, eq=False)
class Draft:
    """A source's rows, with its own timing undone.

    `formation` has the `id`, `month` and optionally `mktcap` of each stock that passed the screens
    at that month's end, and the `row` of `characteristics` that holds what was known of it then.
    `returns` has every `id`, `month` and `ret`, dated when it was earned and never screened.
    """

    formation: pl.DataFrame
    characteristics: Characteristics
    returns: pl.DataFrame


def read_stocks(
    table: Table, layout: Layout, ledger: Ledger, months: range, permno: bool = True
) -> tuple[pl.DataFrame, Characteristics]:
    """Rows in order of id and month, one for each. A `permno` is always an integer."""
    rows, characteristics = read_rows(table, layout, ledger, months)
    ids = _permnos(rows["id"], table.name) if permno else as_ids(rows["id"], table.typed)
    return one_row_each(rows.with_columns(id=ids), characteristics, ledger).sort(
        KEYS
    ), characteristics


def chosen_columns(
    table: Table, others: Collection[str], selection: Selection, ledger: Ledger
) -> list[int]:
    """The positions of the characteristics to read. `others` are lower-case names that are not."""
    reserved = [i for i, name in enumerate(table.columns) if name.casefold() in others]
    candidates = [i for i in range(len(table.columns)) if i not in reserved]
    chosen, excluded = selection.characteristics, selection.exclude
    return choose_characteristics(table, candidates, reserved, chosen, excluded, ledger)


def present(table: Table, **columns: str) -> dict[str, int]:
    """The position of each of these columns that the table has."""
    found = {key: table.find(name) for key, name in columns.items()}
    return {key: position for key, position in found.items() if position is not None}


def _permnos(ids: pl.Series, name: str) -> pl.Series:
    if ids.dtype.is_integer():
        return ids.cast(pl.Int64)
    permnos = ids.cast(pl.Int64, strict=False) if ids.dtype == pl.String else None
    if permnos is None or permnos.has_nulls():
        permnos = id_text(ids).cast(pl.Int64, strict=False)
    if permnos.has_nulls():
        raise DataError(
            f"{name} has a permno that is not a whole number: {ids.filter(permnos.is_null())[0]!r}."
            "\nCorrect or delete that row."
        )
    return permnos
