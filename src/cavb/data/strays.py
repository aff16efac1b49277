"""Text where a number should be: a vendor's code, a column of names, or a fault."""

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.tables import Table
from cavb.data.words import counted
from cavb.errors import DataError

_LETTER_CODE = r"^[A-Z]$"
_SPREADSHEET_ERROR = r"^#(DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)$"
_DOTTED_DATE = r"^\d\d?\.\d\d?\.\d{4}$"
_DRESSED_NUMBER = r"^[\s(+\-−$€£]*[\d.,'\s]*\d[\s)%€\-]*$"


def is_text(numbers: pl.Series, stray: pl.DataFrame) -> bool:
    """Whether under a tenth of a column's filled cells look anything like numbers."""
    parsed = int(numbers.is_finite().sum())
    dressed = stray["text"].str.contains(f"{_DRESSED_NUMBER}|{_SPREADSHEET_ERROR}")
    alike = int((dressed & ~stray["text"].str.contains(_DOTTED_DATE)).sum())
    return parsed + alike < (parsed + len(stray)) / 10


def refuse_strays(
    stray: pl.DataFrame, table: Table, column: str, ledger: Ledger, returns: bool, may_exclude: bool
) -> None:
    """Count the cells that are known to mean a missing value, and refuse any other."""
    codes = {_SPREADSHEET_ERROR: "spreadsheet errors"}
    if returns:
        codes[_LETTER_CODE] = "letter codes"
    for pattern, kind in codes.items():
        coded = stray["text"].str.contains(pattern)
        ledger.recoded[f"{kind} in {column}, read as missing"] += int(coded.sum())
        stray = stray.filter(~coded)
    if len(stray):
        raise _stray_error(table, column, stray, may_exclude)


def _stray_error(table: Table, column: str, stray: pl.DataFrame, may_exclude: bool) -> DataError:
    row, text = stray.row(0)
    if text.endswith("%"):
        remedy = "Write percentages as decimals, such as 0.05 for 5%"
    elif stray["text"].str.contains(_DRESSED_NUMBER)[0]:
        mark = "comma" if table.decimal_comma else "point"
        remedy = (
            f"Write plain numbers: a decimal {mark} as in the rest of the file, a minus sign in "
            "front, and no thousands separators or currency signs"
        )
    else:
        remedy = "Correct such cells or leave them empty"
    return DataError(
        f"{table.name} has {counted(len(stray), 'cell')} in column {column!r} that cannot be read "
        f"as a number (first: {text[:40]!r} in row {row + table.first_row}).\n"
        f"{remedy}{', or drop the column with --exclude' if may_exclude else ''}."
    )
