"""A header and a way to stream the rows under it, whatever the format."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import TypeAlias

import polars as pl

from cavb.data.io.tables.dates import is_date, last_day_of, to_dates
from cavb.data.io.tables.formatted import uses_decimal_comma
from cavb.data.io.tables.header import HEAD_ROWS
from cavb.errors import DataError
from cavb.words import listed

# Columns that should hold numbers, by position, and the type that a reader may give them at once.
Floats: TypeAlias = Mapping[int, type[pl.Float32 | pl.Float64]]
# Called with the positions of the columns wanted. Batches name their columns with `slot`, since
# Polars reads some names as patterns.
Batches: TypeAlias = Callable[[Sequence[int], Floats], Iterator[pl.DataFrame]]

BATCH_CELLS = 8_000_000
# What R and Stata put before a date to make it a column's name, as in X2010.01 and ret_201001.
_STEM = re.compile(r"^[A-Za-z_]+")
_LONG_FORM = "one row for each stock and month, as pandas' melt and Stata's reshape long do"


class EmptyError(DataError):
    """A table has no rows."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has no rows of data.\nExport it again.")


def slot(position: int) -> str:
    return f"c{position}"


@dataclass(frozen=True, eq=False)
class Table:
    """`height` is the number of rows: a low estimate for text, and 0 where nothing tells it.

    `typed` says whether the format keeps types, so that text is text even if it looks like a
    number. `decimal_comma` is None where the first rows show no decimal mark. `first_row` is the
    number by which a user knows the first row under the header.
    """

    name: str
    columns: tuple[str, ...]
    height: int
    batches: Batches
    typed: bool = True
    decimal_comma: bool | None = None
    first_row: int = 1
    metadata: Mapping[str, str] = field(default_factory=dict)

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that is a column, in any letter case."""
        for name in names:
            wanted = name.strip()
            alike = [i for i, n in enumerate(self.columns) if n.casefold() == wanted.casefold()]
            matches = [i for i in alike if self.columns[i] == wanted] or alike
            if len(matches) > 1:
                raise DataError(
                    f"{self.name} has {len(matches)} columns named {name!r}.\n"
                    "Remove or rename all but one."
                )
            if matches:
                return matches[0]
        return None

    def require(self, *names: str, remedy: str) -> int:
        position = self.find(*names)
        if position is not None:
            return position
        lacks = f"{self.name} has no column {' or '.join(map(repr, names))}"
        dates = [name for name in self.columns if is_date(name) or is_date(_STEM.sub("", name))]
        if len(dates) >= max(2, len(self.columns) / 2):
            raise DataError(
                f"{lacks}: its dates are column headings ({listed(dates, most=3)}).\n"
                f"Reshape it to {_LONG_FORM}."
            )
        lowered = {name.casefold(): name for name in self.columns if name}
        if close := get_close_matches(names[0].casefold(), lowered, n=1):
            remedy = f"Did you mean {lowered[close[0]]!r}? {remedy}"
        if self._has_one_row_a_month():
            remedy += f" If its stocks are column headings, reshape it to {_LONG_FORM}."
        raise DataError(
            f"{lacks}. Its columns are {listed(list(lowered.values()), most=12)}.\n{remedy}"
        )

    def _has_one_row_a_month(self) -> bool:
        """Whether the first or the last column, where pandas' index goes, never repeats a month."""
        ends = sorted({0, len(self.columns) - 1})
        with suppress(DataError, StopIteration):
            for cells in next(self.batches(ends, {})) if len(self.columns) > 3 else ():
                months = to_dates(cells, self.name, monthly=True).drop_nulls().dt.month_start()
                if len(months) > max(2, len(cells) / 2) and months.is_unique().all():
                    return True
        return False


def lazy_table(name: str, frame: pl.LazyFrame, metadata: Mapping[str, str] | None = None) -> Table:
    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        chosen = frame.select(_column(i, stored[i], floats).alias(slot(i)) for i in wanted)
        yield from chosen.collect_batches(chunk_size=BATCH_CELLS // len(wanted))

    schema = frame.collect_schema()
    columns, stored = tuple(column.strip() for column in schema), schema.dtypes()
    height = frame.select(pl.len()).collect().item()
    texts = frame.select(pl.col(pl.String)).head(HEAD_ROWS).collect()
    comma = uses_decimal_comma(chain.from_iterable(texts.iter_rows()))
    return Table(name, columns, height, batches, decimal_comma=comma, metadata=metadata or {})


def _column(position: int, stored: pl.DataType, floats: Floats) -> pl.Expr:
    column = pl.nth(position)
    if isinstance(stored, pl.Extension):
        column = column.ext.storage()
        # pandas stores a monthly period as the months since 1970.
        monthly = stored.ext_name() == "pandas.period" and '"M"' in (stored.ext_metadata() or "")
        return last_day_of(column + 12 * 1970) if monthly else column
    if position not in floats or not stored.is_numeric():
        return column
    # NumPy needs NaN for null, and here that is done in parallel.
    return column.cast(floats[position]).fill_null(float("nan"))
