"""The choices that go into a prepared panel."""

from dataclasses import dataclass
from typing import Literal

from cavb.errors import require
from cavb.settings.data import DataSettings
from cavb.words import among

Delisting = Literal["exchange", "flat", "reported", "ignore"]
Signs = Literal["signed", "unsigned"]
EXCHANGES = ("nyse", "amex", "nasdaq")

# The paper names neither its liquidity screen nor its 96 signals. These are ours.
PAPER = {
    "start": "1980-01",
    "end": "2022-12",
    "min_price": 5.0,
    "min_size_percentile": 20.0,
    "best_covered": 96,
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What every source takes. `start` and `end` bound the return months.

    A stock is eligible if it has `min_coverage` of the characteristics that month. Characteristics
    are chosen, by `best_covered` or for being continuous, on the first `judge_months` alone.
    `encoding` is that of every text file.
    """

    start: str | None = None
    end: str | None = None
    characteristics: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    min_coverage: float = 0.0
    best_covered: int | None = None
    judge_months: int = 240
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        # Refuses a bad month or encoding before any file is read.
        DataSettings(start=self.start, end=self.end, encoding=self.encoding)
        require(0 <= self.min_coverage <= 1, "min_coverage is a share. Give one from 0 to 1.")
        require(self.judge_months >= 1, "judge_months must be at least 1.")
        require(
            self.best_covered is None or self.best_covered >= 1, "best_covered must be 1 or more."
        )

    def wants(self, name: str) -> bool:
        """Whether `characteristics` and `exclude` leave a place for this characteristic."""
        chosen = not self.characteristics or among(name, self.characteristics)
        return chosen and not among(name, self.exclude)

    @property
    def data(self) -> DataSettings:
        """The settings under which the finished panel is audited."""
        return DataSettings(start=self.start, end=self.end, trust=self.trust)

    @property
    def months(self) -> range:
        """The months of the rows that are needed: one before the first return, through the last."""
        first, last = self.data.bounds
        return range(first - 1, last + 1)


@dataclass(frozen=True, kw_only=True)
class CrspSelection(Selection):
    """Screens on CRSP's rows, all applied to the month in which a portfolio is formed."""

    delisting: Delisting = "exchange"
    exchanges: tuple[str, ...] = EXCHANGES
    min_price: float = 0.0
    min_size_percentile: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.exchanges and {name.lower() for name in self.exchanges} <= set(EXCHANGES),
            f"exchanges = {','.join(self.exchanges)} does not work.\n"
            f"Choose from: {', '.join(EXCHANGES)}.",
        )
        require(self.min_price >= 0, "min_price cannot be negative.")
        require(0 <= self.min_size_percentile < 100, "min_size_percentile runs from 0 to 100.")

    @property
    def screens(self) -> tuple[object, ...]:
        return self.delisting, self.exchanges, self.min_price, self.min_size_percentile


@dataclass(frozen=True, kw_only=True)
class OsapSelection(CrspSelection):
    """`signs` says whether the signals come signed. Without it, each file's name tells."""

    signs: Signs | None = None


@dataclass(frozen=True, kw_only=True)
class JkpSelection(Selection):
    """No `countries` or `size_groups` means all of them."""

    countries: tuple[str, ...] = ()
    size_groups: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class DailySelection(Selection):
    """A column that is not named is looked for under its usual names.

    `jumps` says what to do at a split or a wrong price level that nothing adjusts: refuse the
    file, or cut the stock's history there. `real_jumps` are ids, or days as id:date, to believe.
    """

    date_column: str | None = None
    id_column: str | None = None
    price_column: str | None = None
    close_column: str | None = None
    return_column: str | None = None
    volume_column: str | None = None
    high_column: str | None = None
    low_column: str | None = None
    delisting: Delisting = "exchange"
    jumps: Literal["refuse", "cut"] = "refuse"
    real_jumps: tuple[str, ...] = ()
    min_dollar_volume: float = 0.0
