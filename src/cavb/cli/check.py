"""`cavb check`."""

import json
from typing import Annotated

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option, with_data_options


@app.command()
@with_data_options
def check(
    panel: options.PanelFile,
    train_months: Annotated[
        int | None, option("The months on which characteristics are judged.", "N", 240)
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    **data: object,
) -> None:
    """Check a panel for leaks and faults, and show its coverage and timing."""
    account = cavb.check(**given(panel=panel, train_months=train_months, **data))
    print(json.dumps(account.checks, indent=2) if as_json else account)
