"""Estimators among a study's `models`. Each enters as our own model, with its settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cavb.api.estimators.parameters import Parameters
from cavb.errors import require
from cavb.evaluation.results import source_name
from cavb.models import GROUPS
from cavb.settings.data import SERIES
from cavb.settings.options import apply_options
from cavb.settings.study import StudySettings
from cavb.study.plan import Plan, is_named
from cavb.study.specs import merge_tables


@dataclass
class Entries:
    """By name, each estimator's table of settings and any numbers of factors that it was given."""

    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    factors: dict[str, set[int]] = field(default_factory=dict)

    def add(self, name: str, estimator: Parameters) -> None:
        """Estimators that differ only in their number of factors may share a name."""
        table = estimator._model_table() | {"base": estimator._name}
        k = estimator._given().get("n_factors")
        if name in self.tables:
            same = repr(table) == repr(self.tables[name])
            require(same and k is not None and name in self.factors, _called_twice(name))
        self.tables[name] = table
        if k is not None:
            self.factors.setdefault(name, set()).add(number_of_factors(k))


def number_of_factors(given: Any) -> int:
    factors = apply_options(StudySettings(), {"factors": [given]}, "n_factors").factors
    return factors[0]


def plan_with_estimators(
    options: dict[str, Any], make_plan: Callable[[dict[str, Any]], Plan]
) -> Plan:
    """The plan of these options. An estimator's `n_factors` wins over the study's `factors`."""
    entries, models, others = Entries(), [], set[str]()
    listed = _as_list(options.get("models"))
    for each in listed:
        name, model = each if is_named(each) else (None, each)
        require(
            not (isinstance(model, type) and issubclass(model, Parameters)),
            f"A model is given as a class.\nGive an instance: {getattr(model, '__name__', '')}().",
        )
        if isinstance(model, Parameters):
            _require_same_options(model, options)
            models.append((name or model._name).lower())
            entries.add(models[-1], model)
            continue
        models.append(each)
        if isinstance(label := name or model, str):
            others.update(GROUPS.get(label.lower(), [label.lower()]))
    if not entries.tables:
        return make_plan(options | ({"models": listed} if listed else {}))
    for name in entries.tables:
        require(name not in others, _called_twice(name))
    tables = merge_tables("model", entries.tables, options.get("model", {}))
    options = options | {"models": models, "model": tables}
    plan = make_plan(options)
    if not entries.factors:
        return plan
    wanted = {key for key in plan.specs if key[0] not in entries.factors}
    wanted |= {(name, k) for name, factors in entries.factors.items() for k in factors}
    plan = make_plan(options | {"factors": sorted({k for _, k in wanted if k})})
    return replace(plan, specs={key: spec for key, spec in plan.specs.items() if key in wanted})


def _as_list(models: Any) -> list[Any]:
    """The models one by one, or none if they are given as text or as one of a user's own."""
    if isinstance(models, Mapping):
        return list(models.items())
    if isinstance(models, Parameters) or (is_named(models) and isinstance(models[1], Parameters)):
        return [models]
    is_single = isinstance(models, str) or is_named(models) or hasattr(models, "fit")
    return [] if is_single or not hasattr(models, "__iter__") else list(models)


def _require_same_options(estimator: Parameters, options: Mapping[str, Any]) -> None:
    """A study reads one panel in one way, so an estimator's own way must not pass unnoticed."""
    for name, value in estimator._options().items():
        study = options.get(name, estimator._option_defaults[name])
        if name in (*SERIES, "factor_file"):  # The study's options have only their names by now.
            value = source_name(value)
        require(
            repr(value) == repr(study),
            f"{type(estimator).__name__} is given {name}, which a study sets for all its models.\n"
            f"Give {name} to the study, and leave it out of the estimator.",
        )


def _called_twice(name: str) -> str:
    return f'Two models are called {name}.\nGive one another name, as ("name", model).'
