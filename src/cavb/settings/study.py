"""The settings of a study, and of what it does with each model's fits."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Literal

from cavb.errors import require
from cavb.months import parse_month
from cavb.settings.declaring import setting
from cavb.settings.portfolio import PortfolioSettings, check_ranges

MAX_FACTORS, MAX_SEEDS = 50, 1000

Premium = Literal["rolling", "expanding", "shrunk"]
AssetReturns = Literal["auto", "excess", "total"]

_run = partial(setting, commands="run")
_run_fit = partial(setting, commands="run fit")
_fitting = partial(setting, commands="run fit ipca_tests")
_costing = partial(setting, commands="run fit predict report describe")
_ITS_OWN = "each model's own"


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """The race, its schedule, and how its forecasts are traded."""

    models: tuple[str, ...] = _run(
        ("ipca", "cavb"), "The models by name, or the groups paper, all and rivals.", "A,B"
    )
    factors: tuple[int, ...] = _fitting((5,), "The numbers of factors: 5, 1-6 or 1,3,5.", "K")
    seed: int = _fitting(0, "The first random seed. An ensemble's count up from it.", "N")
    train_months: int = setting(
        240, "Months to fit on.", "N", commands="run fit check", shown="240; fewer in a short panel"
    )
    val_months: int = _run_fit(
        120, "Months to stop and tune on.", "N", shown="120; fewer in a short panel"
    )
    test_months: int = _run(12, "Months between refits.", "N")
    test_start: str | None = _run(
        None,
        "The first test month, whatever the window.",
        "YYYY-MM",
        shown="after the first window",
    )
    expanding: bool = _run(False, "Train on all earlier months, not a rolling window.")
    premium_months: int = _run_fit(60, "Months in the rolling premium.", "N")
    cost_bps: float = _costing(30.0, "The cost of each dollar traded.", "BPS")
    aum: float | None = _costing(
        None, "The capital, in the volumes' currency. It turns on market impact.", "AMOUNT"
    )
    impact_coefficient: float = _costing(
        1.0, "The days' volatility that it costs to trade one day's volume.", "X"
    )
    borrow_fee: float = _costing(0.0, "The yearly fee on each dollar sold short.", "RATE")
    rebalance_months: int = setting(
        1, "Months between the portfolios' trades.", "N", commands="run fit predict"
    )
    # The named portfolios are tables, and so no option of the command.
    portfolio: dict[str, PortfolioSettings] = field(default_factory=dict, metadata={"commands": []})
    weighting: Literal["equal", "value"] = setting(
        "equal", "The weights within each decile.", commands="run report describe"
    )
    microcaps: bool = setting(
        True, "Whether portfolios may hold microcaps.", commands="run fit report describe"
    )
    microcap_share: float = setting(
        0.03,
        "Microcaps are the smallest stocks that make up this share of the cap.",
        "SHARE",
        commands="run fit describe",
    )
    placebo: bool = setting(
        False, "Shuffle each month's returns among its stocks first.", commands="run ipca_tests"
    )
    forecasts: tuple[str, ...] = _run(
        (), "Your own forecasts, to join the race. Repeat for more.", "FILE"
    )
    factor_file: str | None = setting(
        None,
        "Monthly factor returns, such as Kenneth French's, for alphas and the model observed.",
        "FILE",
        commands="run fit predict report describe",
    )
    test_assets: str | None = setting(
        None,
        "Monthly returns of portfolios, such as Kenneth French's, for the pricing tests.",
        "FILE",
        commands="run report",
    )
    test_asset_returns: AssetReturns = setting(
        "auto",
        "Whether the test assets' returns still hold the risk-free rate (total).",
        commands="run report",
    )
    min_coverage: float = _fitting(
        0.1, "Leave out a characteristic that fewer training rows have.", "SHARE"
    )
    keep_binary: bool = _fitting(False, "Keep characteristics that have only two values.")
    tune_budget: int = _run_fit(8, "The most points of a model's grid that are tried.", "N")
    tune_by: Literal["total_r2", "predictive_r2"] = _run_fit(
        "total_r2", "The validation score that chooses among them."
    )

    def __post_init__(self) -> None:
        require(self.models, "No model was chosen. Name one or more with --models.")
        require(self.factors, "No number of factors was chosen. Give one with --factors.")
        limits = {
            "seed": (0, 2**32),
            "train_months": (2, 12_000),
            "val_months": (0, 12_000),
            "test_months": (1, 12_000),
            "premium_months": (1, 12_000),
            "cost_bps": (0, 10_000),
            "microcap_share": (0, 0.9),
            "min_coverage": (0, 1),
            "tune_budget": (1, 1000),
        }
        values = [(name, getattr(self, name), *limits[name]) for name in limits]
        for name, value, low, high in values + [
            ("factors", k, 1, MAX_FACTORS) for k in self.factors
        ]:
            require(low <= value <= high, f"{name} cannot be {value}. Make it {low} to {high:,}.")
        check_ranges(self)
        if self.test_start is not None:
            parse_month(self.test_start)

    @property
    def screened_share(self) -> float | None:
        """The share of the cap in the microcaps that are not held; None if they may be."""
        return None if self.microcaps else self.microcap_share


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    """What the later stages do with a model's fits. Changing these makes no fit stale."""

    seeds: int = _run_fit(1, "The fits in each model's ensemble.", "N", shown=_ITS_OWN)
    premium: Premium = _run_fit("rolling", "How factors' premia are estimated.", shown=_ITS_OWN)
    rules: bool = _run_fit(
        False, "Add banded, buffered and mean-variance portfolios.", shown=_ITS_OWN
    )

    def __post_init__(self) -> None:
        seeds = self.seeds
        require(1 <= seeds <= MAX_SEEDS, f"seeds cannot be {seeds}. Make it 1 to {MAX_SEEDS:,}.")


@dataclass(frozen=True, kw_only=True)
class SharedSettings(PipelineSettings):
    """Those that each model has for itself, and that one option sets for all of them alike."""

    refit: bool = _run_fit(False, "End with a fit on the validation months too.", shown=_ITS_OWN)
    history: bool = _run_fit(
        False, "Add features from stocks' past returns to the characteristics.", shown=_ITS_OWN
    )


PIPELINE_NAMES = [each.name for each in fields(PipelineSettings)]
SHARED_NAMES = [each.name for each in fields(SharedSettings)]
