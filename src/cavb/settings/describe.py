"""The settings that only `cavb describe` has. A TOML file holds them in a table [describe]."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from cavb.errors import require
from cavb.settings.declaring import setting

Regressors = Literal["ranks", "z-scores", "raw"]

_describe = partial(setting, commands="describe")


@dataclass(frozen=True, kw_only=True)
class DescribeSettings:
    """Which months count, and how the Fama-MacBeth regressions are run."""

    min_stocks: int = _describe(30, "Leave out a month in which fewer stocks have a value.", "N")
    regressors: Regressors = _describe(
        "ranks", "The regressions' unit: ranks from 0 to 1, winsorised z-scores, or as in the file."
    )
    fill_gaps: bool | None = _describe(
        None,
        "In the joint regression, give a gap the month's mean, or else leave its stock out.",
        shown="fill if most rows have a gap",
    )
    lags: int | None = _describe(
        None,
        "Give the slopes plain Newey-West errors with this many lags.",
        "N",
        shown="cavb's own t-test",
    )

    def __post_init__(self) -> None:
        require(
            self.min_stocks >= 5, f"min_stocks cannot be {self.min_stocks}.\nMake it 5 or more."
        )
        require(
            self.lags is None or 0 <= self.lags <= 120,
            f"lags cannot be {self.lags}.\nMake it 0 to 120 months.",
        )
