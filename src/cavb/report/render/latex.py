"""A table as LaTeX that needs only booktabs and longtable, and fits the page of an `article`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cavb.report.render.latex_layout import (
    GAP,
    LINES,
    NUMBER,
    Panel,
    decimals,
    longest_decimals,
    panels,
    upper_limit,
)
from cavb.report.render.latex_text import UNICODE_MACRO, escaped, width
from cavb.report.tables.table import Cell, Table
from cavb.words import sentences

# The bold of \textbf is wider than the roman, which would push the digits out of line.
_MARKS = ("{}", r"{{\fontseries{{b}}\selectfont {}}}", r"\underline{{{}}}")
_LINES_ON_A_PAGE = 42
# A longtable would overtake floats that wait, or run off the foot of a page that has one.
_AFTER_FLOATS = (
    r"\par\begingroup\makeatletter\let\@elt\relax\edef\floats{\@toplist\@botlist\@deferlist}"
    "\n"
    r"\expandafter\endgroup\ifx\floats\empty\else\clearpage\fi"
)
# TeX first measures a caption as one line, and cannot measure a very long one.
_LONGEST_CAPTION = 600


@dataclass(frozen=True)
class _Grid:
    """A panel's lines of LaTeX, and about how many lines of the page they take."""

    style: str
    columns: str
    head: list[str]
    body: list[str]
    height: float


def as_latex(table: Table, label: str = "", period: str = "") -> str:
    """A float or, if it is taller than a page, a longtable.

    Its caption has the title, the table's own period or else this `period`, and the note.
    """
    title = re.sub(r"^Table \d+\. ", "", table.title)  # LaTeX numbers tables itself.
    heading, rest = caption(title, table.period or period, table.note, label)
    parts = panels(table)
    grids = [_grid(panel, widest_gap=2 if len(parts) == 1 else 6) for panel in parts]
    height = 3 + 1.3 * width(title + table.note) / LINES["footnotesize"]
    fits = height + sum(grid.height for grid in grids) <= _LINES_ON_A_PAGE
    return with_macros((_float if fits else _long)(grids, heading, rest))


def caption(title: str, period: str, note: str, label: str) -> tuple[str, str]:
    """The caption with its label, and a paragraph of as much of the note as it cannot hold."""
    title += f", {period}" if period and period not in title else ""
    held, rest = list[str](), sentences(note)
    while rest and width(" ".join([title, *held, rest[0]])) <= _LONGEST_CAPTION:
        held.append(rest.pop(0))
    # Lines may be loose rather than too long, and do not end inside a month such as 2013-03.
    loose, short = r"\emergencystretch=12em\exhyphenpenalty=10000 ", escaped(title)
    full = rf"\small{loose}\textbf{{{short}.}} {escaped(' '.join(held))}"
    return (
        rf"\caption[{{{short}}}]{{{full}}}" + (rf"\label{{{label}}}" if label else ""),
        rf"{{\footnotesize{loose}\noindent {escaped(' '.join(rest))}\par}}" if rest else "",
    )


def with_macros(lines: Sequence[str]) -> str:
    """The lines as one text, after the definition of any macro that they use."""
    text = "\n".join(filter(None, lines)) + "\n"
    return f"{UNICODE_MACRO}\n{text}" if r"\cavbchar" in text else text


def _float(grids: list[_Grid], heading: str, rest: str) -> list[str]:
    lines = [r"\begin{table}[!htbp]", heading]
    for grid in grids:
        lines += [rf"\bigskip{{\centering{grid.style}", rf"\begin{{tabular}}{{{grid.columns}}}"]
        lines += [*grid.head, *grid.body, r"\bottomrule", r"\end{tabular}\par}"]
    return [*lines, rest and rf"\medskip{rest}", r"\end{table}"]


def _long(grids: list[_Grid], heading: str, rest: str) -> list[str]:
    lines = [_AFTER_FLOATS, r"{\footnotesize\setlength{\LTcapwidth}{\linewidth}"]
    continued = r"\caption[]{\small continued}\\"
    for index, grid in enumerate(grids):
        lines += [
            r"\addtocounter{table}{-1}" if index else "",  # Each longtable takes a number.
            rf"{grid.style}\begin{{longtable}}{{{grid.columns}}}",
            *(continued if index else rf"{heading}\\", *grid.head, r"\endfirsthead"),
            *(continued, *grid.head, r"\endhead", r"\bottomrule\endfoot"),
            *(*grid.body, r"\end{longtable}"),
        ]
    return [*lines, rest, "}"]


def _grid(panel: Panel, widest_gap: float) -> _Grid:
    table, rooms = panel.table, [*panel.labels, *panel.columns]
    sides = "l" * len(panel.labels) + "r" * len(panel.columns)
    headings = [*table.labels, *(name for _, name in table.columns)]
    head = [r"\toprule", *_head(panel), r"\midrule"]
    columns = [
        _column([cells[index] for _, cells in table.rows], room)
        for index, room in enumerate(panel.columns)
    ]
    body, height = [], 3 + _lines(headings, rooms) + 2 * bool(table.groups)
    starts = {i for i, (labels, _) in enumerate(table.rows) if labels and labels[0]}
    spaced = set(panel.blocks) or (starts if table.has_blocks else set())
    gap = min(GAP + max(panel.slack, 0) / len(rooms), widest_gap)
    line = 0.8 * (sum(rooms) + gap * (len(rooms) - 1))  # For a block's name, in wide italics.
    for index, (labels, cells) in enumerate(table.rows):
        if index and index in spaced:
            body.append(r"\addlinespace")
            height += 0.5
        if name := panel.blocks.get(index):
            body.append(rf"\rlap{{\itshape {_boxed(name, line, 'l')}}} \\*")
            height += _lines([name], [line])
        left = [_boxed(text, room, "l") for text, room in zip(labels, panel.labels, strict=True)]
        body.append(_row([*left, *(column[index][0] for column in columns)]))
        height += _lines([*labels, *(cell.text for cell in cells)], rooms)
        if any(cell.error for cell in cells):
            body[-1] += "*"  # No page ends between an estimate and its error.
            body.append(_row([""] * len(left) + [column[index][1] for column in columns]))
            height += 1
    style = rf"\{panel.size}\setlength{{\tabcolsep}}{{{gap / 2 - 0.005:.2f}em}}"
    return _Grid(style, sides, head, body, height)


def _head(panel: Panel) -> list[str]:
    """The groups' names with the rules under them, and the headings.

    TeX would give all the room that a wide name needs to its last column. So such a name takes
    none, and the headings under it hold their columns open.
    """
    table = panel.table
    headings = [_boxed(*each, "l", "b") for each in zip(table.labels, panel.labels, strict=True)]
    names, rules, start = [""] * len(headings), [], 0
    for name, span in table.groups or [("", len(table.columns))]:
        rooms, texts = panel.columns[start:][:span], [h for _, h in table.columns[start:][:span]]
        own = [_boxed(text, room, "r", "b") for text, room in zip(texts, rooms, strict=True)]
        above = _boxed(name, sum(rooms) + GAP * (span - 1), "c", "b")
        if span > 1 and width(name) > sum(map(min, map(width, texts), rooms)):
            above = rf"\makebox[0pt]{{{above}}}"
            own = [rf"\makebox[{r:.2f}em][r]{{{h}}}" for h, r in zip(own, rooms, strict=True)]
        names.append(rf"\multicolumn{{{span}}}{{c}}{{{above}}}")
        rules += [rf"\cmidrule(lr){{{len(headings) + 1}-{len(headings) + span}}}"] if name else []
        headings, start = headings + own, start + span
    return [_row(names), " ".join(rules), _row(headings)] if rules else [_row(headings)]


def _column(cells: list[Cell], room: float) -> list[tuple[str, str]]:
    """Each cell's estimate and error, padded so that the decimal points are in line."""
    places = longest_decimals(cells)
    upper = max((width(upper_limit(cell.text)) for cell in cells), default=0)

    def padding(text: str) -> str:
        missing = ("." + "0" * places)[len(decimals(text)) : places]
        return rf"\hphantom{{{missing}}}" if missing and NUMBER.fullmatch(text) else ""

    def estimate(cell: Cell) -> str:
        if (high := upper_limit(cell.text)) and width(high) < upper:
            low = escaped(cell.text.removesuffix(high))
            return rf"{low} \makebox[{upper:.2f}em][r]{{{escaped(high)}}}"
        return _boxed(cell.text, room, "r")

    return [
        (
            _MARKS[cell.place].format(estimate(cell)) + padding(cell.text),
            cell.error and rf"({escaped(cell.error)}\rlap{{)}}{padding(cell.error)}",
        )
        for cell in cells
    ]


def _boxed(text: str, room: float, side: str, line: str = "t") -> str:
    """Wrapped if it is wider than `room`. Its top or bottom `line` is level with its neighbours."""
    if width(text) <= room + 1e-6:
        return escaped(text, room + 1)
    ragged = {"l": r"\raggedright", "c": r"\centering", "r": r"\raggedleft"}[side]
    words = escaped(text, room + 1e-6)
    return rf"\parbox[{line}]{{{room + 0.005:.2f}em}}{{{ragged}\strut {words}\strut}}"


def _lines(texts: Sequence[str], rooms: Sequence[float]) -> float:
    """How many lines a row may take, given that wrapped lines are seldom full."""
    shares = (width(text) / room for text, room in zip(texts, rooms, strict=True) if text and room)
    return max((ceil(1.4 * share) if share > 1.001 else 1 for share in shares), default=1)


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
