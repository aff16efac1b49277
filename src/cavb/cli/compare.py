"""`cavb compare`."""

from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli.app import app
from cavb.cli.options import flag, option


@app.command()
def compare(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="STUDY STUDY...", help="The study folders, the benchmark first."),
    ],
    out: Annotated[Path | None, option("The .html, .tex or .csv file to write.", "FILE")] = None,
    own_trading: Annotated[
        bool, flag("--own-trading", "Keep each study's costs and weighting, and not the first's.")
    ] = False,
) -> None:
    """Set studies in one table on their common months, with paired tests against the first."""
    print(cavb.compare(folders, out, own_trading=own_trading))
    if out is not None:
        print(f"\nThe comparison is {out}")
