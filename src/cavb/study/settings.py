"""Everything that decides a study's results, from options and a TOML file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from cavb.data import DataSettings
from cavb.errors import SettingsError, require
from cavb.models import MODELS, PAPER_MODELS, Model, default_model
from cavb.study.options import apply_options, reject_unknown

MAX_FACTORS = 50
MAX_SEEDS = 1000


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """Each model is an ensemble of `seeds` fits, whose seeds count up from `seed`."""

    models: tuple[str, ...] = ("ipca", "cavb")
    factors: tuple[int, ...] = (5,)
    seeds: int = 1
    seed: int = 0
    train_months: int = 240
    val_months: int = 120
    test_months: int = 12
    premium_months: int = 60
    cost_bps: float = 30.0
    min_coverage: float = 0.1
    keep_binary: bool = False

    def __post_init__(self) -> None:
        require(self.models, "No model was chosen. Name one or more with --models.")
        require(self.factors, "No number of factors was chosen. Give one with --factors.")
        limits = {
            "seeds": (1, MAX_SEEDS),
            "seed": (0, 2**32),
            "train_months": (2, 12_000),
            "val_months": (0, 12_000),
            "test_months": (1, 12_000),
            "premium_months": (1, 12_000),
            "cost_bps": (0, 10_000),
            "min_coverage": (0, 1),
        }
        values = [(name, getattr(self, name), *limits[name]) for name in limits]
        for name, value, low, high in values + [
            ("factors", k, 1, MAX_FACTORS) for k in self.factors
        ]:
            require(low <= value <= high, f"{name} cannot be {value}. Make it {low} to {high:,}.")


@dataclass(frozen=True)
class Plan:
    """`models` has the settings of each (name, K) in the race."""

    data: DataSettings
    study: StudySettings
    models: dict[tuple[str, int], Model]

    def seeds(self, model: Model) -> range:
        return (
            range(self.study.seed, self.study.seed + self.study.seeds)
            if model.is_random
            else range(1)
        )

    def as_json(self) -> dict[str, Any]:
        models = {name: asdict(model) for (name, _), model in self.models.items()}
        for settings in models.values():
            del settings["k"]
        return {**asdict(self.data), **asdict(self.study), "model": models}


def make_plan(options: Mapping[str, Any], config: str | Path | None = None) -> Plan:
    """Options win over the file, whose keys are the same."""
    stored = _read_config(Path(config)) if config else {}
    tables = _model_tables(stored.pop("model", {}), options.get("model", {}))
    options = stored | {name: value for name, value in options.items() if name != "model"}
    data_names = [field.name for field in fields(DataSettings)]
    study_names = [field.name for field in fields(StudySettings)]
    reject_unknown(options, study_names + data_names, "setting")
    if isinstance(options.get("factors"), str):
        options["factors"] = _parse_factors(options["factors"])
    for_data = {name: options.pop(name) for name in data_names if name in options}
    data = apply_options(DataSettings(), for_data, "the data")
    study = apply_options(StudySettings(), options, "the study")
    return Plan(data, study, _choose_models(study, tables))


def _read_config(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"{path} cannot be read as settings: {error}\nPoint --config at a TOML file in UTF-8."
        ) from None
    for name in ("macro", "portfolios"):
        if isinstance(options.get(name), str):
            options[name] = str(path.parent / options[name])
    return options


def _parse_factors(text: str) -> list[int]:
    factors: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-–]\s*(\d{1,3})\s*)?", part)
        if match is None or int(match[2] or match[1]) < int(match[1]):
            raise SettingsError(f"factors = {text!r} does not work. Write it as 5, 1-6 or 1,3,5.")
        factors += range(int(match[1]), int(match[2] or match[1]) + 1)
    return factors


def _model_tables(*sources: Any) -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for source in sources:
        require(
            isinstance(source, Mapping) and all(isinstance(t, Mapping) for t in source.values()),
            "`model` holds a table of settings for each model, such as [model.cae].\n"
            "To choose which models to run, use `models`.",
        )
        for name, table in source.items():
            tables.setdefault(name.lower(), {}).update(table)
    return tables


def _choose_models(
    study: StudySettings, tables: dict[str, dict[str, Any]]
) -> dict[tuple[str, int], Model]:
    """[model.all] applies to each model that has the setting; `base` defines a new variant."""
    shared = tables.pop("all", {})
    bases = {name: str(table.pop("base", name)) for name, table in tables.items()}
    reject_unknown(bases.values(), MODELS, "model")
    for name in bases:
        require(
            re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and name != "truth",
            f"{name!r} cannot name a model. Use up to 40 letters, digits, - and _, not 'truth'.",
        )
    chosen = [name.lower() for name in study.models]
    reject_unknown(chosen, ["all", *(MODELS | bases)], "model")
    names = [name for each in chosen for name in (PAPER_MODELS if each == "all" else [each])]
    if shared:
        anywhere = {key: None for name in PAPER_MODELS for key in asdict(default_model(name))}
        reject_unknown(shared, anywhere, "setting of any model")

    models = {}
    for name in names:
        model = default_model(bases.get(name, name))
        own = {key: value for key, value in shared.items() if key in asdict(model)}
        own |= tables.get(name, {})
        require("k" not in own, "A model's table cannot set k. Choose it with `factors`.")
        for k in sorted(study.factors):
            models[name, k] = apply_options(model, own | {"k": k}, name)
    return models
