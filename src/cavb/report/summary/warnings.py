"""Anything about the data, the fits or the scores that the tables alone would hide."""

from statistics import fmean

import polars as pl

from cavb.data.quality.audit.leaks import SUSPICIOUS
from cavb.data.quality.audit.returns import LARGE_GAIN
from cavb.evaluation.analysis import Analysis
from cavb.evaluation.honesty import SUSPICIOUS_R2
from cavb.evaluation.observed import rate_in_doubt
from cavb.evaluation.plausibility import SUSPICIOUS_CORRELATION
from cavb.report.summary.deciles import idle_months
from cavb.report.summary.description import NO_RATE, PLACEBO, notes_on_entries
from cavb.report.summary.exclusions import held_nothing
from cavb.report.summary.failures import failures
from cavb.words import counted, listed

MISCALIBRATED = 0.1
# Several percent of listed stocks go each year.
SURVIVORS = 0.05
# The settings by which a model may limit its training.
_LIMITS = ("max_steps", "max_iterations")
OLD_STUDY = (
    "OLD STUDY: cavb 0.1.0 made it, and its numbers may keep that version's faults, such as leaks "
    "that passed and premia from months that cannot identify the factors (see CHANGELOG.md). Run "
    "it again before you rely on it."
)


def warnings(results: Analysis) -> list[str]:
    manifest = results.manifest
    placebo, own = [PLACEBO] * manifest["settings"]["placebo"], notes_on_entries(manifest)
    old = [OLD_STUDY] * ("checksums" not in manifest)  # Every later version writes them.
    of_models = [*failures(results), *_of_fits(results)]
    return [
        *old,
        *placebo,
        *_subperiod(results),
        *of_models,
        *own,
        *idle_months(results),
        *filter(None, [held_nothing(results)]),
        *_of_data(results),
    ]


def _subperiod(results: Analysis) -> list[str]:
    note = (
        f"SUBPERIOD: every result is of {results.period}. The folder's tables are of "
        f"{results.whole.period}, and the checks on the data are of the whole panel."
    )
    return [note] * results.is_subperiod


def _of_fits(results: Analysis) -> list[str]:
    fits, metrics, manifest, lines = results.fits, results.metrics, results.manifest, []
    if len(cut_short := fits.filter(ending="hit its limit")):
        own = [manifest["settings"]["model"][name] for name in cut_short["model"].unique()]
        limits = [limit for limit in _LIMITS if any(limit in settings for settings in own)]
        lines.append(
            f"Some fits of {_names(cut_short)} hit their limit while still improving. "
            f"Raise {' or '.join(limits) or 'it'} in the --config file."
        )
    if names := _names(fits.filter(pl.col("active_factors") < pl.col("k"))):
        lines.append(f"Some fits of {names} left factors unused; fits.csv counts the active ones.")
    astray = (pl.col("coverage") - pl.col("level")).abs() > MISCALIBRATED
    if names := _names(results.calibration.filter(astray)):
        lines.append(f"Some quantiles of {names} miss their level by over {MISCALIBRATED:.0%}.")
    too_good = (pl.col("predictive_r2_demeaned") > SUSPICIOUS_R2) | (
        pl.col("rank_correlation").abs() > SUSPICIOUS_CORRELATION
    )
    high = metrics.filter(
        too_good, ~pl.col("model").is_in([model for model, _ in results.set_aside])
    )
    if not manifest["data"]["simulated"] and (names := _names(high)):
        lines.append(
            f"The demeaned predictive R² of {names} is above {SUSPICIOUS_R2:.0%}, or the rank "
            f"correlation above {SUSPICIOUS_CORRELATION}. That is rare on real stocks, but here it "
            "varies over the months as luck or a strong factor would make it, so it is not set "
            "aside. Still, check when each value was known."
        )
    return lines


def _of_data(results: Analysis) -> list[str]:
    data, trusted = results.manifest["data"], results.manifest["settings"]["trust"]
    checks = data["checks"]
    missing, rows = results.metrics.select("missing_returns", "stock_months").row(0)
    strong = [
        p["name"] for p in checks["strongest_predictors"] if abs(p["correlation"]) > SUSPICIOUS
    ]
    vouched = [f"{name} {why}" for name, why in checks.get("trusted_leaks", {}).items()]
    gains = checks.get("large_gains", {}).get("count", 0)
    gaps = 1 - fmean(each["coverage"] for each in checks["characteristics"])
    gone = data["stocks"] - data["stocks_at_end"]
    long_and_wide = len(checks["years"]) > 5 and data["stocks"] >= 100
    remarks = {
        f"{listed(strong)} predicted returns suspiciously well, which may be a leak.": strong,
        f"{listed(trusted)} went unchecked for leaks, as asked.": trusted,
        f"But for --trust, the panel would have been refused: {'; '.join(vouched)}. If that is "
        "a leak, no result here is honest.": vouched,
        NO_RATE: rate_in_doubt(results.manifest, results.observed_factors),
        f"Only {gone:,} of the {data['stocks']:,} stocks are gone by the last month. A panel of "
        "survivors flatters every portfolio.": long_and_wide and gone < SURVIVORS * data["stocks"],
        f"The panel has {counted(gains, 'gain')} above {LARGE_GAIN:.0%} in a month. One bad price "
        "can swing an R².": gains,
        f"{gaps:.0%} of the characteristics' values are gaps, filled with the median.": gaps > 0.25,
        f"{missing:,} of {rows:,} test stock-months have no return. They are left out of R², and "
        "earn zero if held.": missing,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _names(rows: pl.DataFrame) -> str:
    return listed(rows["model"].unique(maintain_order=True).to_list(), most=10)
