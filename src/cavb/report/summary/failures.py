"""The fits and diagnostics that failed. Each gets a sentence, and below it any traceback."""

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import failed_diagnostics, failed_entries
from cavb.report.words import entry_name, entry_names
from cavb.storage.tables import Key


def failures(study: Analysis) -> list[str]:
    unscored, lines = failed_entries(study), []
    for (model, k), failed in study.failed.group_by("model", "k", maintain_order=True):
        what = (
            f"{len(failed)} of the fits of {entry_name((model, k))} (first: the window tested "
            f"from {failed['window'][0]})"
        )
        if model in study.manifest["blends"]:
            what = f"the blend {entry_name((model, k))}"
        effect = "It has no scores" if (model, k) in unscored else "Its other seeds were used"
        lines.append(_message(what, failed["failure"][0], effect))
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


def _message(what: str, failure: str, effect: str) -> str:
    cause, *traceback = failure.split("\n")
    return "\n".join([f"FAILED: {what}, because {cause.rstrip(':.')}. {effect}.", *traceback])
