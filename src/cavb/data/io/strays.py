"""Text where a number should be: a vendor's code, a column of names, or a fault."""

from typing import TypeAlias

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.tables import Table
from cavb.data.io.tables.formatted import NUMBER_LIKE
from cavb.errors import DataError
from cavb.words import counted

# The cells of each column that are not numbers, as `plain_numbers` gives them.
Strays: TypeAlias = dict[str, pl.DataFrame]

_LETTER_CODE = r"^[A-Z]$"
# Excel's in any language, LibreOffice's, and those of Bloomberg, Datastream and Eikon.
SPREADSHEET_ERROR = (
    r"(?i)^(#[¡¿]?[\pL/0]+[!?]|#N/A .+|#ERROR|Err:\d+|\$\$ER:.*|Unable to (collect|resolve) .+)$"
)
_DOTTED_DATE = r"^\d\d?\.\d\d?\.\d{4}$"


def is_word(text: pl.Series) -> pl.Series:
    """Whether each stray cell is neither a damaged number nor a code for a missing one."""
    return ~text.str.contains(f"{NUMBER_LIKE}|{_LETTER_CODE}|{SPREADSHEET_ERROR}")


def is_text(numbers: pl.Series, stray: pl.DataFrame) -> bool:
    """Whether under a tenth of a column's filled cells look anything like numbers."""
    parsed = int(numbers.is_finite().sum())
    dressed = stray["text"].str.contains(f"{NUMBER_LIKE}|{SPREADSHEET_ERROR}")
    alike = int((dressed & ~stray["text"].str.contains(_DOTTED_DATE)).sum())
    return parsed + alike < (parsed + len(stray)) / 10


def refuse_strays(
    stray: pl.DataFrame, table: Table, column: str, ledger: Ledger, returns: bool, may_exclude: bool
) -> None:
    """Count the cells that are known to mean a missing value, and refuse any other."""
    codes = {SPREADSHEET_ERROR: "spreadsheet errors"}
    if returns:
        codes[_LETTER_CODE] = "letter codes"
    for pattern, kind in codes.items():
        coded = stray["text"].str.contains(pattern)
        ledger.recoded[f"{kind} in {column}, read as missing"] += int(coded.sum())
        stray = stray.filter(~coded)
    if len(stray):
        raise _stray_error(table, column, stray, may_exclude)


def _stray_error(table: Table, column: str, stray: pl.DataFrame, may_exclude: bool) -> DataError:
    row, text, remedy = stray.row(0)
    return DataError(
        f"{table.name} has {counted(len(stray), 'cell')} in column {column!r} that cannot be read "
        f"as a number (first: {text[:40]!r} in row {row + table.first_row}).\n"
        f"{remedy or 'Correct such cells or leave them empty'}"
        f"{', or drop the column with --exclude' if may_exclude else ''}."
    )
