"""`cavb check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option


@app.command()
def check(
    panel: options.PanelFile,
    timing: options.Timing = None,
    start: options.Start = None,
    end: options.End = None,
    date_column: options.DateColumn = None,
    id_column: options.IdColumn = None,
    return_column: options.ReturnColumn = None,
    cap_column: options.CapColumn = None,
    rf_column: options.RfColumn = None,
    eligible_column: options.EligibleColumn = None,
    characteristics: options.Characteristics = None,
    exclude: options.Exclude = None,
    trust: options.Trust = None,
    check_returns: options.CheckReturns = None,
    train_months: Annotated[
        int | None, option("The months on which characteristics are judged.", "N", 240)
    ] = None,
    config: Annotated[Path | None, option("A TOML file of settings, as for run.", "FILE")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
) -> None:
    """Check a panel for leaks and faults, and show its coverage and timing."""
    arguments = given(**locals())
    del arguments["as_json"]
    account = cavb.check(**arguments)
    print(json.dumps(account.checks, indent=2) if as_json else account)
