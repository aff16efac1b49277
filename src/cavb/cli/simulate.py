"""`cavb simulate`."""

from pathlib import Path
from typing import Annotated

import cavb
from cavb.cli.app import app
from cavb.cli.options import flag, given, option


@app.command()
def simulate(
    out: Annotated[Path, option("The panel to write, ending in .parquet or .csv.", "FILE")],
    design: Annotated[
        str | None,
        option("equity, mispricing, gkx-linear, gkx-nonlinear or cpz.", "NAME", "equity"),
    ] = None,
    stocks: Annotated[int | None, option("Stocks in a typical month.", "N", "the design's")] = None,
    months: Annotated[int | None, option("Months of returns.", "N", "the design's")] = None,
    characteristics: Annotated[int | None, option("Characteristics.", "N", "the design's")] = None,
    premia: Annotated[
        bool | None, flag("--premia/--no-premia", "Without premia, every expected return is zero.")
    ] = None,
    seed: Annotated[int | None, option("The random seed.", "N", 1)] = None,
) -> None:
    """Write a simulated panel, and its true model's predictions beside it."""
    simulation = cavb.simulate(**given(**locals()))
    print(f"Wrote {out} and its truth file: {simulation}")
