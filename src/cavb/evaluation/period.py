"""A run of calendar months."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from cavb.errors import require
from cavb.months import month_label, parse_month

# A month as a user may write it: "2005-03", or any day in it.
Month = str | date


@dataclass(frozen=True)
class Period:
    """Calendar months from the `first` to the `last`, numbered as in `cavb.months`."""

    first: int
    last: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """From "2005-03 to 2009-12", as a manifest writes it."""
        ends = text.split(" to ")
        return cls(parse_month(ends[0]), parse_month(ends[-1]))

    def __str__(self) -> str:
        return f"{month_label(self.first)} to {month_label(self.last)}"

    def __len__(self) -> int:
        return max(self.last - self.first + 1, 0)

    def __and__(self, other: "Period") -> "Period":
        return Period(max(self.first, other.first), min(self.last, other.last))

    def between(self, first: Month | None, last: Month | None) -> "Period":
        """Those of these test months that a user asked for. None leaves an end as it is."""
        start = -1 if first is None else month_number(first)
        end = 12 * 10_000 if last is None else month_number(last)
        require(start <= end, f"The first month ({first}) is after the last ({last}).\nSwap them.")
        ends = [f"{word} {at}" for word, at in (("from", first), ("up to", last)) if at is not None]
        require(
            kept := self & Period(start, end),
            f"The study has no test month {' '.join(ends)}.\nChoose months within {self}.",
        )
        return kept

    def holds(self, months_later: pl.Expr | int = 0) -> pl.Expr:
        """Whether a row's `month`, or one so many months later, is in the period."""
        month = pl.col("month").dt
        number = 12 * month.year() + month.month().cast(pl.Int32) - 1
        return (number >= self.first) & (number + months_later <= self.last)


def month_number(month: Month) -> int:
    return parse_month(month.isoformat()[:7] if isinstance(month, date) else str(month))
