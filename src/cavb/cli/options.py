"""Options that several commands share. None means that the setting keeps its default."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str, default: object = None) -> Any:
    suffix = "" if default is None else f"  [default: {default}]"
    return typer.Option(help=text + suffix, metavar=metavar, show_default=False)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, with those that a command gathered in `data` among them."""
    options |= options.pop("data", {})
    return {name: value for name, value in options.items() if value is not None}


PanelFile = Annotated[Path, typer.Argument(metavar="PANEL", help="The monthly panel.")]
Timing = Annotated[
    str | None,
    option(
        "lag: a row holds what was known at its month's end, and predicts the next month. "
        "aligned: the file has already paired each return with earlier characteristics.",
        "lag|aligned",
        "lag",
    ),
]
Start = Annotated[str | None, option("The first return month to use.", "YYYY-MM")]
End = Annotated[str | None, option("The last return month to use.", "YYYY-MM")]
DateColumn = Annotated[str | None, option("The column of dates.", "NAME", "date")]
IdColumn = Annotated[str | None, option("The column of stock ids.", "NAME", "id")]
ReturnColumn = Annotated[str | None, option("The column of decimal returns.", "NAME", "ret")]
CapColumn = Annotated[str | None, option("The column of market caps.", "NAME", "mktcap")]
RfColumn = Annotated[str | None, option("The column of risk-free rates.", "NAME", "rf")]
EligibleColumn = Annotated[
    str | None, option("The column that says who may be bought.", "NAME", "eligible")
]
Characteristics = Annotated[
    str | None, option("The characteristics to use.", "A,B", "every other numeric column")
]
Exclude = Annotated[str | None, option("Columns that are not characteristics.", "A,B")]
Jobs = Annotated[int | None, option("Fits to run at once.", "N", "one a core")]
Scheduler = Annotated[
    str | None, option("Run the fits on this Dask cluster.", "ADDRESS", "this machine")
]
Trust = Annotated[
    str | None, option("Columns that you vouch for, which the check for leaks then skips.", "A,B")
]
Macro = Annotated[Path | None, option("A monthly table of macro series, for gan and agdl.", "FILE")]
Portfolios = Annotated[
    Path | None, option("A monthly table of portfolio returns, for the factor networks.", "FILE")
]
CheckReturns = Annotated[
    bool | None, flag("--check-returns/--no-check-returns", "Refuse impossible returns.")
]
Premium = Annotated[
    str | None,
    option("How λ is estimated.", "rolling|expanding|shrunk", "rolling; shrunk for cavb-plus"),
]
PremiumMonths = Annotated[int | None, option("Months in the rolling premium.", "N", 60)]
RiskFree = Annotated[
    Path | None, option("Kenneth French's factor file, or any monthly table with rf.", "FILE")
]
ExcessReturns = Annotated[
    bool | None,
    flag(
        "--excess-returns/--total-returns",
        "Whether the risk-free rate is off the returns already.  [default: by the column's name]",
    ),
]
Encoding = Annotated[
    str | None, option("The encoding of text files, such as cp1252 or gbk.", "NAME", "utf-8")
]
Config = Annotated[Path | None, option("A TOML file of settings. Options win.", "FILE")]

# How to read a panel, for every command that takes one.
_DATA_OPTIONS = {
    "start": Start,
    "end": End,
    "timing": Timing,
    "config": Config,
    "date_column": DateColumn,
    "id_column": IdColumn,
    "return_column": ReturnColumn,
    "cap_column": CapColumn,
    "rf_column": RfColumn,
    "risk_free": RiskFree,
    "excess_returns": ExcessReturns,
    "eligible_column": EligibleColumn,
    "characteristics": Characteristics,
    "exclude": Exclude,
    "trust": Trust,
    "macro": Macro,
    "portfolios": Portfolios,
    "check_returns": CheckReturns,
    "encoding": Encoding,
}


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer these options in place of the command's last parameter, `**data`."""
    *own, _ = signature(command).parameters.values()
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _DATA_OPTIONS.items()
    ]
    command.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
    return command
