"""Does a column give away the return that it is to predict, or contradict the declared timing?

Strength alone does not tell a leak from an honest predictor, so each rule also asks for a mark
that only a leak leaves. docs/data.md lists the rules and what they cannot see.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cavb.data.audit.correlations import (
    CHANGE,
    COMING_CHANGE,
    LATER,
    LEVEL,
    OWN,
    PREVIOUS,
    SIZE,
    TARGET,
    Evidence,
    gather_evidence,
)
from cavb.data.ledger import Ledger
from cavb.data.plain import PlainPanel
from cavb.data.settings import DataSettings
from cavb.data.words import listed
from cavb.errors import DataError, require

COPY, NOISY_COPY, MOVES_WITH, FORWARD = 0.98, 0.45, 0.5, 0.1
# Past this a column is kept, with a warning. Real characteristics stay under 0.1.
SUSPICIOUS = 0.15


def audit_leaks(
    plain: PlainPanel, pairs: pl.DataFrame, settings: DataSettings, ledger: Ledger
) -> list[dict[str, Any]]:
    """Refuse a leak or a wrong timing. Returns the strongest predictors."""
    names = [*plain.characteristics.columns, settings.cap_column]
    lowered = [name.casefold() for name in names]
    for name in settings.trust:
        require(
            name.casefold() in lowered,
            f"{name!r} is not a characteristic of {plain.name}.\nCorrect --trust.",
        )
    doubted = ~np.isin(lowered, [name.casefold() for name in settings.trust])
    if settings.trust:
        ledger.remarks.append(f"Not checked for leaks, as asked: {listed(settings.trust)}.")

    evidence = gather_evidence(plain, pairs, settings.lag)
    leaks = {names[i]: why for i, why in _leaks(evidence).items() if doubted[i]}
    if leaks:
        raise _leak_error(plain.name, leaks, settings)
    stale = [names[i] for i in np.flatnonzero(_stale(evidence) & doubted)]
    if settings.lag and stale:
        raise DataError(
            f"{plain.name} seems to be lagged already: {listed(stale)} follows the return of the "
            "month before its row, and no column follows the row's own. A second lag would make "
            "every characteristic a month stale.\nPass --timing aligned. If the rows do hold what "
            f"was known at their own month's end, pass --trust {','.join(stale)}."
        )

    level = evidence[LEVEL, TARGET]
    strong = level.steadily_above(SUSPICIOUS, wobble=1) & doubted
    order = np.argsort(-abs(level.mean[:-1]), kind="stable")
    if suspects := [f"{names[i]} ({level.mean[i]:+.2f})" for i in order if strong[i]]:
        ledger.remarks.append(
            f"Kept, but more correlated with the coming return than real characteristics are: "
            f"{listed(suspects)}."
        )
    return [{"name": names[i], "correlation": round(float(level.mean[i]), 3)} for i in order[:5]]


def _leaks(evidence: Evidence) -> dict[int, str]:
    """What is wrong with each column that leaks, the plainest cases first."""
    level, change = evidence[LEVEL, TARGET], evidence[CHANGE, TARGET]
    coming, size = evidence[COMING_CHANGE, TARGET], evidence[LEVEL, SIZE]
    sign = np.sign(level.mean)
    # An honest predictor that persists is still related to the return once it has been earned.
    kept = evidence[LATER, TARGET].mean * sign / np.maximum(abs(level.mean), 1e-9)
    forgotten = kept < 0.5
    # A loading can match returns perfectly too, but it turns against them when its factor falls.
    agreement = level.monthly * sign * (level.weights >= 20)
    sometimes = ((agreement > 0.995).sum(axis=0) >= 4) & (agreement.min(axis=0) > -0.7)
    # A sum of coming returns loses the first of them as the month passes, and forgets it.
    rolls = coming.steadily_above(NOISY_COPY) & (coming.mean * sign > 0) & (abs(kept) < 0.5)
    # However noisy, a copy still averages to the market's return, which nothing honest predicts.
    market = evidence.market.mean * sign
    tracks = (market > np.maximum(0.7, abs(level.mean) + 0.4)) & (evidence.market.weights[0] > 22)
    noisy = level.steadily_above(NOISY_COPY) | (level.steadily_above(FORWARD, 0.5) & tracks)
    rules = [
        (level.above(0.999) | (level.above(COPY) & forgotten), level, "is a copy of"),
        (level.steadily_above(FORWARD, wobble=0.75) & rolls & (abs(level.mean) < abs(coming.mean)),
         level, "looks like a forward return over several months that starts with"),
        (noisy & forgotten, level, "is a noisy copy of"),
        (sometimes & forgotten, level, "is, in some months, a copy of"),
        (size.steadily_above(0.9), size, "gives the size of"),
        (change.steadily_above(MOVES_WITH), change, "changes in step with"),
    ]  # fmt: skip
    leaks: dict[int, str] = {}
    for flagged, measure, verb in rules:
        for column in np.flatnonzero(flagged).tolist():
            strength = f"rank correlation {measure.mean[column]:+.2f}"
            leaks.setdefault(column, f"{verb} the return that it is to predict ({strength})")
    return leaks


def _stale(evidence: Evidence) -> np.ndarray:
    """Columns that know last month's return, in a panel where none knows the row's own."""
    current = evidence[LEVEL, OWN].above(0.3) | evidence[CHANGE, OWN].above(0.3)
    stale = evidence[LEVEL, PREVIOUS].steadily_above(0.9)
    return (stale | evidence[CHANGE, PREVIOUS].steadily_above(0.85)) & ~current.any()


def _leak_error(name: str, leaks: Mapping[str, str], settings: DataSettings) -> DataError:
    (worst, why), *others = leaks.items()
    also = f" These give it away too: {listed([other for other, _ in others])}." if others else ""
    columns = ",".join(column for column in leaks if column != settings.cap_column)
    options = [f"--exclude {columns}"] if columns else []
    options += ['--cap-column ""'] if settings.cap_column in leaks else []
    remedy = f"{' '.join(options)}. If a column was truly known beforehand, name it in --trust."
    if settings.lag:
        return DataError(f"In {name}, {worst} {why}.{also}\nDrop what leaks with {remedy}")
    return DataError(
        f"With --timing aligned, {worst} in {name} {why}.{also}\n"
        "If a row holds what was known at its own month's end, use --timing lag. "
        f"Otherwise drop what leaks with {remedy}"
    )
