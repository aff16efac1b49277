"""Columns that were computed from later months: forward returns, later prices, centred means."""

from collections.abc import Iterator

import numpy as np

from cavb.data.quality.audit.copies import TARGET, Finding
from cavb.data.quality.audit.correlations import Correlations, Variables
from cavb.data.quality.audit.evidence import SPANS, Evidence, monthly_means, over_time

# Real characteristics' news stays under 0.05 with any one coming return, or 0.2 if they change
# in one calendar month alone, and under 0.15 with a sum of them.
ONE_RETURN, ONE_RETURN_SELDOM, SUMMED_RETURNS = 0.12, 0.3, 0.25
FEWEST_PERIODS = 3


def later_prices(evidence: Evidence) -> Iterator[Finding]:
    """Columns whose news foretells returns."""
    coming = evidence.news_with_coming
    sums, leads = coming[..., : len(SPANS)], coming[..., len(SPANS) :]
    often = (leads.weights[..., 0] > 0).mean(axis=0) > 0.5
    # Where winners go on winning, as in some simulations, past returns foretell coming ones.
    monthly, yearly = (evidence.returns.halves[span].persistence for span in (2, 12))
    allowed = np.where(often, ONE_RETURN, ONE_RETURN_SELDOM)[:, None] + max(monthly.mean, 0)
    found = leads.steadily_above(allowed, 0.6)
    sizes = abs(leads.mean) * leads.above(allowed)
    marked = sizes > sizes.max(axis=1, keepdims=True) / 2
    peak = (marked * np.arange(marked.shape[1])).max(axis=1)
    strongest = leads.mean[np.arange(len(peak)), peak]
    # A sum of coming returns takes in one more each month, and few others move it.
    rolls = often & found.any(axis=1) & (peak > 0) & (marked.sum(axis=1) <= 3)
    for lead in np.unique(peak[rolls]):
        claim = f"looks like a forward return: it moves with the return {lead + 1} months ahead"
        yield Finding(rolls & (peak == lead), claim, strongest)
    yield Finding(found[:, 0] & often, f"changes in step with {TARGET}", leads.mean[:, 0])
    # A flag's new level shows all of its change, so it has no news.
    change = Correlations.between(evidence.change, evidence.returns.target)[..., 0]
    flagged = change.steadily_above(
        0.3 + abs(evidence.with_target.mean) + max(monthly.mean, 0), 0.5
    )
    yield Finding(flagged, f"changes in step with {TARGET}", change.mean)

    allowed = SUMMED_RETURNS + np.hypot(yearly.mean, yearly.spread) / 2
    for index, span in enumerate(SPANS):
        claim = (
            f"changes in step with the returns of the next {span} months, as does a price or cap "
            "that was merged on the year or quarter"
        )
        for group in evidence.seasons(sums[..., index], span):
            flagged = group.steadily_above(allowed, 0.5, FEWEST_PERIODS)
            yield Finding(flagged, claim, group.mean)
    yield Finding(found.sum(axis=1) > 0, "changes in step with later returns", strongest)


def period_figures(evidence: Evidence) -> Iterator[Finding]:
    """Columns that hold one value for a year or quarter, which knows that period's returns."""
    slow = np.flatnonzero((evidence.share_changed > 0) & (evidence.share_changed < 0.4))
    if not len(slow):
        return
    held, sums = Evidence(evidence.returns, evidence.values[slow]), evidence.returns.coming
    # A mean of momentum mixes coming returns with past ones, which hide them in its plain news.
    correlations = [
        Correlations.between(each, sums[:, : len(SPANS)])
        for each in (held.surprise, held.surprise.beyond(held.level), held.change, held.level)
    ]
    persistence = evidence.returns.persistence
    for index, span in enumerate(SPANS):
        claim = (
            f"changes in step with the returns of the next {span} months, as does a figure of the "
            "year or quarter that was given to each of its months"
        )
        seasons = (held.seasons(each[..., index], span) for each in correlations)
        for surprise, news, change, level in zip(*seasons, strict=True):
            foretells = surprise.steadily_above(SUMMED_RETURNS, 0.5, FEWEST_PERIODS)
            foretells &= news.mean * np.sign(surprise.mean) > 0.15 + persistence
            # A flag has no surprise. Its change sets the stocks that enter against the leavers.
            allowed = 0.3 + abs(level.mean) + persistence
            flips = change.steadily_above(allowed, 0.5, FEWEST_PERIODS)
            for found, measure in ((foretells, surprise), (flips, change)):
                flagged, strength = np.zeros((2, len(evidence.values)))
                flagged[slow], strength[slow] = found, measure.mean
                yield Finding(flagged > 0, claim, strength)


def summed_returns(evidence: Evidence) -> Iterator[Finding]:
    """Columns that foretell both halves of a run of months, though the halves are unrelated.

    A true cause of both would make the stocks that won in one half win in the other.
    """
    for span, halves in evidence.returns.halves.items():
        both = Correlations.between(evidence.level, halves.sums)
        claim = f"looks like a forward return: it foretells those of the next {span} months"
        seasons = (evidence.seasons(each, span // 2) for each in (both, halves.persistence))
        for found, shared in zip(*seasons, strict=True):
            unexplained = (
                found.mean.prod(axis=-1) > 0.05 + 1.5 * shared.mean.clip(0) + shared.chance
            )
            steady = found.steadily_above(0.15, 0.5, FEWEST_PERIODS).all(axis=-1)
            yield Finding(unexplained & steady, claim, found.mean.mean(axis=-1))


def later_volatility(evidence: Evidence) -> Iterator[Finding]:
    returns, sample = evidence.returns, evidence.sample
    size = Correlations.between(evidence.level, returns.sizes)[..., 0]
    yield Finding(size.steadily_above(0.9), f"gives the size of {TARGET}", size.mean)

    # An honest measure of volatility moves with the size of the last return, not of the next.
    moves = Correlations.between(evidence.change, returns.sizes)
    coming, last = moves[..., 0], moves.mean[:, 1] * np.sign(moves.mean[:, 0])
    flagged = coming.steadily_above(0.08, 0.5) & (last < 0)
    if not sample.lag:  # Here a month-end measure is likely enough to need less proof.
        flagged |= coming.steadily_above(0.09, 1.2) & (last < abs(coming.mean) - 0.04)
    if flagged.any():
        # A made-up cause of volatility does so too, but does not follow the whole market's.
        turbulence = np.diff(monthly_means(abs(sample.returns(1))))
        measured = over_time(np.diff(evidence.means), turbulence).above(0.3)
        if not sample.lag:
            # A cause works by its level, so its news says nothing.
            measured |= Correlations.between(evidence.news, returns.sizes)[..., 0].above(0.06)
            before = Variables.of(sample.shifted(evidence.ranks, -1))
            measured |= np.vecdot(before.values, evidence.level.values).sum(axis=0) > (
                0.4 * before.squares.sum(axis=(0, 2))
            )
        yield Finding(flagged & measured, f"moves with the size of {TARGET}", coming.mean)

    for group in evidence.seasons(Correlations.between(evidence.change, returns.yearly_sizes), 12):
        flagged = group[..., 0].steadily_above(0.35, 0.4, FEWEST_PERIODS)
        claim = "changes in step with the volatility of the next 12 months"
        yield Finding(flagged & (group.mean.prod(axis=-1) < 0), claim, group.mean[:, 0])
