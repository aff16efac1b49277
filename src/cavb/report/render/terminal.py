"""A study as text: its answer on one screen, or all of its headline tables."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from cavb.evaluation.analysis import Analysis
from cavb.report.summary.brief import brief_findings, brief_warnings, scope
from cavb.report.summary.description import device_lines
from cavb.report.summary.verdict import verdict
from cavb.report.summary.warnings import warnings
from cavb.report.tables.leaders import leaders
from cavb.report.tables.scores import study_tables
from cavb.report.tables.table import Table

_STYLES = ("", "bold", "underline")
_WIDTH = 100
# Such as "--train-months 29 --val-months 14", which a user may copy.
_OPTIONS = re.compile(r"--[\w-]+ \d+( --[\w-]+ \d+)*")
_NO_BREAK = "\N{NO-BREAK SPACE}"


def as_text(results: Analysis, styled: bool = False) -> str:
    """The headline tables, the findings and the warnings. Only `styled` text can have bold."""
    parts: list[Text | Grid] = []
    for table in study_tables(results).values():
        parts += [Text(table.title, "bold"), _grid(table), Text(table.note + "\n")]
    for heading, text in verdict(results).items():
        parts.append(Text.assemble((f"{heading}: ", "bold"), text))
    parts += map(Text, device_lines(results.manifest))
    # The indent sets off a traceback.
    parts += [Text(), *(Text(line.replace("\n", "\n    ")) for line in warnings(results))]
    return _rendered(parts, styled)


def one_screen(results: Analysis, styled: bool = False) -> str:
    """The answers, the leaders and every warning."""
    parts: list[Text | Grid] = []
    for heading, text in brief_findings(results).items():
        parts.append(finding := Text(wrapped(f"{heading}: {text}")))
        finding.stylize("bold", 0, len(heading) + 1)
    if (table := leaders(results)).rows:
        parts += [Text(), _grid(table), Text(wrapped(scope(results)))]
    # It takes the place of the blank line, so that the screen gets no longer.
    parts += [Text(wrapped(line)) for line in device_lines(results.manifest) or [""]]
    parts += [Text(wrapped(f"! {line}")) for line in brief_warnings(results)]
    return _rendered(parts, styled).lstrip("\n")


def table_and_findings(table: Table, findings: Mapping[str, str]) -> str:
    parts: list[Text | Grid] = [Text(table.title), _grid(table), Text(wrapped(table.note) + "\n")]
    parts += [Text(wrapped(f"{heading}: {text}")) for heading, text in findings.items()]
    return _rendered(parts, styled=False)


def wrapped(paragraph: str) -> str:
    """To the terminal's width, with later lines indented. Names and options stay whole."""
    return textwrap.fill(
        _OPTIONS.sub(lambda found: found[0].replace(" ", _NO_BREAK), paragraph),
        min(shutil.get_terminal_size((_WIDTH, 0)).columns, _WIDTH),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_NO_BREAK, " ")


def _rendered(parts: Iterable[Text | Grid], styled: bool) -> str:
    # Wide enough that no number is ever wrapped or cut short.
    console = Console(width=10_000, force_terminal=styled, force_jupyter=False, highlight=False)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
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
