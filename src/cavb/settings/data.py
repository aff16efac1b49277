"""How to read a panel: which column is which, and when its values were known."""

import re
from dataclasses import dataclass
from typing import Literal

from cavb.errors import require
from cavb.months import parse_month

Timing = Literal["lag", "aligned"]

# The settings that each name a monthly table, which may also be given as a frame.
SERIES = ("macro", "portfolios", "risk_free")
_EXCESS = re.compile(
    r"excess|(?<![a-z])(exc|ex|xs)(?![a-z_ ]*div|[a-z])|^(e|x|ex|exc|xs)_?(r|ret|return)$|^rx$|"
    r"ret(urn)?_?(exc|xs|e)$|(minus|less|ret|ri?)[-_ .]?rf$",
    re.IGNORECASE,
)

TIMING_IN_WORDS = {
    "lag": "each row's characteristics are paired with the next calendar month's return",
    "aligned": "each row's characteristics are taken as known before that row's return",
}


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """`start` and `end` bound the return months. No `characteristics` means all numeric columns.

    An empty name for the cap, rate or eligibility column goes without that column.
    `trust` names columns that the user vouches for, which the checks on leaks and timing skip.
    `excess_returns` says whether the risk-free rate is off the returns already; if it is None, the
    name of their column says. `risk_free`, `macro` and `portfolios` are paths of monthly tables.
    `encoding` is that of every text file that is read.
    """

    timing: Timing = "lag"
    start: str | None = None
    end: str | None = None
    date_column: str = "date"
    id_column: str = "id"
    return_column: str = "ret"
    cap_column: str = "mktcap"
    rf_column: str = "rf"
    eligible_column: str = "eligible"
    characteristics: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    check_returns: bool = True
    encoding: str = "utf-8"
    excess_returns: bool | None = None
    risk_free: str | None = None
    macro: str | None = None
    portfolios: str | None = None

    def __post_init__(self) -> None:
        first, last = self.bounds
        require(first <= last, f"start ({self.start}) is after end ({self.end}). Swap them.")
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
    def bounds(self) -> tuple[int, int]:
        """The first and the last return month allowed."""
        return parse_month(self.start or "0000-01"), parse_month(self.end or "9999-12")

    @property
    def lag(self) -> int:
        """The months from a row to the return that its characteristics are to predict."""
        return int(self.timing == "lag")
