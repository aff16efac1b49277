"""The settings of a named portfolio, as in a table [portfolio.NAME]."""

from dataclasses import dataclass, field
from typing import Literal

from cavb.errors import require

Benchmark = Literal["cap", "equal", "column"]

# The least and the most of each number, and its unit. The most is below a usual value in percent.
RANGES = {
    "volatility": (0.0001, 1, "0.1 is 10% a year"),
    "tracking_error": (0.0001, 0.4, "0.04 is 4% a year"),
    "max_weight": (1e-6, 0.4, "0.02 is 2% of the capital"),
    "max_active_weight": (0, 0.2, "0.01 is 1% of the capital"),
    "max_sector_active": (0, 0.4, "0.02 is 2% of the capital"),
    "max_beta": (0, 10, "it is measured from the benchmark's"),
    "max_leverage": (0.01, 100, "2 is a dollar long and a dollar short"),
    "max_turnover": (0.0001, 4, "0.3 is 15% of the capital bought and 15% sold"),
    "max_volume_share": (1e-6, 4, "0.1 is a tenth of a day's volume"),
    "max_days_volume": (1e-6, 1e9, "5 is five days' volume"),
    "aum": (1, 1e18, "it is in the currency of the volume column"),
    "borrow_fee": (0, 0.2, "0.005 is 0.5% a year"),
    "impact_coefficient": (0, 100, "at 1, trading a day's volume costs a day's volatility"),
    "rebalance_months": (1, 120, "3 is quarterly"),
    "holding_months": (1, 120, "it is in months"),
}


@dataclass(frozen=True, kw_only=True)
class PortfolioSettings:
    """What a portfolio aims for and may do. docs/portfolios.md has each setting and its default.

    With a benchmark its weights sum to one, and without to zero. An active weight or exposure is
    the portfolio's less the benchmark's.
    """

    long_only: bool = False
    benchmark: Benchmark | None = None
    volatility: float | None = None
    tracking_error: float | None = None
    max_weight: float | None = None
    max_active_weight: float | None = None
    max_sector_active: float | None = None
    max_beta: float | None = None
    max_exposure: dict[str, float] = field(default_factory=dict)
    max_leverage: float | None = None
    max_turnover: float | None = None
    max_volume_share: float | None = None
    max_days_volume: float | None = None
    no_short: tuple[str | int, ...] = ()
    no_trade: tuple[str | int, ...] = ()
    aum: float | None = None
    borrow_fee: float | None = None
    rebalance_months: int | None = None
    holding_months: float | None = None
    ignore_costs: bool = False

    def __post_init__(self) -> None:
        check_ranges(self)
        for name, most in self.max_exposure.items():
            require(
                0 <= most <= 100,
                f"max_exposure cannot be {most} for {name}.\n"
                "Make it 0 to 100. Characteristics are ranked from -1 to 1.",
            )
        require(
            self.volatility is None or self.tracking_error is None,
            "volatility and tracking_error cannot both be the target.\nKeep one of them.",
        )
        require(
            self.is_invested or self.tracking_error is None,
            "tracking_error needs a benchmark.\n"
            'Add benchmark = "cap", "equal" or "column", or give a volatility instead.',
        )
        require(
            not self.is_invested or (self.max_leverage or 1) >= 1,
            f"max_leverage = {self.max_leverage} conflicts with "
            f"{'long_only' if self.long_only else 'benchmark'}, whose weights sum to 1.\n"
            "Make it 1 or more.",
        )

    @property
    def is_invested(self) -> bool:
        """Whether its weights sum to one."""
        return self.long_only or self.benchmark is not None


def check_ranges(settings: object) -> None:
    """Refuse any of the `RANGES` that these settings have, and break."""
    for name, (low, high, unit) in RANGES.items():
        value = getattr(settings, name, None)
        require(
            value is None or low <= value <= high,
            f"{name} cannot be {value}.\nMake it {low:g} to {high:g}: {unit}.",
        )
