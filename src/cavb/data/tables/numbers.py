"""Cells to numbers. A cell that is neither a number nor a known blank is handed back as stray."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

import polars as pl

# How R, pandas, SQL, SAS, Stata and people write a missing value, in lower case.
BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "none", "null", r"\n", "#n/a", ".", "-", "._"}
    | {f".{letter}" for letter in ascii_lowercase}
)
TRUTHS = {"true": 1.0, "false": 0.0}


def to_numbers(cells: pl.Series, decimal_comma: bool) -> tuple[pl.Series, pl.DataFrame | None]:
    """The cells as Float64, and the `row` and `text` of the stray ones, if there are any."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64), None
    text = to_text(cells)
    # Swapped, not replaced: beside decimal commas, 1.234 must not pass as a number.
    pointed = text.str.replace_many([",", "."], [".", ","]) if decimal_comma else text
    numbers = pointed.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers, None

    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    word = pl.col("text").str.to_lowercase()
    retried = pl.DataFrame(
        {"row": rows, "text": text.gather(rows), "pointed": pointed.gather(rows)}
    ).select(
        "row",
        "text",
        blank=word.is_in(list(BLANKS)),
        number=pl.coalesce(
            pl.col("pointed").str.replace("−", "-", literal=True).cast(pl.Float64, strict=False),
            word.replace_strict(TRUTHS, default=None, return_dtype=pl.Float64),
        ),
    )
    stray = retried.filter(pl.col("number").is_null(), ~pl.col("blank")).select("row", "text")
    return numbers.scatter(rows, retried["number"]), stray if len(stray) else None


def to_text(cells: pl.Series) -> pl.Series:
    """The cells as trimmed text, null where empty. A whole number is written without a point."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.select(pl.when(cells.is_not_null()).then(pl.lit(f"<{cells.dtype}>"))).to_series()
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        cells = cells.cast(pl.Float64).fill_nan(None)
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def uses_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether more of these cells have a decimal comma than a point. 1,234 is no evidence."""
    votes = 0
    for cell in map(str.strip, cells):
        if not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
            mark = re.fullmatch(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?", cell)
            votes += 0 if mark is None else 1 if mark[1] == "," else -1
    return votes > 0
