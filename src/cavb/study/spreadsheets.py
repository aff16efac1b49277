"""Text in a CSV file that a spreadsheet would run as a formula gets an apostrophe before it."""

from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

# Text that had apostrophes there already gets one more, so that it too reads back as it was.
_FORMULA = r"('*(?:\s*[=+@-]|[\t\r]))"


def guarded(table: Frame) -> Frame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1"))


def unguarded(table: Frame) -> Frame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA}", "$1"))
