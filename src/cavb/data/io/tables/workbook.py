"""Excel workbooks. A column may mix kinds of cell, so each is handed on as its exact text."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl
from python_calamine import CalamineWorkbook

from cavb.data.io.limits import MAX_WORKBOOK_BYTES, refuse_above
from cavb.data.io.tables.formatted import uses_decimal_comma
from cavb.data.io.tables.header import HEAD_ROWS, find_header
from cavb.data.io.tables.table import BATCH_CELLS, EmptyError, Floats, Table, slot
from cavb.errors import DataError
from cavb.words import listed


def workbook_table(name: str, path: Path, keys: Collection[str]) -> Table:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    refuse_above(MAX_WORKBOOK_BYTES, size, name, "bytes once unpacked", "Save it as CSV.")
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [
            workbook.get_sheet_by_name(title, load_merged_cells=False)
            for title in workbook.sheet_names
        ]
    found = []
    for sheet in sheets:
        head = [list(map(str, row)) for row in sheet.to_python(False, nrows=HEAD_ROWS)]
        if header := find_header(head, keys):
            found.append((header, sheet, head[header.row]))
    if not found:
        raise EmptyError(name)
    keyed = [sheet.name for header, sheet, _ in found if header.has_key]
    if len(keyed) > 1:
        raise DataError(
            f"{name} has data on {len(keyed)} sheets ({listed(keyed)}).\n"
            "Save the sheet that you mean as a file of its own."
        )
    header, sheet, names = max(found, key=lambda candidate: candidate[0])

    comma = uses_decimal_comma(chain.from_iterable(sheet.to_python(False, nrows=HEAD_ROWS)))

    def written(cell: object) -> str:
        """A cell that Excel holds as a number gets the decimal mark of those held as text."""
        return str(cell).replace(".", ",") if comma and isinstance(cell, float) else str(cell)

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        rows = islice(sheet.to_python(skip_empty_area=False), header.row + 1, None)
        while batch := list(islice(rows, BATCH_CELLS // 8 // len(names))):
            yield pl.DataFrame({slot(i): [written(row[i]) for row in batch] for i in wanted})

    columns = tuple(column.strip() for column in names)
    return Table(name, columns, sheet.height, batches, False, comma, first_row=header.row + 2)
