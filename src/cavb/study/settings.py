"""Everything that decides a study's results, from options and a TOML file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from cavb.data import DataSettings
from cavb.data.settings import SERIES
from cavb.errors import SettingsError, require
from cavb.study.contenders import USAGE_NAMES, Contender, choose_contenders, merge_tables
from cavb.study.options import apply_options, reject_unknown

MAX_FACTORS = 50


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


@dataclass(frozen=True)
class Plan:
    """`contenders` has each (name, K) in the race."""

    data: DataSettings
    study: StudySettings
    contenders: dict[tuple[str, int], Contender]

    @property
    def is_light(self) -> bool:
        """Whether its tasks are all brief, and need only NumPy."""
        return not any(each.model.compiled or each.usage.rules for each in self.contenders.values())

    def refuse_unread_series(self) -> None:
        read = set().union(*(each.series for each in self.contenders.values()))
        for kind, readers in (("macro", "gan or agdl"), ("portfolios", "cae, cqvae or cavb")):
            require(
                getattr(self.data, kind) is None or kind in read,
                f"No chosen model reads the table of --{kind}.\nLeave it out, or choose {readers}.",
            )

    def as_json(self) -> dict[str, Any]:
        named = {each.name: each for each in self.contenders.values()}
        return {
            **asdict(self.data),
            **asdict(self.study),
            "model": {name: each.as_json() for name, each in named.items()},
            "tune": {name: each.candidates for name, each in named.items() if each.candidates},
        }


def make_plan(
    options: Mapping[str, Any], config: str | Path | None = None, defaults: Mapping[str, Any] = {}
) -> Plan:
    """Options win over the file, whose keys are the same, and the file over `defaults`."""
    options, stored = dict(options), _read_config(Path(config)) if config else {}
    defaults, overruled = dict(defaults), options.keys() & USAGE_NAMES
    tables = merge_tables("model", *_as_tables(defaults), *_as_tables(stored))
    tables = {
        name: {k: v for k, v in t.items() if k not in overruled} for name, t in tables.items()
    }
    tables = merge_tables("model", tables, *_as_tables(options))
    grids = merge_tables("tune", stored.pop("tune", {}), options.pop("tune", {}))
    options = defaults | stored | options
    data_names = [field.name for field in fields(DataSettings)]
    study_names = [field.name for field in fields(StudySettings)]
    reject_unknown(options, study_names + USAGE_NAMES + data_names, "setting")
    if isinstance(options.get("factors"), str):
        options["factors"] = _parse_factors(options["factors"])
    for_data = {name: options.pop(name) for name in data_names if name in options}
    data = apply_options(DataSettings(), for_data, "the data")
    study = apply_options(StudySettings(), options, "the study")
    if data.portfolios is not None:
        tables["all"].setdefault("encoder_input", "portfolios")
    chosen = choose_contenders(study.models, study.factors, tables, grids, study.tune_budget)
    return Plan(data, study, chosen)


def _as_tables(options: dict[str, Any]) -> tuple[Any, Any]:
    """Takes out the models' settings. `seeds = 3` is short for that line in [model.all]."""
    shared = {name: options.pop(name) for name in USAGE_NAMES if name in options}
    return {"all": shared}, options.pop("model", {})


def _read_config(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"{path} cannot be read as settings: {error}\nPoint --config at a TOML file in UTF-8."
        ) from None
    for name in (*SERIES, "factor_file"):
        if isinstance(options.get(name), str):
            options[name] = str(path.parent / options[name])
    if files := options.get("forecasts"):
        files = files if isinstance(files, list) else [files]
        options["forecasts"] = [str(path.parent / str(file)) for file in files]
    return options


def _parse_factors(text: str) -> list[int]:
    factors: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-–]\s*(\d{1,3})\s*)?", part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise SettingsError(f"factors = {text!r} does not work. Write it as 5, 1-6 or 1,3,5.")
        factors += range(int(match[1]), int(match[2] or match[1]) + 1)
    return factors
