"""A folder of files as one table, so that a new month can be a new file."""

import os
from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from cavb.data.io.tables.opening import Source, open_files, open_table
from cavb.data.io.tables.table import Floats, Table, slot
from cavb.errors import DataError
from cavb.words import listed


@contextmanager
def open_stacked(source: Source, keys: Collection[str], encoding: str) -> Iterator[Table]:
    """As `open_table`, but a folder's files are read end to end, in the order of their names."""
    with ExitStack() as cleanup:
        parts = [source]
        if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
            parts = [*cleanup.enter_context(open_files(source))]
        tables = [cleanup.enter_context(open_table(p, keys, encoding=encoding)) for p in parts]
        yield _stacked(Path(str(source)).name, tables) if len(tables) > 1 else tables[0]


def _stacked(name: str, tables: list[Table]) -> Table:
    first, marks = tables[0], {table.decimal_comma for table in tables} - {None}
    for table in tables[1:]:
        if sorted(table.columns) != sorted(first.columns):
            odd = sorted({*table.columns} ^ {*first.columns}) or ["one that repeats"]
            raise DataError(
                f"In {name}, {table.name} and {first.name} differ in their columns: {listed(odd)}."
                "\nGive every file the same columns, and keep any other table out of the folder."
            )
    if len(marks) > 1:
        raise DataError(
            f"In {name}, some files have decimal commas and some have points.\n"
            "Export them all in the same way."
        )

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        for table in tables:
            own = {table.columns.index(first.columns[place]): place for place in wanted}
            own_floats = {at: floats[place] for at, place in own.items() if place in floats}
            for batch in table.batches(sorted(own), own_floats):
                yield batch.select(pl.col(slot(at)).alias(slot(place)) for at, place in own.items())

    return Table(
        name,
        first.columns,
        sum(table.height for table in tables),
        batches,
        typed=any(table.typed for table in tables),
        decimal_comma=marks.pop() if marks else None,
        first_row=first.first_row,
        metadata=ChainMap(*(dict(table.metadata) for table in tables)),
    )
