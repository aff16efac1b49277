"""What the report calls things, and how it writes numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from cavb.evaluation.significance import FEWEST_MONTHS
from cavb.storage.tables import NO_K, TRUTH, Key

# A table or a figure.
Shown = TypeVar("Shown", bound=Any)

PORTFOLIO_NAMES = {
    "long_only": "Long-only",
    "long_short": "Long-short",
    "buffered": "Buffered",
    "mean_variance": "Mean-variance",
    "chosen": "Chosen on validation",
    "delayed": "Long-short, a month late",
    "tangency": "Factor tangency",
}
BENCHMARK_NAMES = {
    "cap": "the cap-weighted market",
    "equal": "the equal-weighted market",
    "column": "your index",
}
R2_NAMES = {
    "total_r2": "Total R²",
    "total_r2_cross_fitted": "Total R², cross-fitted",
    "total_r2_managed": "Total R², managed portfolios",
    "predictive_r2": "Predictive R²",
    "predictive_r2_demeaned": "Predictive R², demeaned",
    "predictive_r2_managed": "Predictive R², managed portfolios",
    "predictive_r2_market_mean": "Predictive R² of the past market mean",
}
# A score that does not apply, one that the data cannot give, and one whose model failed.
BLANK, UNKNOWN, FAILED = "", "n/a", "failed"
# In place of the scores of a portfolio that never held a stock.
IN_CASH = "in cash"
TOO_SHORT = f"intervals and tests need {FEWEST_MONTHS} test months or more"
CANNOT_TELL = "cannot tell"


def model_name(model: str) -> str:
    return "true model" if model == TRUTH else model


def has_no_k(key: Key) -> bool:
    """Whether it is the same whatever K the study asks for, as a simulation's true model is."""
    return key[0] == TRUTH or key[1] == NO_K


def at_k_words(k: int) -> str:
    return "" if k == NO_K else f" at K={k}"


def entry_name(key: Key) -> str:
    return model_name(key[0]) if has_no_k(key) else f"{key[0]} at K={key[1]}"


def entry_names(keys: Iterable[Key]) -> str:
    """Such as "first at K=1, 3; second"."""
    factors: dict[str, list[str]] = {}
    for key in keys:
        factors.setdefault(model_name(key[0]), []).extend([] if has_no_k(key) else [str(key[1])])
    return "; ".join(f"{name} at K={', '.join(ks)}" if ks else name for name, ks in factors.items())


def number(value: float | None, digits: int = 2, scale: float = 1) -> str:
    return UNKNOWN if value is None else f"{value * scale:z,.{digits}f}"


def percent(value: float | None, digits: int = 2) -> str:
    return number(value, digits, 100)


def score_text(score: str, value: float | None, beside: Mapping[str, Any] | None = None) -> str:
    """An R² or a mean return in percent, and a rank correlation to three places.

    `beside` has the `low` and `high` of an interval that is shown with it. All three then get
    enough digits to show which side of zero each limit is on.
    """
    scale = 100 if score in R2_NAMES or score.startswith("mean_") else 1
    usual = 3 if score == "rank_correlation" else 2
    limits = [beside.get(end) or 0 for end in ("low", "high")] if beside else []
    needed = (next((d for d in range(usual, 7) if round(x * scale, d)), usual) for x in limits)
    return number(value, max(needed, default=usual), scale)


def score_and_unit(score: str, value: float, beside: Mapping[str, Any] | None = None) -> str:
    return score_text(score, value, beside) + "%" * (score in R2_NAMES)


def interval(score: str, row: Mapping[str, Any]) -> str:
    if row["low"] is None:
        return UNKNOWN if row["p_value"] is None else CANNOT_TELL
    return " to ".join(score_text(score, row[end], row) for end in ("low", "high"))


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def p_clause(value: float) -> str:
    return "(p < 0.001)" if value < 0.001 else f"(p = {p_value(value)})"


def weighting(settings: Mapping[str, Any]) -> str:
    return f"{settings['weighting']}-weighted" + (
        "" if settings["microcaps"] else ", without microcaps"
    )


def with_notes(shown: Shown, *notes: str) -> Shown:
    return replace(shown, note=" ".join(filter(None, [shown.note, *notes])))
