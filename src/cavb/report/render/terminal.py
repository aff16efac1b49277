"""The tables as text."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from cavb.evaluation.analysis import Analysis
from cavb.report.summary.verdict import verdict
from cavb.report.summary.warnings import warnings
from cavb.report.tables.scores import study_tables
from cavb.report.tables.table import Table

_STYLES = ("", "bold", "underline")


def as_text(results: Analysis, styled: bool = False) -> str:
    """With `styled`, the best model is bold and the second underlined, as in the paper."""
    # Wide enough that no number is ever wrapped or cut short.
    console = Console(width=10_000, force_terminal=styled, force_jupyter=False, highlight=False)
    with console.capture() as captured:
        for table in study_tables(results).values():
            console.print(
                Text(table.title, "bold"), _grid(table), Text(table.note + "\n"), sep="\n"
            )
        for heading, text in verdict(results).items():
            console.print(Text.assemble((f"{heading}: ", "bold"), text))
        console.print()
        for line in warnings(results):
            console.print(Text(line.replace("\n", "\n    ")))  # Sets off a traceback.
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for label in table.labels:
        grid.add_column(f"\n{label}" if table.groups else label)
    before = ""
    for group, heading in table.columns:
        above = "" if group == before else group
        grid.add_column(f"{above}\n{heading}" if table.groups else heading, justify="right")
        before = group
    for labels, cells in table.rows:
        grid.add_row(*map(Text, labels), *(Text(str(cell), _STYLES[cell.place]) for cell in cells))
    return grid
