"""Does a column know the future, or contradict the declared timing?

Strength alone does not tell a leak from an honest predictor, so each rule also asks for a mark
that only a leak leaves. docs/audit.md lists the rules and what they cannot see.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data.io.ledger import Ledger
from cavb.data.quality.audit.copies import Finding, exact_copies, noisy_copies, partial_copies
from cavb.data.quality.audit.cutoffs import ROWS, Cutoff, cutoffs, refuse_chosen_comebacks
from cavb.data.quality.audit.evidence import Evidence, Returns, over_time
from cavb.data.quality.audit.hindsight import (
    later_prices,
    later_volatility,
    period_figures,
    summed_returns,
)
from cavb.data.quality.audit.lifetimes import Lifetimes
from cavb.data.quality.audit.sample import Sample
from cavb.data.quality.audit.timing import a_month_old, up_to_date
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.panel import Panel
from cavb.settings.data import DataSettings, side_option
from cavb.words import among, listed

# Past this a column is kept, with a warning. Real characteristics stay under 0.1.
SUSPICIOUS = 0.15
# The columns that are tried together hold about this many values.
_BLOCK = 2_000_000
# The plainest explanation of a leak comes first.
_RULES = (
    exact_copies,
    partial_copies,
    later_prices,
    noisy_copies,
    summed_returns,
    later_volatility,
    period_figures,
)


@dataclass(eq=False)
class Findings:
    """By column. `leaks` says how one knows the future, and `cutoffs` where one cut rows off.

    `stale` columns are a month behind their rows, and `current` ones are not. `strong` ones
    predict better than real characteristics do, by their `correlations` with the coming return.
    """

    returns: Returns
    cap_column: str
    leaks: dict[str, str] = field(default_factory=dict)
    cutoffs: dict[str, Cutoff] = field(default_factory=dict)
    stale: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    strong: list[str] = field(default_factory=list)
    correlations: dict[str, float] = field(default_factory=dict)

    def note(self, names: list[str], findings: Iterable[Finding]) -> None:
        for flagged, claim, strength in findings:
            for i in np.flatnonzero(flagged).tolist():
                measured = "" if strength is None else f" (rank correlation {strength[i]:+.2f})"
                self.leaks.setdefault(names[i], claim + measured)

    def add(self, names: list[str], evidence: Evidence) -> None:
        self.note(names, chain.from_iterable(rule(evidence) for rule in _RULES))
        self.cutoffs |= {names[i]: cutoff for i, cutoff in cutoffs(evidence)}
        level = evidence.with_target
        self.current += np.array(names)[up_to_date(evidence)].tolist()
        # Once a column is current the timing is settled, and only a stale cap still matters.
        for i, name in enumerate(names):
            if (not self.current or among(name, [self.cap_column])) and a_month_old(evidence, i):
                self.stale.append(name)
        self.strong += np.array(names)[level.steadily_above(SUSPICIOUS, wobble=1)].tolist()
        self.correlations |= dict(zip(names, level.mean.tolist(), strict=True))


def audit_leaks(plain: PlainPanel, settings: DataSettings, ledger: Ledger) -> dict[str, Any]:
    """Refuse a leak or a wrong timing. Returns what else was found, as JSON."""
    columns = plain.audited_columns(settings)
    found = _examine(plain, columns, settings)

    def doubted(names: Iterable[str]) -> list[str]:
        return [name for name in names if not among(name, settings.trust)]

    # Filters come first: they make a column look like a leak, and dropping it would mend nothing.
    # Other columns that follow the filtered one have such an edge too, and trust covers them.
    if found.cutoffs and doubted(found.cutoffs) == list(found.cutoffs):
        name, cutoff = max(found.cutoffs.items(), key=lambda pair: pair[1].rate)
        raise cutoff.error(plain.name, name)
    if not (found.cutoffs or among(ROWS, settings.trust)):
        refuse_chosen_comebacks(found.returns)
    if leaks := {name: found.leaks[name] for name in doubted(found.leaks)}:
        raise _leak_error(plain, leaks, settings)
    _refuse_leaking_screen(plain, settings)
    if settings.lag and (stale := doubted(found.stale)):
        # The other timing is advised only if no column would leak under it.
        if not (
            found.current or _examine(plain, columns, replace(settings, timing="aligned")).leaks
        ):
            raise _stale_error(plain.name, stale)
        if settings.cap_column in stale:
            ledger.remarks.append(
                f"{settings.cap_column} is from the start of its row's month, so value weights "
                "and the screen on microcaps use caps that are a month old."
            )

    correlations = {name: found.correlations[name] for name in plain.characteristics.columns}
    order = sorted(correlations, key=lambda name: -abs(correlations[name]))
    if strong := [f"{n} ({correlations[n]:+.2f})" for n in doubted(order) if n in found.strong]:
        ledger.remarks.append(
            "Kept, but more correlated with the coming return than real characteristics are: "
            f"{listed(strong)}."
        )
    strongest = [{"name": name, "correlation": round(correlations[name], 3)} for name in order[:5]]
    return {"strongest_predictors": strongest, "trusted_leaks": found.leaks}


def refuse_leaking_macro(panel: Panel, names: Sequence[str]) -> None:
    """Refuse a macro series whose level or change is the coming month's market return."""
    counts = panel.moments.count
    market = panel.moments.zr[:, -1] / np.where(counts, counts, np.nan)
    for series in (panel.macro.T, np.diff(panel.macro.T, prepend=np.nan)):
        found = over_time(series, market)
        for i in np.flatnonzero(found.above(0.6)).tolist():
            raise DataError(
                f"The macro series {names[i]!r} foretells the market's return in the month after "
                f"its date (rank correlation {found.mean[i]:+.2f}).\n"
                "Date each value by the month at whose end it was known."
            )


def _examine(
    plain: PlainPanel,
    columns: Mapping[str, pl.Series],
    settings: DataSettings,
    rows: pl.Series | None = None,
) -> Findings:
    rows = plain.keys["eligible"] & plain.described if rows is None else rows
    returns = Returns(Sample.draw(plain, rows, settings.lag))
    found, names = Findings(returns, settings.cap_column), list(columns)
    lifetimes = Lifetimes(returns.sample)
    step = max(_BLOCK // returns.sample.places.size, 1)
    with threadpool_limits(1):  # These products are too small to share out.
        for block in (names[start : start + step] for start in range(0, len(names), step)):
            values = np.array([returns.sample.values(columns[name].to_numpy()) for name in block])
            found.add(block, evidence := Evidence(returns, values))
            found.note(block, [lifetimes.add(evidence)])
        found.note(names, lifetimes.constants())
    return found


def _refuse_leaking_screen(plain: PlainPanel, settings: DataSettings) -> None:
    name, eligible = settings.eligible_column, plain.keys["eligible"]
    if among(name, settings.trust) or eligible.filter(plain.described).all():
        return
    screen = {name: eligible.cast(pl.Float32)}
    for why in _examine(plain, screen, settings, plain.described).leaks.values():
        raise DataError(
            f"In {plain.name}, {name} {why}.\nScreen stocks only on what was known before that "
            'return, or go without the screen with --eligible-column "".'
        )


def _stale_error(name: str, stale: list[str]) -> DataError:
    return DataError(
        f"{name} seems to be lagged already: {listed(stale)} follows the return of the month "
        "before its row, and no column follows the row's own. A second lag would make every "
        "characteristic a month stale.\nPass --timing aligned only if every column was known "
        f"before its row's month began. If any holds a month-end value, pass --trust "
        f"{','.join(stale)}, which keeps the safe lag."
    )


def _leak_error(plain: PlainPanel, leaks: Mapping[str, str], settings: DataSettings) -> DataError:
    (worst, why), *others = leaks.items()
    also = f" These give it away too: {listed([other for other, _ in others])}." if others else ""
    columns = ",".join(column for column in leaks if column in plain.characteristics.columns)
    options = [f"--exclude {columns}"] if columns else []
    options += ['--cap-column ""'] if among(settings.cap_column, leaks) else []
    sides = settings.side_columns.items()
    options += [f'{side_option(side)} ""' for side, name in sides if among(name, leaks)]
    drop = f"{' '.join(options)}. If a column was truly known beforehand, name it in --trust."
    if settings.lag:
        return DataError(
            f"In {plain.name}, {worst} {why}.{also}\nDate each value by when it became known, "
            f"here and in any column from the same source, or drop what leaks with {drop}"
        )
    # Where many columns are from the month's end, the rest are too, though less plainly.
    few = len(leaks) <= max(plain.characteristics.width / 10, 1)
    return DataError(
        f"With --timing aligned, {worst} in {plain.name} {why}.{also}\n"
        "If a row holds what was known at its own month's end, use --timing lag."
        + (f" If every other column is lagged, drop what leaks with {drop}" if few else "")
    )
