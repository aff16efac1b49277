"""Everything that decides a study's results, from options and a TOML file."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from cavb.data import DataSettings
from cavb.errors import SettingsError, require
from cavb.models import GROUPS, MODELS
from cavb.settings.blend import BlendSettings, read_blends
from cavb.settings.data import SERIES
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.portfolio_tables import named_portfolios
from cavb.settings.study import SHARED_NAMES, PipelineSettings, StudySettings
from cavb.study.blends.members import member_models
from cavb.study.specs import ModelSpec, choose_specs, merge_tables

# The keys of a TOML file.
SETTING_NAMES = [
    *(each.name for each in fields(StudySettings)),
    *SHARED_NAMES,
    *(each.name for each in fields(DataSettings)),
    *("blend", "model", "tune", "describe"),
]


@dataclass(frozen=True)
class Plan:
    """`specs` has each (name, K) in the race, and `given` the settings that the user chose.

    `forecast_rules` says whether a user's tables of forecasts get the trading rules.
    """

    data: DataSettings
    study: StudySettings
    specs: dict[tuple[str, int], ModelSpec]
    given: frozenset[str] = frozenset()
    forecast_rules: bool = True
    blends: dict[str, BlendSettings] = field(default_factory=dict)

    def by_place(self) -> list["Plan"]:
        """Groups of models that share their workers and their panel.

        The package's models can run anywhere, and a user's only in this process or on a cluster.
        """
        groups: dict[tuple[bool, bool], dict[tuple[str, int], ModelSpec]] = {}
        for key, spec in self.specs.items():
            groups.setdefault((spec.model.reads_history, not spec.model.storable), {})[key] = spec
        return [replace(self, specs=groups[place]) for place in sorted(groups)]

    @property
    def reads_history(self) -> bool:
        return any(each.model.reads_history for each in self.specs.values())

    @property
    def series(self) -> set[str]:
        """The monthly tables that any of its models reads."""
        return set().union(*(each.series for each in self.specs.values()))

    @property
    def is_light(self) -> bool:
        """Whether its tasks are all brief, and need only NumPy."""
        return not (self.compiles or any(each.pipeline.rules for each in self.specs.values()))

    @property
    def is_ours(self) -> bool:
        """Whether all its models are the package's, which can be stored."""
        return all(each.model.storable for each in self.specs.values())

    @property
    def compiles(self) -> bool:
        return any(each.model.compiled for each in self.specs.values())

    @property
    def weighs_costs(self) -> bool:
        """Whether the costs decide any trade, as they do in the rules and the named portfolios."""
        ruled = [each.pipeline.rules for each in self.specs.values()]
        ruled += [bool(each.rules) for each in self.blends.values()]
        ruled += [self.forecast_rules for _ in self.study.forecasts]
        return any(ruled) or bool(self.study.portfolio)

    def refuse_unread_series(self) -> None:
        for kind, readers in (("macro", "gan or agdl"), ("portfolios", "cae, cqvae or cavb")):
            require(
                getattr(self.data, kind) is None or kind in self.series,
                f"No chosen model reads the table of --{kind}.\nLeave it out, or choose {readers}.",
            )

    def as_json(self) -> dict[str, Any]:
        named = {each.name: each for each in self.specs.values()}
        # A user's model may be tuned over objects, such as the steps of a pipeline.
        grids = {name: each.candidates for name, each in named.items() if each.candidates}
        return {
            **asdict(self.data),
            **asdict(self.study),
            "model": {name: each.as_json() for name, each in named.items()},
            "tune": json.loads(json.dumps(grids, default=repr)),
            "blend": {name: asdict(each) for name, each in self.blends.items()},
        }


def make_plan(
    options: Mapping[str, Any],
    config: str | Path | None = None,
    defaults: Mapping[str, Any] = {},
    every_blend: bool = True,
) -> Plan:
    """Options win over the file, whose keys are the same, and the file over `defaults`.

    Without `every_blend`, a blend is in the plan only if it is named among the `models`.
    """
    options, stored = dict(options), read_config(Path(config)) if config else {}
    defaults, overruled = dict(defaults), options.keys() & SHARED_NAMES
    users = _take_users_models(options)
    stored.pop("describe", None)  # Only `describe` reads that table.
    tables = merge_tables("model", *_as_tables(defaults), *_as_tables(stored))
    tables = {
        name: {k: v for k, v in t.items() if k not in overruled} for name, t in tables.items()
    }
    tables = merge_tables("model", tables, *_as_tables(options))
    grids = merge_tables("tune", stored.pop("tune", {}), options.pop("tune", {}))
    blends = read_blends(stored.pop("blend", {}), options.pop("blend", None) or {})
    named = named_portfolios(stored.pop("portfolio", {}), options.pop("portfolio", {}))
    given = frozenset(stored | options)
    options = defaults | stored | options
    data_names = [each.name for each in fields(DataSettings)]
    reject_unknown(options, SETTING_NAMES, "setting")
    if isinstance(options.get("factors"), str):
        options["factors"] = _parse_factors(options["factors"])
    for_data = {name: options.pop(name) for name in data_names if name in options}
    data = apply_options(DataSettings(), for_data, "the data")
    study = apply_options(StudySettings(portfolio=named), options, "the study")
    if data.portfolios is not None:
        tables["all"].setdefault("encoder_input", "portfolios")
    rules = {"rules": tables["all"].get("rules", True)}
    ruled = apply_options(PipelineSettings(), rules, "the forecasts").rules
    chosen = [name.lower() for name in study.models]
    blends = {name: each for name, each in blends.items() if every_blend or name in chosen}
    for name, each in blends.items():
        if each.rules is None or "rules" in overruled:
            blends[name] = replace(each, rules=ruled)
    models = [name for name in chosen if name not in blends]
    models += member_models(blends, {*MODELS, *users, *tables} - {"all"})
    specs = choose_specs(models, study, users, tables, grids)
    return Plan(data, study, specs, given, ruled, blends)


def _take_users_models(options: dict[str, Any]) -> dict[str, Any]:
    """Each (name, model) among the `models`, which are left as a list of names."""
    models = options.get("models", "")
    if isinstance(models, str):
        return {}
    if isinstance(models, Mapping):
        models = list(models.items())
    elif not isinstance(models, Iterable) or hasattr(models, "fit") or is_named(models):
        models = [models]
    users: dict[str, Any] = {}
    options["models"] = []
    for each in models:
        if isinstance(each, str):
            options["models"].append(each)
            continue
        require(
            is_named(each),
            f'A {type(each).__name__} in `models` has no name.\nGive it as ("name", model).',
        )
        options["models"].append(each[0].lower())
        users[each[0].lower()] = each[1]
    named = [
        name for each in options["models"] for name in GROUPS.get(each.lower(), [each.lower()])
    ]
    for name in users:
        require(named.count(name) < 2, f"Two models are called {name}.\nGive yours another name.")
    return users


def is_named(model: Any) -> bool:
    is_pair = isinstance(model, tuple) and len(model) == 2
    return is_pair and isinstance(model[0], str) and not isinstance(model[1], str | tuple)


def _as_tables(options: dict[str, Any]) -> tuple[Any, Any]:
    """Takes out the models' settings. `seeds = 3` is short for that line in [model.all]."""
    shared = {name: options.pop(name) for name in SHARED_NAMES if name in options}
    return {"all": shared}, options.pop("model", {})


def read_config(path: Path) -> dict[str, Any]:
    """A TOML file's settings, with the files that it names found from its own folder."""
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"{path} cannot be read as settings: {error}\nPoint --config at a TOML file in UTF-8."
        ) from None
    require(
        not isinstance(options.get("portfolios"), dict),
        f"{path} has a table [portfolios], but that setting names a file of returns.\n"
        "For a portfolio to trade, write [portfolio.NAME].",
    )
    for name in (*SERIES, "factor_file", "test_assets"):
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
