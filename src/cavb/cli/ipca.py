"""`cavb ipca-tests`."""

from typing import Annotated

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option, with_data_options


@app.command()
@with_data_options
def ipca_tests(
    panel: options.PanelFile,
    factors: Annotated[str | None, option("The numbers of factors: 5 or 1-6.", "K", 5)] = None,
    draws: Annotated[int | None, option("Bootstrap draws.", "N", 1000)] = None,
    seed: Annotated[int | None, option("The random seed.", "N", 0)] = None,
    **data: object,
) -> None:
    """Test IPCA for alpha, and each characteristic for its part in the loadings."""
    print(cavb.ipca_tests(**given(**locals())))
