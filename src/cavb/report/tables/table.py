"""A table, laid out once for the terminal, the notebook, the page and LaTeX."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby


@dataclass(frozen=True)
class Cell:
    """`place` is 1 for bold, as the best in a column is, and 2 for underlined."""

    text: str
    place: int = 0


@dataclass(frozen=True)
class Table:
    """Each row has its labels, then a cell for each column. A column is a group and a heading."""

    title: str
    labels: Sequence[str]
    columns: Sequence[tuple[str, str]]
    rows: Sequence[tuple[Sequence[str], Sequence[Cell]]]
    note: str = ""

    @classmethod
    def of(
        cls,
        title: str,
        labels: Sequence[str],
        headings: Sequence[str],
        rows: Iterable[Sequence[str | Cell]],
        note: str = "",
    ) -> "Table":
        """From flat rows, and headings that are written `group/heading` or `heading`."""
        columns = [(group, name) for group, _, name in (h.rpartition("/") for h in headings)]
        split = [
            (
                [str(label) for label in row[: len(labels)]],
                [Cell(c) if isinstance(c, str) else c for c in row[len(labels) :]],
            )
            for row in rows
        ]
        return cls(title, labels, columns, split, note)

    def unmarked(self) -> "Table":
        rows = [(labels, [Cell(cell.text) for cell in cells]) for labels, cells in self.rows]
        return replace(self, rows=rows)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each group's name and width; none if no column has a group."""
        runs = [(name, len(list(run))) for name, run in groupby(group for group, _ in self.columns)]
        return runs if any(name for name, _ in runs) else []
