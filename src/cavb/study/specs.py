"""Who is in the race: each model's settings, how the study uses it, and its grid for tuning."""

import math
import random
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cavb.errors import SettingsError, require
from cavb.models import GROUPS, MODELS, Model, default_model
from cavb.models.users import wrap
from cavb.panel import Window
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.study import PIPELINE_NAMES, SHARED_NAMES, PipelineSettings, StudySettings

Tables = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class ModelSpec:
    """One model at one K, which is 0 if it has none. `base` is its name in the registry.

    `candidates` are the changes to it among which tuning chooses.
    """

    name: str
    base: str
    model: Model
    pipeline: PipelineSettings
    candidates: tuple[dict[str, Any], ...] = ()

    def seeds(self, first: int) -> range:
        return range(first, first + self.pipeline.seeds) if self.model.is_random else range(1)

    def variant(self, changes: Mapping[str, Any]) -> Model:
        return self.model.changed(changes)

    def check(self, train: Window, validation: Window) -> None:
        """Refuse a window that it cannot be fitted or tuned on."""
        for changes in self.candidates or [{}]:
            self.variant(changes).check(train, validation)
        require(
            validation.moments.count.any() or not self.candidates,
            f"The window that trains on {train} has no validation returns to tune {self.name} on."
            "\nRaise --val-months.",
        )

    @property
    def series(self) -> set[str]:
        """The monthly tables that it reads, if they are given."""
        return set().union(*(self.variant(each).series for each in self.candidates or [{}]))

    def as_json(self) -> dict[str, Any]:
        settings = self.model.settings | asdict(self.pipeline)
        return {name: value for name, value in settings.items() if name != "k" or not self.model.k}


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


def choose_specs(
    chosen: list[str],
    settings: StudySettings,
    users: Mapping[str, Any],
    tables: Tables,
    grids: Tables,
) -> dict[tuple[str, int], ModelSpec]:
    """The table `all` applies to each model that has the setting; `base` defines a new variant.

    `users` has the models from outside the package, by name.
    """
    bases = {
        name: str(table.pop("base", name))
        for name, table in tables.items()
        if name not in ("all", *users)
    }
    _check_names(chosen, users, bases, tables, grids)
    specs = {}
    for name in dict.fromkeys(name for each in chosen for name in GROUPS.get(each, [each])):
        base = bases.get(name, name)
        model = wrap(name, users[name]) if name in users else default_model(base)
        own = _applying(tables, name, [*model.settings, *PIPELINE_NAMES])
        used = {key: own.pop(key) for key in PIPELINE_NAMES if key in own}
        pipeline = apply_options(PipelineSettings(), model.pipeline | used, name)
        grid = _applying(grids, name, list(model.settings))
        candidates = _candidates(grid, name, settings.tune_budget)
        require(
            name in users or "k" not in own | grid,
            "A model's table cannot set k. Choose it with `factors`.",
        )
        for k in sorted(settings.factors) if model.k else [0]:
            at_k = _configured(model, own | ({"k": k} if k else {}), name)
            checked = tuple(_as_checked(at_k, changes, name) for changes in candidates)
            specs[name, k] = ModelSpec(name, base, at_k, pipeline, checked)
    return specs


def require_plain_name(name: str, what: str) -> None:
    require(
        re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and name not in ("truth", *GROUPS),
        f"{name!r} cannot name a {what}.\nUse up to 40 letters, digits, - and _, and none of: "
        f"{', '.join(['truth', *GROUPS])}.",
    )


def _check_names(
    chosen: list[str], users: Collection[str], bases: dict[str, str], tables: Tables, grids: Tables
) -> None:
    reject_unknown(bases.values(), MODELS, "model")
    for name in (*bases, *users):
        require_plain_name(name, "model")
    named = [*(MODELS | bases), *users]
    reject_unknown(chosen, [*GROUPS, *named], "model")
    reject_unknown(grids, ["all", *named], "model")
    for key in (key for grid in grids.values() for key in grid if key in PIPELINE_NAMES):
        raise SettingsError(f"{key} cannot be tuned. Race variants that differ in it, with `base`.")
    shared = (tables.get("all", {}) | grids.get("all", {})).keys() - set(SHARED_NAMES)
    if shared:
        anywhere = {key: None for name in MODELS for key in default_model(name).settings}
        reject_unknown(sorted(shared), anywhere, "setting of any model")


def _configured(model: Model, changes: Mapping[str, Any], name: str) -> Model:
    if model.storable:
        return apply_options(model, changes, name)
    reject_unknown(changes, model.settings, f"setting of {name}")
    return model.changed(_python_numbers(changes))


def _as_checked(model: Model, changes: dict[str, Any], name: str) -> dict[str, Any]:
    """The changes, in the types of the model's settings."""
    settings = _configured(model, changes, name).settings
    return {key: settings[key] for key in changes} if model.storable else _python_numbers(changes)


def _python_numbers(changes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: v.item() if isinstance(v, np.generic) else v for name, v in changes.items()}


def _applying(tables: Tables, name: str, known: list[str]) -> dict[str, Any]:
    own = {key: value for key, value in tables.get("all", {}).items() if key in known}
    own |= tables.get(name, {})
    return own


def _candidates(grid: dict[str, Any], name: str, budget: int) -> tuple[dict[str, Any], ...]:
    """The grid's points, or `budget` of them drawn at random, the same in every run."""
    for key, values in grid.items():
        require(
            isinstance(values, list | tuple | range | np.ndarray) and len(values),
            f"{key} = {values!r} cannot be tuned for {name}. List its values: {key} = [a, b].",
        )
        require(
            key != "history",
            "history cannot be tuned. Race variants that differ in it, with `base`.",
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
