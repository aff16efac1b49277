"""Where the comparison is not like for like: what some models were given and others were not."""

from collections.abc import Sequence
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.report.cost_words import costs_charged
from cavb.report.entries import (
    entries,
    failed_entries,
    has_banded_default,
    is_random,
    premium_use,
    tuned_settings,
    windows_with_tuned_rules,
)
from cavb.report.words import entry_names
from cavb.storage.tables import Key
from cavb.words import listed


def unlike_treatment(study: Analysis) -> list[str]:
    """A sentence for each of the `differences`."""
    return [line for lines in differences(study).values() for line in lines]


def differences(study: Analysis) -> dict[str, list[str]]:
    """Among the fitted models that have scores. A setting counts only where it has an effect."""
    failed = failed_entries(study)
    scored = {name for name, k in entries(study) if (name, k) not in failed}
    models = [name for name in study.manifest["models"] if name in scored]
    found = {
        "training months": _training(study, models),
        "seeds": _setting(study, "seeds", [name for name in models if is_random(study, name)]),
        "premium": _setting(
            study, "premium", [name for name in models if premium_use(study, name) == "whole"]
        ),
        "history features": _history(study, models),
        "tuning": _tuning(study, models),
    }
    return {aspect: lines for aspect, lines in found.items() if lines}


def rule_tuning(study: Analysis, ruled: Sequence[Key]) -> str:
    """Whose trading rules were tuned, of the entries that have them, and in how many windows."""
    windows = len(study.manifest["windows"])
    untuned: dict[int, list[Key]] = {}
    for key in ruled:
        untuned.setdefault(windows - windows_with_tuned_rules(study, key), []).append(key)
    any_tuned = min(untuned) < windows
    untuned.pop(0, None)
    lines = [
        f"The rules of {entry_names(keys)} were not tuned"
        + (f" in {count} of the {windows} windows" if count < windows else "")
        + ", as too few validation months had forecasts."
        for count, keys in untuned.items()
    ]
    banded = has_banded_default(study)
    if lines:
        default = "" if banded else ", and the default one is the deciles"
        lines.append(f"Untuned rules keep their usual settings{default}.")
    if any_tuned:
        subject = "Otherwise the rules" if lines else "The rules"
        default = (
            "but for the banded one, which is never tuned"
            if banded
            else "and the chosen one is whichever of the other three did best on each window's "
            "validation months"
        )
        lines.append(
            f"{subject} were tuned for costs of {costs_charged(study, as_run=True)}, {default}."
        )
    return " ".join(lines)


def _training(study: Analysis, models: list[str]) -> list[str]:
    settings = study.manifest["settings"]
    refitted = [name for name in models if settings["model"][name]["refit"]]
    if not settings["val_months"] or len(refitted) in (0, len(models)):
        return []
    return [
        f"Only {_all(refitted)} also trained on the {settings['val_months']} validation months, "
        "and so had more and newer data than the other models, which alone can decide a small "
        "lead. --refit or --no-refit sets all models alike."
    ]


def _history(study: Analysis, models: list[str]) -> list[str]:
    given = [name for name in models if study.manifest["settings"]["model"][name].get("history")]
    if len(given) in (0, len(models)):
        return []
    return [
        f"Only {_all(given)} had the history features. --history or --no-history sets all models "
        "alike."
    ]


def _setting(study: Analysis, setting: str, models: list[str]) -> list[str]:
    groups: dict[Any, list[str]] = {}
    for name in models:
        groups.setdefault(study.manifest["settings"]["model"][name][setting], []).append(name)
    parts = "; ".join(f"{value} for {_all(names)}" for value, names in groups.items())
    return [f"The models differ in {setting}: {parts}."] if len(groups) > 1 else []


def _tuning(study: Analysis, models: list[str]) -> list[str]:
    tuned = [name for name in models if tuned_settings(study, name)]
    untuned = [name for name in models if name not in tuned]
    if not (tuned and untuned):
        return []
    return [
        f"The validation months chose among a model's own settings for {_all(tuned)}, but not for "
        f"{_all(untuned)}."
    ]


def _all(names: list[str]) -> str:
    return listed(names, most=len(names))
