"""Who is in the race: each model's settings, how the study uses it, and its grid for tuning."""

import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from cavb.errors import SettingsError, require
from cavb.models import GROUPS, MODELS, Model, default_model
from cavb.panel import Window
from cavb.study.options import apply_options, reject_unknown
from cavb.study.premia import Premium

MAX_SEEDS = 1000

Tables = dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What the study does with a model's fits. Changing it makes no fit stale.

    `seeds` is the size of its ensemble, `premium` estimates λ, and `rules` adds the portfolios
    that know risk and cost.
    """

    seeds: int = 1
    premium: Premium = "rolling"
    rules: bool = False

    def __post_init__(self) -> None:
        seeds = self.seeds
        require(1 <= seeds <= MAX_SEEDS, f"seeds cannot be {seeds}. Make it 1 to {MAX_SEEDS:,}.")


USAGE_NAMES = [field.name for field in fields(Usage)]


@dataclass(frozen=True)
class Contender:
    """One model at one K. `base` is its name in the registry.

    `candidates` are the changes to it among which tuning chooses.
    """

    name: str
    base: str
    model: Model
    usage: Usage
    candidates: tuple[dict[str, Any], ...] = ()

    def seeds(self, first: int) -> range:
        return range(first, first + self.usage.seeds) if self.model.is_random else range(1)

    def variant(self, changes: Mapping[str, Any]) -> Model:
        return replace(self.model, **changes)

    def check(self, train: Window, validation: Window) -> None:
        """Refuse a window that it cannot be fitted or tuned on."""
        for changes in self.candidates or [{}]:
            self.variant(changes).check(train, validation)
        require(
            validation.moments.count.any() or not (self.candidates or self.usage.rules),
            f"The window that trains on {train} has no validation returns to tune {self.name} on."
            "\nRaise --val-months.",
        )

    @property
    def series(self) -> set[str]:
        """The monthly tables that it reads, if they are given."""
        models = [self.variant(changes) for changes in self.candidates or [{}]]
        inputs = {getattr(model, "encoder_input", None) for model in models}
        return ({"portfolios"} & inputs) | ({"macro"} if self.model.memory else set())

    def as_json(self) -> dict[str, Any]:
        settings = asdict(self.model) | asdict(self.usage)
        return {name: value for name, value in settings.items() if name != "k"}


def merge_tables(key: str, *sources: Any) -> Tables:
    """The [key.NAME] tables of several sources, the later winning."""
    tables: Tables = {}
    for source in sources:
        require(
            isinstance(source, Mapping) and all(isinstance(t, Mapping) for t in source.values()),
            f"`{key}` holds a table of settings for each model, such as [{key}.cae].\n"
            "To choose which models to run, use `models`.",
        )
        for name, table in source.items():
            tables.setdefault(name.lower(), {}).update(table)
    return tables


def choose_contenders(
    chosen: Sequence[str], factors: Sequence[int], tables: Tables, grids: Tables, budget: int
) -> dict[tuple[str, int], Contender]:
    """The table `all` applies to each model that has the setting; `base` defines a new variant."""
    bases = {name: str(table.pop("base", name)) for name, table in tables.items() if name != "all"}
    reject_unknown(bases.values(), MODELS, "model")
    for name in bases:
        require(
            re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and name not in ("truth", *GROUPS),
            f"{name!r} cannot name a model. Use up to 40 letters, digits, - and _, "
            "and not 'truth' or 'paper'.",
        )
    chosen = [name.lower() for name in chosen]
    reject_unknown(chosen, GROUPS | MODELS | bases, "model")
    reject_unknown(grids, ["all", *(MODELS | bases)], "model")
    for key in (key for grid in grids.values() for key in grid if key in USAGE_NAMES):
        raise SettingsError(f"{key} cannot be tuned. Race variants that differ in it, with `base`.")
    if shared := [n for n in tables.get("all", {}) | grids.get("all", {}) if n not in USAGE_NAMES]:
        anywhere = {key: None for name in MODELS for key in asdict(default_model(name))}
        reject_unknown(shared, anywhere, "setting of any model")

    contenders = {}
    for name in (name for each in chosen for name in GROUPS.get(each, [each])):
        model = default_model(bases.get(name, name))
        own = _applying(tables, name, [*asdict(model), *USAGE_NAMES])
        used = {key: own.pop(key) for key in USAGE_NAMES if key in own}
        usage = apply_options(Usage(), model.usage | used, name)
        candidates = _candidates(_applying(grids, name, list(asdict(model))), name, budget)
        for k in sorted(factors):
            at_k = apply_options(model, own | {"k": k}, name)
            checked = tuple(
                {key: getattr(apply_options(at_k, changes, name), key) for key in changes}
                for changes in candidates
            )
            contenders[name, k] = Contender(name, bases.get(name, name), at_k, usage, checked)
    return contenders


def _applying(tables: Tables, name: str, known: list[str]) -> dict[str, Any]:
    own = {key: value for key, value in tables.get("all", {}).items() if key in known}
    own |= tables.get(name, {})
    require("k" not in own, "A model's table cannot set k. Choose it with `factors`.")
    return own


def _candidates(grid: dict[str, Any], name: str, budget: int) -> tuple[dict[str, Any], ...]:
    """The grid's points, or `budget` of them drawn at random, the same in every run."""
    for key, values in grid.items():
        require(
            isinstance(values, list | tuple) and values,
            f"{key} = {values!r} cannot be tuned for {name}. List its values: {key} = [a, b].",
        )
        require(
            key != "refit",
            "refit cannot be tuned, since it trains on the validation months. "
            f"Set it in [model.{name}].",
        )
    size = math.prod(map(len, grid.values())) if grid else 0
    require(size < 2**60, f"The grid of {name} is too large. List fewer values.")
    points = []
    for index in sorted(random.Random(0).sample(range(size), min(size, budget))):
        point = {}
        for key in sorted(grid):
            index, place = divmod(index, len(grid[key]))
            point[key] = grid[key][place]
        points.append(point)
    return tuple(points)
