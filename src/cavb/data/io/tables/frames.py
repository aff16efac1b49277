"""pandas frames, converted a column at a time, since one column may mix kinds of cell."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.tables.formatted import uses_decimal_comma
from cavb.data.io.tables.header import HEAD_ROWS
from cavb.data.io.tables.table import BATCH_CELLS, Floats, Table, slot
from cavb.errors import DataError


def is_pandas(source: object) -> bool:
    return any(kind.__module__.startswith("pandas") for kind in type(source).__mro__)


def is_frame(source: object) -> bool:
    return isinstance(source, pl.DataFrame | pl.LazyFrame) or is_pandas(source)


def pandas_table(name: str, frame: Any) -> Table:
    """The levels of the index count as columns. Without names, they are the date and the id."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    names = [str(column).strip() for column in frame.columns]
    columns = [frame.iloc[:, position] for position in range(len(names))]
    for level in range(frame.index.nlevels):
        index = frame.index.get_level_values(level)
        implied = "date" if hasattr(index, "month") else "id" if frame.index.nlevels > 1 else ""
        label = implied if index.name is None else str(index.name).strip()
        if label and label.casefold() not in map(str.casefold, names):
            names.append(label)
            columns.append(index.to_series())

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        step = BATCH_CELLS // len(wanted)
        for start in range(0, len(frame), step):
            rows = slice(start, start + step)
            yield pl.DataFrame({slot(i): _series(columns[i].iloc[rows]) for i in wanted})

    texts = (column.iloc[:HEAD_ROWS] for column in columns if column.dtype.kind in "OU")
    comma = uses_decimal_comma(chain.from_iterable(texts))
    return Table(name, tuple(names), len(frame), batches, decimal_comma=comma)


def _series(column: Any) -> pl.Series:
    if column.dtype.name.startswith("Sparse"):
        column = type(column)(np.asarray(column))  # .sparse.to_dense() garbles a NaN in integers.
    if column.dtype.name == "category":
        column = column.astype(object)
    column = column.infer_objects()
    if column.dtype.name.startswith("period"):
        return pl.Series(np.asarray(column.dt.end_time, "datetime64[D]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(np.asarray(column, "datetime64[ms]"))
    if column.dtype.kind in "iub" and not column.hasnans:
        return pl.Series(np.asarray(column, getattr(column.dtype, "numpy_dtype", column.dtype)))
    if column.dtype.kind in "iubf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind == "M":  # Writing out a stamp and its zone is slow, and few are distinct.
        codes, stamps = column.factorize(use_na_sentinel=False)
        return _text(stamps).gather(codes)
    return _text(column)


def _text(column: Any) -> pl.Series:
    try:
        text = column.astype("string").to_numpy(object, na_value=None)
    except UnicodeError:
        raise DataError(
            f"The frame's column {column.name!r} holds bytes that are not UTF-8 text.\n"
            "Decode them with .str.decode(), or drop the column."
        ) from None
    return pl.Series(text.tolist(), dtype=pl.String)
