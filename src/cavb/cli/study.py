"""`cavb run` and `cavb demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import given, option


@app.command()
@options.with_settings
def run(
    panel: options.PanelFile,
    out: Annotated[Path, option("The study folder. Its finished fits are reused.", "DIR")],
    blend: options.Blends = None,
    config: options.Config = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    cache: Annotated[
        Path | None, option("Keep a copy of the ranked panel here, to read it only once.", "DIR")
    ] = None,
    **settings: Any,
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
    study.show(brief=True)
    print(f"\nThe report is {out / 'report.html'}")
    if len(study.failed):
        raise typer.Exit(1)
