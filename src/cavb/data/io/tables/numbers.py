"""Cells to numbers. A cell that is neither a number nor a known blank is handed back as stray."""

import polars as pl

from cavb.data.io.tables.formatted import ACCOUNTING_ZERO, NUMBER_LIKE, read_formatted

_BLANKS = (
    r"|na|n/a|<na>|nan|nat|none|null|\\n|missing",  # R, pandas, SQL and people
    r"\.[a-z_]?|\.\.\.?|--?-?|[–—]",  # SAS, Stata and printed tables
    r"n\.[adms]\.?|n/[dm]|n[dm]|@na|-?1\.#(ind|qnan)0*",  # Orbis, Capital IQ, the Fed, FactSet
    r"#n/?a!?|#n/[bd]|#nv|#n/a (n/?a|n\.?a\.|n\.?ap\.?|field not applicable)",  # Excel, Bloomberg
)
BLANK = f"(?i)^({'|'.join(_BLANKS)})$"
TRUTHS = {"true": 1.0, "false": 0.0}
_ZERO_OR_GAP = (
    "Beside negatives in brackets, a dash may be zero or a gap. Write 0 or leave it empty"
)


def to_numbers(
    cells: pl.Series, decimal_comma: bool | None
) -> tuple[pl.Series, pl.DataFrame | None]:
    """A whole column as Float64, and its stray cells as in `plain_numbers`.

    Formatted numbers such as 1.5% and $1,234 are read too. What 1,234 means is settled by the
    column, or else by `decimal_comma`, which is None if the file does not show its decimal mark.
    """
    numbers, stray = plain_numbers(cells, decimal_comma)
    if stray is None or not is_formatted(stray):
        return numbers, stray
    text = to_text(cells)
    file_mark = None if decimal_comma is None else "," if decimal_comma else "."
    column = read_formatted(text, file_mark).with_columns(text=text, plain=numbers)
    numeric = pl.col("text").str.contains(f"{NUMBER_LIKE}|{ACCOUNTING_ZERO}")
    accounting = text.str.contains(r"\(.*[0-9]").any() and not (column["number"] == 0).any()
    dash = (pl.col("text") == "-") & accounting
    column = column.with_row_index("row").with_columns(
        number=pl.when(numeric).then("number").otherwise("plain"),
        remedy=pl.when(dash).then(pl.lit(_ZERO_OR_GAP)).otherwise("remedy"),
    )
    unread = pl.col("number").is_null() & (numeric | pl.col("row").is_in(stray["row"].implode()))
    stray = column.filter(unread | pl.col("remedy").is_not_null()).select("row", "text", "remedy")
    return column["number"], stray if len(stray) else None


def plain_numbers(
    cells: pl.Series, decimal_comma: bool | None
) -> tuple[pl.Series, pl.DataFrame | None]:
    """Any part of a column as Float64, and its stray cells, if there are any.

    Those have a `row`, a `text`, and a `remedy` that is null unless the cell is ambiguous.
    """
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64), None
    text = to_text(cells)
    # Swapped, not replaced: beside decimal commas, 1.234 must not pass as a plain number.
    pointed = text.str.replace_many([",", "."], [".", ","]) if decimal_comma else text
    numbers = pointed.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers, None

    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    word = pl.col("text").str.to_lowercase()
    retried = pl.DataFrame({"row": rows, "text": text.gather(rows)}).with_columns(
        number=word.replace_strict(TRUTHS, default=None, return_dtype=pl.Float64),
        remedy=pl.lit(None, pl.String),
    )
    stray = retried.filter(pl.col("number").is_null(), ~word.str.contains(BLANK)).drop("number")
    return numbers.scatter(rows, retried["number"]), stray if len(stray) else None


def is_formatted(stray: pl.DataFrame) -> bool:
    """Whether any of a column's stray cells may be a formatted number."""
    return stray["text"].str.contains(f"{NUMBER_LIKE}|{ACCOUNTING_ZERO}").any()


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
