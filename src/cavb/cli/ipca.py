"""`cavb ipca-tests`."""

from typing import Annotated

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option, with_settings


@app.command()
@with_settings
def ipca_tests(
    panel: options.PanelFile,
    draws: Annotated[int | None, option("Bootstrap draws.", "N", 1000)] = None,
    config: options.Config = None,
    **settings: object,
) -> None:
    """Test IPCA for alpha, and each characteristic for its part in the loadings."""
    print(cavb.ipca_tests(**given(**locals())))
