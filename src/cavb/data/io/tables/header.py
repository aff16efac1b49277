"""Which of a sheet's first rows is its header, when titles and notes may stand above it."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cavb.data.io.tables.numbers import BLANK
from cavb.words import bare

HEAD_ROWS = 60


class Header(NamedTuple):
    """A candidate, in the order of its merits: the greatest is the header."""

    has_key: bool
    words: int
    width: int
    earliness: int

    @property
    def row(self) -> int:
        return -self.earliness


def find_header(rows: Sequence[Sequence[str]], keys: Collection[str]) -> Header | None:
    """The first row with the most words, of those that name one of `keys` if any does."""
    keys = {bare(key) for key in keys}
    candidates = []
    for number, row in enumerate(rows[:HEAD_ROWS]):
        cells = [cell.strip().casefold() for cell in row]
        if any(cells):
            words = sum(cell[:1].isalpha() and not re.match(BLANK, cell) for cell in cells)
            has_key = len(cells) > 1 and not keys.isdisjoint(map(bare, cells))
            candidates.append(Header(has_key, words, len(cells) if has_key else 0, -number))
    return max(candidates, default=None)
