"""A header and a way to stream the rows under it, whatever the format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import TypeAlias

import polars as pl

from cavb.data.tables.dates import last_day_of
from cavb.data.tables.formatted import uses_decimal_comma
from cavb.data.tables.header import HEAD_ROWS
from cavb.data.words import listed
from cavb.errors import DataError

# Columns that should hold numbers, by position, and the type that a reader may give them at once.
Floats: TypeAlias = Mapping[int, type[pl.Float32 | pl.Float64]]
# Called with the positions of the columns wanted. Batches name their columns with `slot`, since
# Polars reads some names as patterns.
Batches: TypeAlias = Callable[[Sequence[int], Floats], Iterator[pl.DataFrame]]

BATCH_CELLS = 8_000_000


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
        if position is None:
            lowered = {name.casefold(): name for name in self.columns if name}
            close = get_close_matches(names[0].casefold(), lowered, n=1)
            guess = f"Did you mean {lowered[close[0]]!r}? " if close else ""
            raise DataError(
                f"{self.name} has no column {' or '.join(map(repr, names))}. "
                f"Its columns are {listed(list(lowered.values()), most=12)}.\n{guess}{remedy}"
            )
        return position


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
