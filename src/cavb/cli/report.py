"""`cavb report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cavb
from cavb.cli.app import app
from cavb.cli.options import given, option, with_settings


def _month(name: str, end: str) -> Any:
    text = f"The {end} test month to report on.  [default: the study's {end}]"
    return typer.Option(name, help=text, metavar="YYYY-MM", show_default=False)


@app.command()
@with_settings
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")],
    out: Annotated[Path | None, option("The report's file.", "FILE", "DIR/report.html")] = None,
    tables: Annotated[Path | None, option("Also export LaTeX and CSV tables.", "FOLDER")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Print the paper's tables and every finding.")
    ] = False,
    first: Annotated[str | None, _month("--from", "first")] = None,
    last: Annotated[str | None, _month("--to", "last")] = None,
    breaks: Annotated[
        str | None,
        option("The months in which subperiods begin.", "YYYY-MM,...", "halves or thirds"),
    ] = None,
    **settings: Any,
) -> None:
    """Rebuild a study's report without refitting. What is not given stays as it was run."""
    study = cavb.load(folder).rescore(**given(**settings)).between(first, last)
    if breaks is not None:
        study = study.split_at(breaks)
    study.save_report(out := out or folder / "report.html", tables=tables)
    study.show(brief=not full)
    print(f"\nThe report is {out}" + (f", and the tables are in {tables}" if tables else ""))
