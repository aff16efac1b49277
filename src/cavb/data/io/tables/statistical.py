"""Stata and SAS files, which store a date as a count from 1960 and say so in its format."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from cavb.data.io.tables.dates import last_day_of
from cavb.data.io.tables.table import BATCH_CELLS, Floats, Table, slot

READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
_EPOCH = (date(1960, 1, 1) - date(1970, 1, 1)).days
_DAY = 86_400_000
_COUNTS_PER_DAY = {
    r"%-?tc.*": _DAY,
    r"(datetime|[eb]8601dt)[\d.]*": 86_400,
    r"%-?t?d.*|(date|yymm|mmddyy|ddmmyy|mmyy|monyy|yymon|worddat|[eb]8601da|is8601da).*": 1,
}


def statistical_table(name: str, path: Path) -> Table:
    read = READERS[path.suffix.lower()]
    _, about = read(path, metadataonly=True, output_format="dict")
    names = about.column_names

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        step, done = BATCH_CELLS // len(wanted), 0
        while True:
            cells, _ = read(
                path,
                usecols=[names[i] for i in wanted],
                row_offset=done,
                row_limit=step,
                disable_datetime_conversion=True,
                output_format="dict",
            )
            batch = pl.DataFrame([_column(i, names[i], cells[names[i]]) for i in wanted])
            yield batch
            done += len(batch)
            if len(batch) < step or done == about.number_rows:
                return

    def _column(position: int, column: str, cells: Sequence[object]) -> pl.Series:
        if about.readstat_variable_types[column] == "string":
            return pl.Series(slot(position), cells, pl.String)
        counts = pl.Series(slot(position), cells, pl.Float64, strict=False)
        return _as_formatted(counts, (about.original_variable_types[column] or "").lower())

    return Table(name, tuple(names), about.number_rows or 0, batches)


def _as_formatted(counts: pl.Series, display: str) -> pl.Series:
    if re.fullmatch(r"%-?tm.*", display):
        months = pl.lit(counts).cast(pl.Int32, strict=False) + 12 * 1960
        return pl.select(last_day_of(months).alias(counts.name)).to_series()
    for pattern, per_day in _COUNTS_PER_DAY.items():
        if re.fullmatch(pattern, display):
            milliseconds = counts * (_DAY // per_day) + _EPOCH * _DAY
            return milliseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    return counts
