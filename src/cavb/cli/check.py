"""`cavb check`."""

import json
from typing import Annotated

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, with_settings


@app.command()
@with_settings
def check(
    panel: options.PanelFile,
    config: options.Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    **settings: object,
) -> None:
    """Check a panel for leaks and faults, and show its coverage and timing."""
    account = cavb.check(**given(panel=panel, config=config, **settings))
    print(json.dumps(account.checks, indent=2) if as_json else account)
