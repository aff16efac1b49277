"""`cavb describe`."""

from pathlib import Path
from typing import Annotated, Any

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option, with_settings


@app.command()
@with_settings
def describe(
    panel: options.PanelFile,
    out: Annotated[Path | None, option("A folder for the page and the tables.", "DIR")] = None,
    config: options.Config = None,
    **settings: Any,
) -> None:
    """Summary statistics, decile sorts and Fama-MacBeth regressions, with no model."""
    print(cavb.describe(**given(**locals())))
    if out is None:
        print("For all the tables, and a page with figures, add --out DIR.")
    else:
        print(f"The page is {out / 'description.html'}, with its tables beside it.")
