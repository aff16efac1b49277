"""What a table or figure must say for itself once it has left the page: its months and method."""

from dataclasses import replace

from cavb.evaluation.analysis import Analysis
from cavb.report.contents import SECTIONS
from cavb.report.summary.fairness import unlike_treatment
from cavb.report.words import Shown
from cavb.words import sentences

_INTERVALS = "Intervals are at 95%, from Newey-West variances, widened for swings in volatility."
_DOTS = (
    f"{_INTERVALS} A filled dot is in the model confidence set: allowing for how many models were "
    "tried, it cannot be told from the best."
)
# What the page says around them, by the names of their files.
_METHODS = {
    **dict.fromkeys(("total_r2", "predictive_r2", "demeaned_r2", "long_short_sharpe"), _DOTS),
    **dict.fromkeys(("rivals", "r2_intervals", "sharpe_intervals"), _INTERVALS),
    "importance_table": "How far predictions move when a characteristic is set to its median, as "
    "a share of the mean squared change for all.",
    "rows": "Each row of the panel is counted once.",
    "largest_gains": "The monthly returns above 300%.",
    "characteristics": "The share of the panel's rows that have a value, and its first month.",
    "windows": "Models are fitted on the training months, and tuned on the validation months.",
}


def for_paper(study: Analysis, name: str, shown: Shown) -> Shown:
    """The table or figure that is exported under this `name`, with a note that stands alone."""
    notes = [_METHODS.get(name, ""), shown.note]
    if name == "r2":
        notes += unlike_treatment(study)
    if any(exhibit.slug == name for exhibit in SECTIONS["data"]):
        years = study.manifest["data"]["checks"]["years"]
        shown = replace(shown, period=f"{years[0]['year']} to {years[-1]['year']}")
    elif name != "windows":
        notes.append(_schedule(study))
    notes.append("The data are simulated." * study.manifest["data"]["simulated"])
    notes.append("A placebo: the returns were shuffled." * study.manifest["settings"]["placebo"])
    # A paper's reader has no use for what an option would do.
    kept = (each for note in notes for each in sentences(note) if not each.startswith("--"))
    return replace(shown, note=" ".join(kept))


def _schedule(study: Analysis) -> str:
    settings = study.manifest["settings"]
    window = "an expanding window, at first of" if settings["expanding"] else "a rolling window of"
    validation = f" and {months} validation" if (months := settings["val_months"]) else ""
    return (
        f"The months are out of sample: models are fitted every {settings['test_months']} months, "
        f"on {window} {settings['train_months']} training{validation} months."
    )
