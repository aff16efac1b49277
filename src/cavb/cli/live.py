"""`cavb fit` and `cavb predict`."""

from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import flag, given, option, with_settings


@app.command()
@with_settings
def fit(
    panel: options.PanelFile,
    out: Annotated[Path, option("The folder to save the model in.", "MODEL")],
    model: Annotated[
        str | None, option("The model to fit, or a blend.", "NAME", "cavb-alpha")
    ] = None,
    train_months: Annotated[
        int | None, option("Months to fit on, before the validation months.", "N", "all")
    ] = None,
    val_months: Annotated[
        int | None, option("The last months, to stop and tune on.", "N", "a third, up to 120")
    ] = None,
    refit: Annotated[
        bool | None,
        flag("--refit/--no-refit", "End with a fit on those months too.  [default: refit]"),
    ] = None,
    blend: options.Blends = None,
    config: options.Config = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    **settings: object,
) -> None:
    """Fit one model on all the history, and save it."""
    print(cavb.fit(**given(**locals())))
    print(f"The model is in {out}")


@app.command()
@with_settings
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that fit wrote.")],
    panel: options.PanelFile,
    out: Annotated[
        Path | None, option("Write the forecasts here, ending in .csv or .parquet.", "FILE")
    ] = None,
    trades_out: Annotated[Path | None, option("Write the trade list here.", "FILE")] = None,
    portfolio: Annotated[
        str | None, option("A [portfolio.NAME] of the model, or of --config.", "NAME")
    ] = None,
    config: Annotated[
        Path | None, option("A TOML file whose portfolios and costs replace the model's.", "FILE")
    ] = None,
    holdings: Annotated[
        Path | None,
        option("What to trade from: id and weight, id and value, or an earlier output.", "FILE"),
    ] = None,
    drift: Annotated[
        bool | None,
        flag("--drift/--no-drift", "Move an output by the returns since.  [default: drift]"),
    ] = None,
    no_short: Annotated[
        Path | None, option("A table of the ids that may not be shorted.", "FILE")
    ] = None,
    no_trade: Annotated[
        Path | None, option("A table of the ids that may not be traded.", "FILE")
    ] = None,
    relax: Annotated[
        bool | None, flag("--relax", "Let limits that conflict give way, as a backtest does.")
    ] = None,
    tradable: Annotated[
        Path | None, option("A table of the ids that may be held. All are still ranked.", "FILE")
    ] = None,
    accept: Annotated[
        str | None,
        option("Months of rows that look broken, but that you have checked.", "YYYY-MM,..."),
    ] = None,
    rule: Annotated[
        str | None, option("The portfolio.", "banded|deciles|buffered|mean_variance", "the model's")
    ] = None,
    reasons: Annotated[
        bool | None,
        flag("--reasons/--no-reasons", "Give each stock's leading reasons.  [default: reasons]"),
    ] = None,
    factors_out: Annotated[Path | None, option("Write the factors' returns here.", "FILE")] = None,
    covariance_out: Annotated[
        Path | None, option("Write the factors' premia and covariance here.", "FILE")
    ] = None,
    end: Annotated[str | None, option("Forecast the month after this one.", "YYYY-MM")] = None,
    **settings: object,
) -> None:
    """Give next month's forecasts, weights and trades. The panel is read as the model's was."""
    print(cavb.predict(**given(**locals())))
    for what, path in (("forecasts are", out), ("trade list is", trades_out)):
        if path:
            print(f"The {what} in {path}")
