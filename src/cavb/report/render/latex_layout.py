"""How a table fits a page's width: long text wraps, and too many columns are split into panels.

Lengths are in ems of the table's type, so they hold at 10, 11 and 12 points.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from math import ceil
from typing import Any

from cavb.report.render.latex_text import widest_word, width
from cavb.report.tables.table import Cell, Table

# The line of a plain `article` in each size of type, and the least space between two columns.
LINES, GAP = {"footnotesize": 38.6, "scriptsize": 42.0}, 0.7
# Words in a cell wrap at this width, and no word of a heading widens its column beyond it.
_WIDEST_CELL = 9.0
NUMBER = re.compile(r"[-−+<>]?\d[\d,]*(\.\d+)?")


@dataclass(frozen=True)
class Panel:
    """Some of a table's columns beside its labels, with the width that each may take.

    `blocks` has the heading that stands over a row, on a line of its own, by the row's place.
    """

    table: Table
    size: str
    labels: list[float]
    columns: list[float]
    blocks: Mapping[int, str] = field(default_factory=dict)

    @property
    def slack(self) -> float:
        return LINES[self.size] - _span([*self.labels, *self.columns])


def panels(table: Table) -> list[Panel]:
    """The smaller type is taken only if it saves a panel."""
    tight = _narrowest_columns(table)
    found = _in_size(table, tight, "footnotesize")
    if len(found) > 1:
        found = min(found, _in_size(table, tight, "scriptsize"), key=len)
    return [_without_blank_rows(panel, table) for panel in found] if len(found) > 1 else found


def _without_blank_rows(panel: Panel, whole: Table) -> Panel:
    """A row that has cells only in other panels is left out, and hands on its block's name."""
    table, rows, blocks, name = panel.table, list[Any](), {}, ""
    for index, (labels, cells) in enumerate(table.rows):
        name = (panel.blocks.get(index) if panel.blocks else "".join(labels[:1])) or name
        if not any(map(str, cells)) and any(map(str, whole.rows[index][1])):
            continue
        if panel.blocks and name:
            blocks[len(rows)] = name
        rows.append((labels if panel.blocks or not labels else [name, *labels[1:]], cells))
        name = ""
    return replace(panel, table=replace(table, rows=rows), blocks=blocks)


def _in_size(table: Table, tight: list[float], size: str) -> list[Panel]:
    """If room is short, a first label that names blocks of rows gives up its column."""
    plain = _panels(table, tight, size)
    has_room = len(plain) == 1 and plain[0].labels == _label_widths(table)
    if has_room or len(table.labels) < 2 or not table.has_blocks:
        return plain
    rows = [(labels[1:], cells) for labels, cells in table.rows]
    fewer = _panels(replace(table, labels=table.labels[1:], rows=rows), tight, size)
    if len(fewer) == len(plain) and plain[0].labels == _label_widths(table):
        return plain
    blocks = {
        index: f"{table.labels[0]}={name}" if name.isdigit() else name
        for index, ((name, *_), _) in enumerate(table.rows)
        if name
    }
    return [replace(panel, blocks=blocks) for panel in fewer]


def _label_widths(table: Table) -> list[float]:
    return [
        max([width(label), *(width(labels[index]) for labels, _ in table.rows)])
        for index, label in enumerate(table.labels)
    ]


def _panels(table: Table, tight: list[float], size: str) -> list[Panel]:
    line, natural = LINES[size], _label_widths(table)
    # Many labels must each be narrower, and may take more of the line together.
    narrowest, share = (9.0, 17.0) if len(natural) < 3 else (5.0, 22.0)
    parts = [list(range(len(tight)))]
    if tight and _span([*tight, *(min(each, narrowest) for each in natural)]) > line:
        parts = _split(table, tight, line - min(_span(natural), share))
    widest = max(_span([tight[index] for index in part]) for part in parts)
    labels = _shared(natural, line - widest)
    found = []
    for part in parts:
        own = replace(
            table,
            columns=[table.columns[index] for index in part],
            rows=[(names, [cells[index] for index in part]) for names, cells in table.rows],
        )
        columns = [tight[index] for index in part]
        for roomier in (_with_whole_groups, _with_whole_headings):
            if _span([*labels, *(wider := roomier(own, columns))]) <= line:
                columns = wider
        found.append(Panel(own, size, labels, columns))
    return found


def _with_whole_headings(table: Table, widths: list[float]) -> list[float]:
    return [max(own, width(name)) for own, (_, name) in zip(widths, table.columns, strict=True)]


def _with_whole_groups(table: Table, widths: list[float]) -> list[float]:
    wider: list[float] = []
    for name, span in table.groups:
        own = widths[len(wider) : len(wider) + span]
        wider += [each + max(width(name) + GAP - _span(own), 0) / span for each in own]
    return wider or widths


@lru_cache(2**14)
def decimals(text: str) -> str:
    """A number's point and what follows it."""
    found = NUMBER.fullmatch(text)
    return (found[1] or "") if found else ""


def longest_decimals(cells: Sequence[Cell]) -> int:
    return max((len(decimals(text)) for c in cells for text in (c.text, c.error)), default=0)


@lru_cache(2**14)
def upper_limit(text: str) -> str:
    """That of an interval, such as "-0.1 to 0.3"."""
    low, _, high = text.partition(" to ")
    return high if NUMBER.fullmatch(low) and NUMBER.fullmatch(high) else ""


def _narrowest_columns(table: Table) -> list[float]:
    """Each column's width if its headings wrap between words."""
    spans = [span for _, span in table.groups for _ in range(span)] or [1] * len(table.columns)
    widths = []
    for index, (group, heading) in enumerate(table.columns):
        cells = [row[index] for _, row in table.rows]
        # A heading gets enough room to take about four lines at most.
        words = [widest_word(heading), width(heading) / 3]
        words += [(widest_word(group) + GAP) / spans[index] - GAP]
        widths.append(max(_widest_cell(cells), min(max(words), _WIDEST_CELL)))
    return widths


def _widest_cell(cells: Sequence[Cell]) -> float:
    places = longest_decimals(cells)
    upper = max((width(upper_limit(cell.text)) for cell in cells), default=0)

    def padded(text: str) -> float:
        if NUMBER.fullmatch(text):
            return width(text) + 0.5 * (places - len(decimals(text)))
        if high := upper_limit(text):
            return width(text) - width(high) + upper
        return min(width(text), _WIDEST_CELL)

    errors = (padded(cell.error) + width("(") for cell in cells if cell.error)
    return max([1, *errors, *(padded(cell.text) for cell in cells)])


def _split(table: Table, widths: list[float], room: float) -> list[list[int]]:
    """The columns of each panel. A group stays together if it can, and panels are about even."""
    groups: list[list[int]] = []
    for name, run in groupby(range(len(widths)), lambda index: table.columns[index][0]):
        own = list(run)
        fits = name and _span([widths[index] for index in own]) <= room
        groups += [own] if fits else [[index] for index in own]

    def filled(limit: float) -> list[list[int]]:
        parts: list[list[int]] = []
        for group in groups:
            if parts and _span([widths[index] for index in parts[-1] + group]) <= limit:
                parts[-1] = parts[-1] + group
            else:
                parts.append(group)
        return parts

    fewest = filled(room)
    evener = (filled(limit) for limit in range(ceil(_span(widths) / len(fewest)), int(room) + 1))
    return next((parts for parts in evener if len(parts) == len(fewest)), fewest)


def _shared(widths: list[float], room: float) -> list[float]:
    """The widest are cut to one width, at which all fit the `room`."""
    left = room - GAP * len(widths)
    for count, each in zip(range(len(widths), 0, -1), sorted(widths), strict=True):
        if each * count > left:
            return [min(own, left / count) for own in widths]
        left -= each
    return widths


def _span(widths: Sequence[float]) -> float:
    return sum(widths) + GAP * len(widths)
