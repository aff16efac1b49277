"""Which score in a column of the headline tables is bold, and the note that says why."""

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import entries, factor_counts
from cavb.report.summary.leaders import is_surely_ahead, is_surely_positive, row_of, tries
from cavb.report.tables.benchmarks import beats_benchmark
from cavb.report.words import TOO_SHORT
from cavb.storage.tables import NO_K, TRUTH, in_view


def clear_winner(study: Analysis, score: str, k: int) -> str | None:
    """The model that the tests put above zero, and above every other at this K, if there is one."""
    ranked = [key for key, _ in study.standings(score) if key[1] in (k, NO_K)]
    if len(ranked) < 2:
        return None
    best, *others = ranked
    if score == "sharpe_long_only":
        own = row_of(
            in_view(study.benchmarks, study.manifest["settings"]), best, portfolio="long_only"
        )
        if not (own and beats_benchmark(own, tries(study, score))):
            return None
    is_real = is_surely_positive(study, score, best, tries(study, score))
    return best[0] if is_real and is_surely_ahead(study, score, best, others) else None


def marks_note(study: Analysis) -> str:
    if len({model for model, _ in entries(study)} - {TRUTH}) < 2:
        return ""
    if study.intervals.is_empty():
        return f"Nothing is bold, since {TOO_SHORT}."
    return (
        "A score is bold only if it is significantly above zero and above every other ranked "
        f"model's{' at that K' * bool(factor_counts(study))}, allowing for how many were tried."
    )
