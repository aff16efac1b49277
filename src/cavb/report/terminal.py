"""The tables as text."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from cavb.report.sentences import doubts
from cavb.report.tables import Table, study_tables
from cavb.study.results import Results

_STYLES = ("", "bold", "underline")


def as_text(results: Results, styled: bool = False) -> str:
    """With `styled`, the best model is bold and the second underlined, as in the paper."""
    # Wide enough that no number is ever wrapped or cut short.
    console = Console(width=10_000, force_terminal=styled, force_jupyter=False, highlight=False)
    with console.capture() as captured:
        for table in study_tables(results):
            console.print(
                Text(table.title, "bold"), _grid(table), Text(table.note + "\n"), sep="\n"
            )
        for line in doubts(results):
            console.print(Text(line))
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for label in table.labels:
        grid.add_column(f"\n{label}")
    for group in table.groups:
        for k in table.factors:
            grid.add_column(f"{group if k == table.factors[0] else ''}\nK={k}", justify="right")
    for labels, cells in table.rows:
        grid.add_row(*map(Text, labels), *(Text(cell.text, _STYLES[cell.place]) for cell in cells))
    return grid
