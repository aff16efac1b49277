"""How to read a panel: which column is which, and when its values were known."""

from dataclasses import dataclass
from typing import Literal

from cavb.errors import require
from cavb.panel import parse_month

Timing = Literal["lag", "aligned"]

TIMING_IN_WORDS = {
    "lag": "each row's characteristics are paired with the next calendar month's return",
    "aligned": "each row's characteristics are taken as known before that row's return",
}


@dataclass(frozen=True, kw_only=True)
class DataSettings:
    """`start` and `end` bound the return months. No `characteristics` means all numeric columns.

    An empty name for the cap, rate or eligibility column goes without that column.
    `trust` names columns that the user vouches for, which the checks on leaks and timing skip.
    `macro` and `portfolios` are the paths of monthly tables of series.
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
    macro: str | None = None
    portfolios: str | None = None

    def __post_init__(self) -> None:
        first, last = self.bounds
        require(first <= last, f"start ({self.start}) is after end ({self.end}). Swap them.")

    @property
    def bounds(self) -> tuple[int, int]:
        """The first and the last return month allowed."""
        return parse_month(self.start or "0000-01"), parse_month(self.end or "9999-12")

    @property
    def lag(self) -> int:
        """The months from a row to the return that its characteristics are to predict."""
        return int(self.timing == "lag")
