"""`cavb report`."""

from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli.app import app


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")],
) -> None:
    """Rebuild a study's report, without refitting."""
    study = cavb.load(folder)
    study.save_report(folder / "report.html")
    study.show()
