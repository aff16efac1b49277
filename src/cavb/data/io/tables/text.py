"""Delimited text, parsed by Polars a block at a time so that no file is ever whole in memory."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import IO, Any

import numpy as np
import polars as pl

from cavb.data.io.tables.decoding import NAME_THE_ENCODING, Opener, decoded
from cavb.data.io.tables.formatted import uses_decimal_comma
from cavb.data.io.tables.header import HEAD_ROWS, find_header
from cavb.data.io.tables.table import EmptyError, Floats, Table, slot
from cavb.errors import DataError

SEPARATORS = ",;\t|"
HEAD_CHARACTERS = 2_000_000
BLOCK_CHARACTERS = 24_000_000


def text_table(name: str, opener: Opener, size: int, keys: Collection[str], encoding: str) -> Table:
    """`size` is the number of bytes, or fewer if that is not known."""
    with decoded(opener, encoding) as stream:
        head = stream.read(HEAD_CHARACTERS)
    if "\0" in head:
        line = head.count("\n", 0, head.index("\0")) + 1
        raise DataError(
            f"{name} is not {encoding.upper()} text (line {line:,} has a zero byte).\n"
            f"{NAME_THE_ENCODING}. If it is not text, give it the file ending of its true format."
        )
    lines = head.split("\n")
    splits = {mark: [_cells(line, mark) for line in lines[:HEAD_ROWS]] for mark in SEPARATORS}
    headers = {mark: found for mark, rows in splits.items() if (found := find_header(rows, keys))}
    if not headers:
        raise EmptyError(name)
    separator = max(headers, key=lambda mark: (headers[mark], len(splits[mark][headers[mark].row])))
    skipped = headers[separator].row + 1
    columns = tuple(cell.strip() for cell in splits[separator][skipped - 1])
    sample = chain.from_iterable(_cells(line, separator) for line in lines[skipped:])
    decimal_comma = uses_decimal_comma(sample)

    def batches(wanted: Sequence[int], floats: Floats) -> Iterator[pl.DataFrame]:
        parser = _Parser(name, len(columns), separator, wanted, {} if decimal_comma else floats)
        line = skipped + 1
        with decoded(opener, encoding) as stream, ThreadPoolExecutor(1) as reader:
            for _ in range(skipped):
                stream.readline()
            coming = reader.submit(_next_block, stream)
            while block := coming.result():
                coming = reader.submit(_next_block, stream)  # Unpacked while this one is parsed.
                batch = parser.parse(block, line)
                line += len(batch)
                yield batch

    # Early rows are often the emptiest, and must not make a file seem too large.
    height = size // max(len(head) // len(lines), 10 * len(columns))
    return Table(name, columns, height, batches, False, decimal_comma, first_row=skipped + 1)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _next_block(stream: IO[str]) -> bytes:
    """A run of whole rows: a line end inside quotes does not end one."""
    parts = [stream.read(BLOCK_CHARACTERS), stream.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < 1_000 and (line := stream.readline()):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts).encode()


class _Parser:
    """Reads columns straight into floats for as long as they hold nothing else, which is faster."""

    def __init__(
        self, name: str, width: int, separator: str, wanted: Sequence[int], floats: Floats
    ) -> None:
        self.name, self.width, self.separator = name, width, separator
        self.wanted = [slot(position) for position in wanted]
        self.floats = {slot(position): kind for position, kind in floats.items()}

    def parse(self, block: bytes, line: int) -> pl.DataFrame:
        try:
            batch = self._read(block, self.floats)
        except pl.exceptions.ComputeError:
            self._refuse_ragged_rows(block, line)
            batch = self._read(block, {})
            self.floats = {c: kind for c, kind in self.floats.items() if _all_floats(batch[c])}
        # Polars pads a short row and, when it skips columns, cuts a long one without a word.
        separators = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self.separator))
        if separators != len(batch) * (self.width - 1):
            self._refuse_ragged_rows(block, line)
        return batch

    def _read(self, block: bytes, floats: Mapping[str, Any]) -> pl.DataFrame:
        names = [slot(position) for position in range(self.width)]
        return (
            pl.scan_csv(
                f"{self.separator.join(names)}\n".encode() + block,
                separator=self.separator,
                schema={name: pl.Float64 if name in floats else pl.String for name in names},
                null_values=dict.fromkeys(floats, "NA") or None,
                truncate_ragged_lines=True,
            )
            .select(self.wanted)
            # By way of Float64, to round as every other format does.
            .with_columns(pl.col(name).cast(kind) for name, kind in floats.items())
            .collect()
        )

    def _refuse_ragged_rows(self, block: bytes, line: int) -> None:
        rows = csv.reader(io.StringIO(block.decode()), delimiter=self.separator)
        for number, cells in enumerate(rows):
            extra = "".join(cells[self.width :]).strip()
            if extra or (len(cells) < self.width and "".join(cells).strip()):
                raise DataError(
                    f"Row {line + number} of {self.name} has {len(cells)} fields, but the header "
                    f"has {self.width} (it starts {cells[0][:40]!r}).\n"
                    f"Delete it if it is a note, put quotes around any value that contains "
                    f"{self.separator!r}, or export the file again if it was cut short."
                )


def _all_floats(text: pl.Series) -> bool:
    text = text.replace("NA", None)
    return text.cast(pl.Float64, strict=False).null_count() == text.null_count()
