"""What a reader must know about a study, in plain sentences."""

from typing import Any

import polars as pl

from cavb.data.settings import TIMING_IN_WORDS
from cavb.data.words import counted, listed
from cavb.study.results import Results

# Published models reach about 0.6% on real stocks.
SUSPICIOUS_R2 = 0.02


def describe(manifest: dict[str, Any]) -> list[str]:
    """The data and the schedule, which are known before anything is fitted."""
    data, settings, windows = manifest["data"], manifest["settings"], len(manifest["windows"])
    source = "SIMULATED data, not real stocks" if data["simulated"] else data["source"]
    lines = [
        f"Panel: {source}; {counted(data['stocks'], 'stock')}, "
        f"{counted(len(data['characteristics']), 'characteristic')}.",
        f"Timing: {settings['timing']}; {TIMING_IN_WORDS[settings['timing']]}.",
        f"Test months: {manifest['test_months']}, in {counted(windows, 'window')} with "
        f"{settings['train_months']} training and {settings['val_months']} validation months.",
        *data["notes"],
    ]
    dropped = [
        f"{each['characteristic']} ({each['reason']}"
        + (f", in {each['windows']} of {windows} windows)" if each["windows"] < windows else ")")
        for each in data["dropped"]
    ]
    if dropped:
        lines.append(f"Characteristics left out: {listed(dropped)}.")
    return lines


def doubts(results: Results) -> list[str]:
    """Anything about the fits or the scores that the tables alone would hide."""
    fits, metrics, lines = results.fits, results.metrics, []
    for (model, k), failed in results.failed.group_by("model", "k", maintain_order=True):
        scored = metrics.filter(model=model, k=k)["total_r2"].is_not_null().all()
        effect = "Its other seeds were used" if scored else "It has no scores"
        lines.append(
            f"FAILED: {len(failed)} of the fits of {model} at K={k} (first: the window tested from "
            f"{failed['window'][0]}), because {failed['failure'][0]}. {effect}."
        )
    if names := _names(fits.filter(ending="hit its limit")):
        lines.append(
            f"Some fits of {names} hit their limit while still improving. "
            "Raise max_steps (for IPCA, max_iterations) in the --config file."
        )
    if names := _names(fits.filter(pl.col("active_factors") < pl.col("k"))):
        lines.append(f"Some fits of {names} left factors unused; fits.csv counts the active ones.")
    suspicious = _names(metrics.filter(pl.col("predictive_r2_demeaned") > SUSPICIOUS_R2))
    if suspicious and not results.manifest["data"]["simulated"]:
        lines.append(
            f"The demeaned predictive R² of {suspicious} is above {SUSPICIOUS_R2:.0%}. On real "
            "stocks that means a leak until shown otherwise: check when each value was known."
        )
    if missing := metrics["missing_returns"][0]:
        lines.append(
            f"{missing:,} of {metrics['stock_months'][0]:,} test stock-months have no return. "
            "They are left out of R², and earn zero if held."
        )
    return lines


def _names(rows: pl.DataFrame) -> str:
    return listed(rows["model"].unique(maintain_order=True).to_list(), most=10)
