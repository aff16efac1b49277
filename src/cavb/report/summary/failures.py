"""The fits and diagnostics that failed. Each gets a sentence, and below it any traceback."""

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import failed_diagnostics, failed_entries
from cavb.report.words import entry_name, entry_names
from cavb.storage.tables import Key


def failures(study: Analysis) -> list[str]:
    lines = _of_fits(study)
    groups: dict[str, list[Key]] = {}
    for key, failure in failed_diagnostics(study).items():
        groups.setdefault(failure, []).append(key)
    effect = (
        "The scores are kept, but not what was learned, each seed's scores or a tangency portfolio"
    )
    for failure, keys in groups.items():
        lines.append(_message(f"the diagnostics of {entry_names(keys)}", failure, effect))
    for each in study.manifest["failed_rules"]:
        what = f"the trading rules of {entry_name((each['model'], each['k']))}"
        lines.append(_message(what, each["failure"], "Its other scores are kept"))
    return lines


def _of_fits(study: Analysis) -> list[str]:
    """Entries that failed in the same way share a sentence."""
    unscored, lines = failed_entries(study), []
    groups: dict[tuple[bool, bool, int, str, str], list[Key]] = {}
    for (model, k), failed in study.failed.group_by("model", "k", maintain_order=True):
        kind = model in study.manifest["blends"], (model, k) in unscored
        way = (*kind, len(failed), failed["window"][0], failed["failure"][0])
        groups.setdefault(way, []).append((model, k))
    for (is_blend, is_unscored, count, window, failure), keys in groups.items():
        names = "each of " * (len(keys) > 1) + entry_names(keys)
        what = f"{count} of the fits of {names} (first: the window tested from {window})"
        if is_blend:
            what = f"the blend {entry_names(keys)}"
        it, its = ("They have", "Their") if len(keys) > 1 else ("It has", "Its")
        effect = f"{it} no scores" if is_unscored else f"{its} other seeds were used"
        lines.append(_message(what, failure, effect))
    return lines


def _message(what: str, failure: str, effect: str) -> str:
    cause, *traceback = failure.split("\n")
    return "\n".join([f"FAILED: {what}, because {cause.rstrip(':.')}. {effect}.", *traceback])
