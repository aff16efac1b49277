"""How to read a panel: which column is which, and when its values were known."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Literal

from cavb.errors import require
from cavb.months import parse_month
from cavb.settings.declaring import setting

Timing = Literal["lag", "aligned"]

# The settings that each name a monthly table, which may also be given as a frame.
SERIES = ("macro", "portfolios", "risk_free")
# The side columns that are read only when asked for: the name in a `Past`, and the setting.
SIDES = {
    "sectors": "sector_column",
    "spreads": "spread_column",
    "volumes": "volume_column",
    "benchmark": "benchmark_column",
}
_EXCESS = re.compile(
    r"excess|(?<![a-z])(exc|ex|xs)(?![a-z_ ]*div|[a-z])|^(e|x|ex|exc|xs)_?(r|ret|return)$|^rx$|"
    r"ret(urn)?_?(exc|xs|e)$|(minus|less|ret|ri?)[-_ .]?rf$",
    re.IGNORECASE,
)

TIMING_IN_WORDS = {
    "lag": "each row's characteristics are paired with the next calendar month's return",
    "aligned": "each row's characteristics are taken as known before that row's return",
}


def side_option(side: str) -> str:
    """The option that names one of the `SIDES`, such as --sector-column."""
    return f"--{SIDES[side].replace('_', '-')}"


_LOADING = "run fit check ipca_tests describe"
_loading = partial(setting, commands=_LOADING)
_preparing = partial(setting, commands=f"{_LOADING} prepare")
# These may differ between the panel of a fit and that of a later forecast.
_reading = partial(setting, commands=f"{_LOADING} predict")


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """An empty name for the cap, rate or eligibility column goes without that column."""

    timing: Timing = _loading(
        "lag",
        "lag: a row holds what was known at its month's end, and predicts the next month. "
        "aligned: the file has already paired each return with earlier characteristics.",
    )
    start: str | None = _preparing(None, "The first return month to use.", "YYYY-MM")
    end: str | None = setting(
        None, "The last return month to use.", "YYYY-MM", commands=f"{_LOADING} predict prepare"
    )
    date_column: str = _reading("date", "The column of dates.", "NAME")
    id_column: str = _reading("id", "The column of stock ids.", "NAME")
    return_column: str = _reading("ret", "The column of decimal returns.", "NAME")
    cap_column: str = _reading("mktcap", "The column of market caps.", "NAME")
    rf_column: str = _reading("rf", "The column of risk-free rates.", "NAME")
    eligible_column: str = _reading("eligible", "The column that says who may be bought.", "NAME")
    sector_column: str | None = _reading(None, "The column of sectors, as names or codes.", "NAME")
    rank_within_sectors: bool = _loading(
        False, "Rank each characteristic among the stocks of the same sector."
    )
    spread_column: str | None = _reading(
        None, "The column of quoted bid-ask spreads, as a fraction of the price.", "NAME"
    )
    volume_column: str | None = _reading(
        None, "The column of the mean value traded in a day, in money.", "NAME"
    )
    benchmark_column: str | None = _reading(None, "The column of benchmark weights.", "NAME")
    characteristics: tuple[str, ...] = _loading(
        (), "The characteristics to use.", "A,B", shown="every other numeric column"
    )
    exclude: tuple[str, ...] = _preparing((), "Columns that are not characteristics.", "A,B")
    trust: tuple[str, ...] = setting(
        (),
        "Columns that you vouch for, or the word rows, which the audit then skips.",
        "A,B",
        commands=f"{_LOADING} predict prepare",
    )
    check_returns: bool = _reading(True, "Refuse impossible returns.")
    encoding: str = setting(
        "utf-8",
        "The encoding of text files, such as cp1252 or gbk.",
        "NAME",
        commands=f"{_LOADING} predict prepare report",
    )
    excess_returns: bool | None = _loading(
        None,
        "Whether the risk-free rate is off the returns already.",
        "--excess-returns/--total-returns",
        shown="by the column's name",
    )
    risk_free: str | None = _reading(
        None, "Kenneth French's factor file, or any monthly table with rf.", "FILE"
    )
    macro: str | None = _reading(None, "A monthly table of macro series, for gan and agdl.", "FILE")
    portfolios: str | None = _reading(
        None, "A monthly table of portfolio returns, for the factor networks.", "FILE"
    )

    def __post_init__(self) -> None:
        first, last = self.bounds
        require(first <= last, f"start ({self.start}) is after end ({self.end}). Swap them.")
        require(
            self.sector_column or not self.rank_within_sectors,
            "Ranks within sectors need each stock's sector.\n"
            "Name its column with --sector-column, or leave out --rank-within-sectors.",
        )
        require(
            self.risk_free is None or not self.returns_are_excess,
            f"{self.return_column} is taken for an excess return, so --risk-free would take the "
            "rate off twice.\nLeave out --risk-free. If they are total returns, pass "
            "--total-returns.",
        )

    @property
    def returns_are_excess(self) -> bool:
        named = _EXCESS.search(self.return_column.strip()) is not None
        return named if self.excess_returns is None else self.excess_returns

    @property
    def side_columns(self) -> dict[str, str]:
        """The user's name for each of the `SIDES` that is asked for."""
        return {side: name for side, option in SIDES.items() if (name := getattr(self, option))}

    @property
    def bounds(self) -> tuple[int, int]:
        """The first and the last return month allowed."""
        return parse_month(self.start or "0000-01"), parse_month(self.end or "9999-12")

    @property
    def lag(self) -> int:
        """The months from a row to the return that its characteristics are to predict."""
        return int(self.timing == "lag")
