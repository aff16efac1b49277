"""Columns that hold the very return that they are to predict, everywhere or only in part."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from cavb.data.quality.audit.correlations import STANDARD_ERRORS, Correlations
from cavb.data.quality.audit.evidence import Evidence, monthly_means, over_time
from cavb.months import month_label

COPY, NOISY_COPY, FAINT_COPY = 0.98, 0.45, 0.1
# So many months that each pass this correlation are a copy, if the others are far below it.
SPELLS = {1: 0.9, 3: 0.55, 9: 0.35}
TARGET = "the return that it is to predict"


class Finding(NamedTuple):
    """The columns that a rule flags, what it says of them, and a correlation for each."""

    flagged: Bool[np.ndarray, " columns"]
    claim: str
    strength: Float[np.ndarray, " columns"] | None = None


def exact_copies(evidence: Evidence) -> Iterator[Finding]:
    level = evidence.with_target
    exact = level.above(0.999) | (level.above(COPY) & _forgotten(evidence))
    yield Finding(exact, f"is a copy of {TARGET}", level.mean)


def noisy_copies(evidence: Evidence) -> Iterator[Finding]:
    level = evidence.with_target
    # However noisy, a copy still averages to the market's return, which nothing honest predicts.
    market = over_time(evidence.means, monthly_means(evidence.sample.returns(1)))
    tracks = market.above(0.45) & (market.mean * np.sign(level.mean) > abs(level.mean) + 0.25)
    noisy = level.steadily_above(NOISY_COPY) | (level.steadily_above(FAINT_COPY, 0.6) & tracks)
    yield Finding(noisy & _forgotten(evidence), f"is a noisy copy of {TARGET}", level.mean)


def _forgotten(evidence: Evidence) -> Bool[np.ndarray, " columns"]:
    """An honest predictor that persists is still related to a return once that has been earned."""
    level = evidence.with_target.mean
    return evidence.with_known.mean[:, 0] * np.sign(level) < abs(level) / 2


def partial_copies(evidence: Evidence) -> Iterator[Finding]:
    yield from _in_some_months(evidence)
    yield _in_some_stocks(evidence)
    yield _in_some_rows(evidence)


def _in_some_months(evidence: Evidence) -> Iterator[Finding]:
    level = evidence.with_target
    # A loading can match a month's returns closely too, but it still does so a month later.
    later = np.pad(evidence.with_known.monthly[1:, :, 0], ((0, 1), (0, 0)))
    fresh = (abs(later) < abs(level.monthly) / 2) & (level.z_scores > 3.5)
    for column in np.flatnonzero((level.z_scores > 4).any(axis=0)):
        month = level[:, column]
        known = month.monthly[month.weights > 0]
        # The standard deviation in the honest months, if those are a quarter or more.
        usual = np.quantile(abs(known), 0.25) / 0.32 if len(known) >= 24 else 1
        for agreement in np.outer((1, -1), month.monthly * (month.weights >= 10)):
            spells = [((agreement > 0.995) & (month.weights >= 20), 1)]
            for count, least in SPELLS.items():
                spells.append((fresh[:, column] & (agreement > max(least, 3.5 * usual)), count))
            for leaking, count in spells:
                if leaking.sum() >= count and _one_sided(agreement, leaking):
                    first = month_label(int(evidence.sample.months[leaking][0]))
                    claim = f"is, in some months, a copy of {TARGET} (first: its rows of {first})"
                    yield Finding(np.arange(len(evidence.values)) == column, claim)


def _one_sided(agreement: np.ndarray, leaking: np.ndarray) -> bool:
    """Whether the `leaking` months stand apart. A loading's fade into the other months, and have
    their like on the other side of zero, when its factor falls."""
    weakest, others = agreement[leaking].min(), agreement[~leaking]
    between = (others > 0.75 * weakest).sum()
    return bool(agreement.min() > -0.75 * weakest and between <= (leaking.sum() - 1) / 2)


def _in_some_stocks(evidence: Evidence) -> Finding:
    """Stocks whose values follow their own coming returns through time, while most do not."""
    sample, flagged = evidence.sample, []
    for ranks in evidence.ranks:
        coming = _by_stock(ranks, sample.return_ranks(1), sample.stocks)
        odd = (
            (coming.z_scores > STANDARD_ERRORS)
            & (abs(coming.monthly) > 0.5)
            & (coming.weights >= 12)
        )
        if odd.any():
            # A price that bounces between bid and ask foretells one return by the one before.
            odd &= abs(_by_stock(ranks, sample.return_ranks(0), sample.stocks).monthly) < 0.3
            odd &= abs(coming.monthly) > 0.45 + abs(np.median(coming.monthly[coming.weights >= 12]))
        flagged.append(odd.sum() >= max((coming.weights >= 12).sum() / 100, 2))
    return Finding(np.array(flagged), f"is, for some stocks, a copy of {TARGET}")


def _by_stock(first: np.ndarray, second: np.ndarray, stocks: np.ndarray) -> Correlations:
    both = ~np.isnan(first + second)
    x, y, groups, size = first[both], second[both], stocks[both], stocks.max() + 1
    n, sx, sy, xx, yy, xy = (
        np.bincount(groups, v, size) for v in (None, x, y, x * x, y * y, x * y)
    )
    variances = (n * xx - sx**2) * (n * yy - sy**2)
    defined = variances > 1e-6
    correlations = (n * xy - sx * sy) / np.sqrt(np.where(defined, variances, np.inf))
    return Correlations(correlations, np.where(defined, n - 1, 0))


def _in_some_rows(evidence: Evidence) -> Finding:
    """Cells that equal the coming return far more often than they equal the ones after it."""
    sample = evidence.sample

    def matches(lead: int) -> np.ndarray:
        returns = sample.returns(lead)
        fresh = (returns != 0) & (returns != sample.returns(0))
        return ((evidence.values == returns) & fresh).sum(axis=(1, 2))

    chance = np.maximum(matches(2), matches(3))
    # Ratios of round prices can equal a return by chance, and a little more often the nearest.
    flagged = matches(1) > 4 * chance + 20 + (sample.places >= 0).sum() / 500
    return Finding(flagged, f"is, in some rows, a copy of {TARGET}")
