"""What a study was given: its data, its schedule and its models."""

import json
import re
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.execution.devices import trained_on
from cavb.report.entries import entries
from cavb.report.words import model_name
from cavb.settings.data import TIMING_IN_WORDS
from cavb.storage.tables import TRUTH
from cavb.words import counted, listed

PLACEBO = (
    "PLACEBO: each month's returns were shuffled among its stocks. The market's move is still "
    "there to explain, but any skill at telling stocks apart is luck or a fault."
)
NO_RATE = (
    "The long-only and tangency portfolios get no alpha: the factors are in excess of the "
    "risk-free rate, and the panel does not say whether its returns are. Run the study again with "
    "--risk-free and that factor file, or with --excess-returns if the rate is off already."
)
# Notes on the data that ask nothing of the user. The warnings give those that come to matter.
_ROUTINE = re.compile(r"Filled [\d,]+ gaps? |No return followed |Kept [\d,]+ gains? above ")


def to_check(manifest: dict[str, Any]) -> list[str]:
    """What the user must check before the wait: the description, less its routine notes."""
    return [line for line in describe(manifest) if not _ROUTINE.match(line)]


def describe(manifest: dict[str, Any]) -> list[str]:
    """The data and the schedule, which are known before anything is fitted."""
    data, settings, windows = manifest["data"], manifest["settings"], len(manifest["windows"])
    source = "SIMULATED data, not real stocks" if data["simulated"] else data["source"]
    training = f"{settings['train_months']} training"
    if settings["expanding"]:
        training = f"an expanding training window, of {settings['train_months']} months at first,"
    lines = [
        *[PLACEBO] * settings["placebo"],
        f"Panel: {source}; {counted(data['stocks'], 'stock')}, "
        f"{counted(len(data['characteristics']), 'characteristic')}.",
        f"Timing: {settings['timing']}; {TIMING_IN_WORDS[settings['timing']]}.",
        f"Test months: {manifest['test_months']}, in {counted(windows, 'window')} with "
        f"{training} and {settings['val_months']} validation months.",
        *data["notes"],
        *notes_on_entries(manifest),
    ]
    windows = len(manifest.get("whole_windows", manifest["windows"]))
    dropped = [
        f"{each['characteristic']} ({each['reason']}"
        + (f", in {each['windows']} of {windows} windows)" if each["windows"] < windows else ")")
        for each in data["dropped"]
    ]
    if dropped:
        lines.append(f"Characteristics left out: {listed(dropped)}.")
    return lines


def device_lines(manifest: dict[str, Any]) -> list[str]:
    """Where the networks were trained, if there are any and the study says."""
    return [trained_on(manifest["devices"])] if manifest.get("devices") else []


def notes_on_entries(manifest: dict[str, Any]) -> list[str]:
    """What is known of a user's tables of forecasts and blends before anything is fitted."""
    blends = [notes["note"] for notes in manifest["blends"].values() if notes["note"]]
    alike: dict[str, list[str]] = {}
    for name, note in manifest["own_forecasts"].items():  # Each note begins with the name.
        alike.setdefault(note.removeprefix(name), []).append(name)
    own = [f"{'Each of ' * (len(names) > 1)}{listed(names)}{rest}" for rest, names in alike.items()]
    return [*own, *blends]


def model_descriptions(study: Analysis) -> dict[str, str]:
    """What each model is, in its own words. The models of a study in format 1 have none."""
    manifest = study.manifest
    described = manifest["models"] | manifest["blends"]
    known = {name: notes["description"] for name, notes in described.items()}
    known |= dict.fromkeys(manifest["own_forecasts"], "Your own table of forecasts")
    known[TRUTH] = "The model that made the simulated returns. It is a yardstick, and cannot win"
    return {
        model_name(name): f"{known[name]}.{_as_variant(manifest, name)}"
        for name, _ in entries(study)
        if known[name]
    }


def _as_variant(manifest: dict[str, Any], name: str) -> str:
    """How a model's settings differ from those of the simplest-named one of its description."""
    models, settings = manifest["models"], manifest["settings"]["model"]
    if name not in models or models[name]["is_users"]:
        return ""
    alike = (each for each in models if models[each]["description"] == models[name]["description"])
    plain = min(alike, key=len)
    changes = [
        f"{setting} = {json.dumps(value)}"
        for setting, value in settings[name].items()
        if setting != "base" and value != settings[plain].get(setting)
    ]
    return f" Unlike {plain}, it has {listed(changes)}." if changes else ""


def caveats(manifest: dict[str, Any]) -> list[str]:
    """Where a model is not the published one."""
    models = manifest["models"].items()
    return [f"{name} {notes['caveat']}." for name, notes in models if notes["caveat"]]
