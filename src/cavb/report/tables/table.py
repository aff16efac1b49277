"""A table, laid out once for the terminal, the notebook, the page and LaTeX."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby


@dataclass(frozen=True)
class Cell:
    """`place` is 1 for bold and 2 for underlined. `error` is the estimate's standard error, such
    as "0.12", which is shown in brackets under it or beside it."""

    text: str
    place: int = 0
    error: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.error})" if self.error else self.text


@dataclass(frozen=True)
class Table:
    """Each row has its labels, then a cell for each column. A column is a group and a heading.

    `period` is for a table whose months are not those of the result that it belongs to.
    """

    title: str
    labels: Sequence[str]
    columns: Sequence[tuple[str, str]]
    rows: Sequence[tuple[Sequence[str], Sequence[Cell]]]
    note: str = ""
    period: str = ""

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
        rows = [(labels, [replace(c, place=0) for c in cells]) for labels, cells in self.rows]
        return replace(self, rows=rows)

    @property
    def has_blocks(self) -> bool:
        """Whether some rows leave their first label to the row above."""
        return any(labels and not labels[0] for labels, _ in self.rows)

    @property
    def has_errors(self) -> bool:
        return any(cell.error for _, cells in self.rows for cell in cells)

    def without_errors(self) -> "Table":
        rows = [(labels, [replace(c, error="") for c in cells]) for labels, cells in self.rows]
        return replace(self, rows=rows)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each group's name and width; none if no column has a group."""
        runs = [(name, len(list(run))) for name, run in groupby(group for group, _ in self.columns)]
        return runs if any(name for name, _ in runs) else []

    @property
    def named_rows(self) -> list[tuple[Sequence[str], Sequence[Cell]]]:
        """The rows, where one whose first label is blank has that of the row above."""
        rows, name = [], ""
        for labels, cells in self.rows:
            name = labels[0] if labels and labels[0] else name
            rows.append(([name, *labels[1:]] if labels else labels, cells))
        return list(rows)

    def without(self, texts: Sequence[str], blank: str) -> "Table":
        """With `blank` in each cell that holds one of these `texts`."""
        rows = [
            (labels, [Cell(blank) if cell.text in texts else cell for cell in cells])
            for labels, cells in self.rows
        ]
        return replace(self, rows=rows)
