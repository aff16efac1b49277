"""Rows of labels and units under a header, as CSMAR and other databases export them."""

from collections.abc import Collection

import polars as pl

from cavb.data.io.strays import Strays, is_word
from cavb.data.io.tables.formatted import NUMBER_LIKE
from cavb.data.io.tables.numbers import to_text

MOST_LABEL_ROWS = 4


def label_rows(rows: pl.DataFrame, numeric: Collection[pl.Series], strays: Strays) -> list[int]:
    """The first rows that have words in place of numbers, and no number, date or id at all.

    A row that keeps any of these is a damaged row of data, and is not among them.
    """
    if not strays:
        return []
    cells = pl.concat(stray.head(MOST_LABEL_ROWS) for stray in strays.values())
    labels = []
    for row, date in enumerate(to_text(rows["date"].head(MOST_LABEL_ROWS)).fill_null("")):
        has_number = any(column[row : row + 1].is_finite().any() for column in numeric)
        has_key = any(map(str.isdigit, date)) or ("id" in rows and _is_an_id(rows["id"], row))
        if has_number or has_key:
            break
        own = cells.filter(row=row)["text"]
        if is_word(own).any() and not own.str.contains(NUMBER_LIKE).any():
            labels.append(row)
    return labels


def _is_an_id(ids: pl.Series, row: int) -> bool:
    """Whether this cell has a digit, or is the id of a row further down."""
    cell = to_text(ids[row : row + 1])[0]
    if cell is None:
        return False
    return any(map(str.isdigit, cell)) or cell in to_text(ids[MOST_LABEL_ROWS:])
