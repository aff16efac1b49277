"""`cavb prepare`."""

from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli.app import app
from cavb.cli.options import given, option, with_settings


@app.command()
@with_settings
def prepare(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="osap (Open Source Asset Pricing), gkx (Gu-Kelly-Xiu), jkp "
            "(Jensen-Kelly-Pedersen), data-ml (Coqueret-Guida) or daily (prices and volume).",
        ),
    ],
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILES...",
            help="Its file. osap and daily also take several, a folder or a zip.",
        ),
    ],
    out: Annotated[Path, option("The panel to write, as .parquet or .csv.", "FILE")],
    crsp: Annotated[
        Path | None, option("osap, gkx: CRSP's monthly stock file, legacy or CIZ.", "FILE")
    ] = None,
    risk_free: Annotated[
        Path | None, option("Kenneth French's factor file, or any monthly table with rf.", "FILE")
    ] = None,
    signal_doc: Annotated[
        Path | None, option("osap: SignalDoc.csv, to tell which signals are continuous.", "FILE")
    ] = None,
    signs: Annotated[
        str | None,
        option("osap: signed, or unsigned to apply SignalDoc's signs.", "KIND", "by file name"),
    ] = None,
    paper: Annotated[
        bool,
        typer.Option(
            "--paper",
            help="osap: the paper's experiment. Short for --start 1980-01 --end 2022-12 "
            "--min-price 5 --min-size-percentile 20 --best-covered 96.",
        ),
    ] = False,
    characteristics: Annotated[
        str | None, option("The characteristics to keep.", "A,B", "all")
    ] = None,
    min_coverage: Annotated[
        float | None, option("Stocks need this share of the characteristics.", "SHARE", 0)
    ] = None,
    best_covered: Annotated[
        int | None, option("Keep the N characteristics with the fewest gaps.", "N", "all")
    ] = None,
    judge_months: Annotated[
        int | None, option("Choose characteristics on the first N months alone.", "N", 240)
    ] = None,
    delisting: Annotated[
        str | None,
        option(
            "CRSP: for a failure with no known payoff, exchange assumes -35% (-55% on Nasdaq), "
            "flat -30%, and reported nothing. ignore adds no delisting return at all.",
            "RULE",
            "exchange",
        ),
    ] = None,
    exchanges: Annotated[
        str | None, option("CRSP: where stocks must be listed.", "A,B", "nyse,amex,nasdaq")
    ] = None,
    min_price: Annotated[float | None, option("CRSP: prices must be above this.", "USD")] = None,
    min_size_percentile: Annotated[
        float | None, option("CRSP: caps must be above this NYSE percentile.", "P")
    ] = None,
    countries: Annotated[str | None, option("jkp: such as USA,CAN.", "A,B", "all")] = None,
    size_groups: Annotated[
        str | None, option("jkp: such as mega,large,small.", "A,B", "all")
    ] = None,
    date_column: Annotated[str | None, option("daily: the column of dates.", "NAME")] = None,
    id_column: Annotated[str | None, option("daily: the column of tickers.", "NAME")] = None,
    price_column: Annotated[
        str | None, option("daily: the column of adjusted closing prices.", "NAME")
    ] = None,
    close_column: Annotated[
        str | None, option("daily: the closing prices that go with the volume.", "NAME")
    ] = None,
    return_column: Annotated[str | None, option("daily: the column of returns.", "NAME")] = None,
    volume_column: Annotated[str | None, option("daily: the shares traded.", "NAME")] = None,
    high_column: Annotated[str | None, option("daily: the day's highest price.", "NAME")] = None,
    low_column: Annotated[str | None, option("daily: the day's lowest price.", "NAME")] = None,
    jumps: Annotated[
        str | None,
        option(
            "daily: at an unadjusted split or a wrong price level, refuse the file, or cut the "
            "stock's history and leave out that month's return.",
            "RULE",
            "refuse",
        ),
    ] = None,
    real_jumps: Annotated[
        str | None, option("daily: ids, or days as ID:YYYY-MM-DD, whose jumps are real.", "A,B")
    ] = None,
    min_dollar_volume: Annotated[
        float | None, option("daily: the least mean daily dollar volume in a month.", "USD")
    ] = None,
    **settings: object,
) -> None:
    """Build a panel from vendors' files or from daily prices."""
    arguments = given(**locals())
    print(cavb.prepare(arguments.pop("source"), *arguments.pop("files"), **arguments))
    print(f"Wrote {out}. Next: cavb run {out} --out study")
