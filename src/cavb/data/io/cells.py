"""A table's columns gathered from its batches, with the cells of the numeric ones as numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from cavb.data.io.limits import refuse_large_table
from cavb.data.io.strays import Strays
from cavb.data.io.tables import EmptyError, Table
from cavb.data.io.tables.numbers import is_formatted, plain_numbers, to_numbers, to_text
from cavb.data.io.tables.table import slot


@dataclass(frozen=True)
class Wanted:
    """The positions of the columns to read, under the names that they are to have.

    `keys` stay as stored, `labels` become text, `numbers` Float64 with null for a gap, and
    `characteristics` Float32 with NaN for a gap.
    """

    keys: Mapping[str, int]
    labels: Mapping[str, int]
    numbers: Mapping[str, int]
    characteristics: Mapping[str, int]


def read_cells(table: Table, wanted: Wanted) -> tuple[pl.DataFrame, Strays]:
    """The `wanted` columns, with each row's number in `row`."""
    rows, strays = _collect(table, wanted, as_text=())
    formatted = [key for key, stray in strays.items() if is_formatted(stray)]
    if not formatted:
        return rows, strays
    # Any later cell may tell what 1,234 means, so such columns are judged whole. The others are
    # read again with them, as a lazy frame need not give its rows in the same order twice.
    del rows, strays
    rows, strays = _collect(table, wanted, as_text=formatted)
    for key in formatted:
        numbers, stray = to_numbers(rows[key], table.decimal_comma)
        if key in wanted.characteristics:
            rows = rows.with_columns(numbers.cast(pl.Float32).fill_null(np.nan).alias(key))
        else:
            rows = rows.with_columns(numbers.fill_nan(None).alias(key))
        if stray is not None:
            strays[key] = stray
    return rows, strays


def _collect(table: Table, wanted: Wanted, as_text: Collection[str]) -> tuple[pl.DataFrame, Strays]:
    numeric = {**wanted.numbers, **wanted.characteristics}
    texts = {**wanted.labels, **{key: numeric.pop(key) for key in as_text}}
    untouched = {*wanted.keys.values(), *texts.values()}
    positions = sorted(untouched | set(numeric.values()))
    refuse_large_table(table.name, table.height, len(positions))
    # Each batch is copied into place and let go, so the table is never held twice.
    wide = {
        key: np.empty(table.height, np.float32) for key in wanted.characteristics if key in numeric
    }
    floats = {numeric[key]: pl.Float32 for key in wide} | {
        position: pl.Float64 for key, position in numeric.items() if key not in wide
    }
    batches, done = [], 0
    strays: dict[str, list[pl.DataFrame]] = {}
    for batch in table.batches(positions, {i: floats[i] for i in floats.keys() - untouched}):
        columns = {key: batch[slot(position)] for key, position in wanted.keys.items()}
        columns |= {key: to_text(batch[slot(position)]) for key, position in texts.items()}
        for key, position in numeric.items():
            cells = batch[slot(position)]
            if not (key in wide and cells.dtype == pl.Float32):
                cells, stray = plain_numbers(cells, table.decimal_comma)
                if stray is not None:
                    strays.setdefault(key, []).append(stray.with_columns(pl.col("row") + done))
            if key in wide:
                _write_at(done, cells.cast(pl.Float32).to_numpy(), wide[key])
            else:
                columns[key] = cells.fill_nan(None)
        batches.append(pl.DataFrame(columns))
        done += len(batch)
        refuse_large_table(table.name, done, len(positions))
    if not done:
        raise EmptyError(table.name)
    rows = pl.concat(batches, how="vertical_relaxed", rechunk=False)
    rows = rows.hstack([pl.Series(key, values[:done]) for key, values in wide.items()])
    return rows.with_row_index("row"), {key: pl.concat(parts) for key, parts in strays.items()}


def _write_at(start: int, values: np.ndarray, column: np.ndarray) -> None:
    if (stop := start + len(values)) > len(column):
        column.resize(stop + stop // 8, refcheck=False)
    column[start:stop] = values
