"""Limits on size. Each is checked as soon as a header or a first block of rows can tell."""

from math import isqrt

from cavb.errors import DataError

MAX_ROWS = 150_000_000
MAX_CELLS = 2_000_000_000
MAX_CHARACTERISTICS = 2_000
MAX_MONTHS = 3_600
MAX_CROSS_PRODUCTS = 250_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_UNPACKED_BYTES = 50_000_000_000


def refuse_above(limit: int, size: int, name: str, unit: str, remedy: str) -> None:
    if size > limit:
        raise DataError(f"{name} has about {size:,} {unit}, and the limit is {limit:,}.\n{remedy}")


def refuse_large_table(name: str, rows: int, columns: int) -> None:
    refuse_above(MAX_ROWS, rows, name, "rows", "Export fewer stocks or years.")
    remedy = "Choose fewer columns with --characteristics, or export fewer stocks or years."
    refuse_above(MAX_CELLS, rows * columns, name, "cells to read", remedy)


def refuse_wide_panel(name: str, months: int, characteristics: int) -> None:
    """IPCA's tests hold each month's product of every two characteristics, whatever its stocks."""
    remedy = (
        f"With {months:,} months, choose at most {isqrt(MAX_CROSS_PRODUCTS // months):,} with "
        "--characteristics, or keep fewer months with --start."
    )
    size = months * characteristics**2
    refuse_above(MAX_CROSS_PRODUCTS, size, name, "months × characteristics²", remedy)
