"""Tables as files. In CSV, text that a spreadsheet would run gets an apostrophe before it."""

import re
from typing import TypeVar

import polars as pl

from cavb.storage.tables import COST_PARTS, SCHEMAS

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

# Text that had apostrophes there already gets one more, so that it too reads back as it was.
_FORMULA = r"('*(?:\s*[=+@-]|[\t\r]))"
_STARTS_FORMULA = re.compile(_FORMULA).match


def guarded(table: Frame) -> Frame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1"))


def guarded_text(text: str) -> str:
    return f"'{text}" if _STARTS_FORMULA(text) else text


def unguarded(table: Frame) -> Frame:
    return table.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA}", "$1"))


def parse_table(name: str, content: bytes) -> pl.DataFrame:
    """One of a study's tables, from the contents of its file."""
    if name.endswith(".csv"):
        table = unguarded(pl.read_csv(content, schema_overrides=SCHEMAS[name]))
    else:
        table = pl.read_parquet(content)
    if name == "metrics.csv":  # It has further columns for any named portfolios.
        return table.select(*SCHEMAS[name], pl.exclude(*SCHEMAS[name]).cast(pl.Float64))
    newer = {*COST_PARTS, "benchmark"} if name in ("backtests.parquet", "portfolios.csv") else set()
    lacking = newer - set(table.columns)
    return table.select(column for column in SCHEMAS[name] if column not in lacking)
