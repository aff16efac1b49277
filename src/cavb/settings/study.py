"""The settings of a study, and of what it does with each model's fits."""

from dataclasses import dataclass, fields
from typing import Literal

from cavb.errors import require

MAX_FACTORS, MAX_SEEDS = 50, 1000

Premium = Literal["rolling", "expanding", "shrunk"]


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """An ensemble's seeds count up from `seed`.

    Tuning tries at most `tune_budget` points of each model's grid, and keeps the best by `tune_by`.
    Microcaps are the smallest stocks that together make up `microcap_share` of a month's total cap.
    `forecasts` and `factor_file` are the paths of a user's own forecasts and of observed factors.
    """

    models: tuple[str, ...] = ("ipca", "cavb")
    factors: tuple[int, ...] = (5,)
    seed: int = 0
    train_months: int = 240
    val_months: int = 120
    test_months: int = 12
    expanding: bool = False
    premium_months: int = 60
    cost_bps: float = 30.0
    weighting: Literal["equal", "value"] = "equal"
    microcaps: bool = True
    microcap_share: float = 0.03
    placebo: bool = False
    forecasts: tuple[str, ...] = ()
    factor_file: str | None = None
    min_coverage: float = 0.1
    keep_binary: bool = False
    tune_budget: int = 8
    tune_by: Literal["total_r2", "predictive_r2"] = "total_r2"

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


@dataclass(frozen=True, kw_only=True)
class PipelineSettings:
    """What the later stages do with a model's fits. Changing these makes no fit stale.

    `seeds` is the size of its ensemble, `premium` estimates λ, and `rules` adds the portfolios
    that know risk and cost.
    """

    seeds: int = 1
    premium: Premium = "rolling"
    rules: bool = False

    def __post_init__(self) -> None:
        seeds = self.seeds
        require(1 <= seeds <= MAX_SEEDS, f"seeds cannot be {seeds}. Make it 1 to {MAX_SEEDS:,}.")


PIPELINE_NAMES = [field.name for field in fields(PipelineSettings)]
