"""A table as a frame, and as CSV. Text that a spreadsheet would run as a formula stays text."""

import csv
import io
import re

from cavb.report.tables.table import Table
from cavb.report.words import BLANK, FAILED, IN_CASH, UNKNOWN
from cavb.storage.spreadsheets import guarded_text

_NUMBER = re.compile(r"[-+]?\d[\d,]*(\.\d+)?")


def as_csv(table: Table, separator: str = ",") -> str:
    """The table as it reads, under one line of headings. With a tab, it suits the clipboard."""
    headings, rows = _flat(table)
    first = len(table.labels)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(map(guarded_text, headings))
    for row in rows:
        cells = (
            c.replace(",", "") if _NUMBER.fullmatch(c) else guarded_text(c) for c in row[first:]
        )
        writer.writerow([*map(guarded_text, row[:first]), *cells])
    return file.getvalue()


def as_csv_file(table: Table) -> str:
    """The same for a program to read: a number that is not there is blank, and not a word."""
    return as_csv(table.without((UNKNOWN, FAILED, IN_CASH), BLANK))


def _flat(table: Table) -> tuple[list[str], list[list[str]]]:
    """Every row is named in full. Standard errors have columns of their own, after the rest."""
    headings = [" ".join(column).strip() for column in table.columns]
    with_errors = [i for i in range(len(headings)) if any(row[i].error for _, row in table.rows)]
    rows = [
        [*labels, *(cell.text for cell in cells), *(cells[i].error for i in with_errors)]
        for labels, cells in table.named_rows
    ]
    return [*table.labels, *headings, *(f"{headings[i]} s.e." for i in with_errors)], rows
