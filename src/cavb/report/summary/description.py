"""What a reader must know about a study, in plain sentences."""

from typing import Any

from cavb.settings.data import TIMING_IN_WORDS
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
        *manifest["own_forecasts"].values(),
    ]
    dropped = [
        f"{each['characteristic']} ({each['reason']}"
        + (f", in {each['windows']} of {windows} windows)" if each["windows"] < windows else ")")
        for each in data["dropped"]
    ]
    if dropped:
        lines.append(f"Characteristics left out: {listed(dropped)}.")
    return lines


def model_notes(manifest: dict[str, Any]) -> list[str]:
    """Where a model is not the published one, and where the race is not like for like."""
    caveats: dict[str, list[str]] = {}
    for name, notes in manifest["models"].items():
        caveats.setdefault(notes["caveat"], []).append(name)
    lines = [f"{listed(names)} {caveat}." for caveat, names in caveats.items() if caveat]
    return [*lines, *unlike_treatment(manifest)]


def unlike_treatment(manifest: dict[str, Any]) -> list[str]:
    """What some of the fitted models were given and others were not."""
    settings, models = manifest["settings"], manifest["models"]
    lines = unlike_training(manifest)
    for setting in ("seeds", "premium"):
        groups: dict[Any, list[str]] = {}
        for name, own in settings["model"].items():
            if setting != "seeds" or models[name]["is_random"]:
                groups.setdefault(own[setting], []).append(name)
        if len(groups) > 1:
            parts = "; ".join(f"{value} for {listed(names)}" for value, names in groups.items())
            lines.append(f"The models differ in {setting}: {parts}.")
    tuned = list(settings["tune"])
    if tuned and (untuned := [name for name in models if name not in tuned]):
        lines.append(f"Tuned on validation months: {listed(tuned)}. Not tuned: {listed(untuned)}.")
    return lines


def unlike_training(manifest: dict[str, Any]) -> list[str]:
    """A sentence, if only some of the models trained on the validation months."""
    settings = manifest["settings"]
    names = [name for name, own in settings["model"].items() if own["refit"]]
    if not settings["val_months"] or len(names) in (0, len(settings["model"])):
        return []
    return [
        f"Only {listed(names, most=10)} also trained on the {settings['val_months']} validation "
        "months (the setting refit), and so had more and newer data than the other models."
    ]
