"""`cavb run` and `cavb demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import flag, given, option
from cavb.cli.report import FactorFile, Microcaps, Weighting


@app.command()
@options.with_data_options
def run(
    panel: options.PanelFile,
    out: Annotated[Path, option("The study folder. Its finished fits are reused.", "DIR")],
    models: Annotated[str | None, option("The models, paper or all.", "A,B", "ipca,cavb")] = None,
    factors: Annotated[
        str | None, option("The numbers of factors: 5, 1-6 or 1,3,5.", "K", 5)
    ] = None,
    seeds: Annotated[int | None, option("The fits in each model's ensemble.", "N", 1)] = None,
    train_months: Annotated[int | None, option("Months to fit on.", "N", 240)] = None,
    val_months: Annotated[int | None, option("Months to stop and tune on.", "N", 120)] = None,
    test_months: Annotated[int | None, option("Months between refits.", "N", 12)] = None,
    expanding: Annotated[
        bool | None, flag("--expanding", "Train on all earlier months, not a rolling window.")
    ] = None,
    premium: options.Premium = None,
    premium_months: options.PremiumMonths = None,
    rules: Annotated[
        bool | None, flag("--rules/--no-rules", "Add buffered and mean-variance portfolios.")
    ] = None,
    cost_bps: Annotated[float | None, option("The cost of each dollar traded.", "BPS", 30)] = None,
    weighting: Weighting = None,
    microcaps: Microcaps = None,
    factor_file: FactorFile = None,
    forecasts: Annotated[
        list[Path] | None, option("Your own forecasts, to join the race. Repeat for more.", "FILE")
    ] = None,
    placebo: Annotated[
        bool | None, flag("--placebo", "Shuffle each month's returns among its stocks first.")
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    **data: Any,
) -> None:
    """Fit models on a rolling window, and score and backtest them out of sample."""
    _finish(cavb.run(**given(**locals())), out)


@app.command()
def demo(
    out: Annotated[Path | None, option("The study folder.", "DIR", "cavb-demo")] = None,
    real: Annotated[
        bool, typer.Option("--real", help="Use 30 of Kenneth French's portfolios instead.")
    ] = False,
    jobs: options.Jobs = None,
) -> None:
    """Run a study on a simulated panel, with the true model's scores beside the fitted ones."""
    out = out or Path("cavb-demo-real" if real else "cavb-demo")
    _finish(cavb.demo(out, real=real, jobs=jobs), out)


def _finish(study: "cavb.Study", out: Path) -> None:
    print()
    study.show()
    print(f"\nThe report is {out / 'report.html'}")
    if len(study.failed):
        raise typer.Exit(1)
