"""The ways in which a month can be broken, each judged against the months before it.

A function is given a `Baseline` whose last month is the one to judge. The margins are wide, as a
crash also moves ranks, and wider with few stocks. docs/live.md has the rates of false alarm.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Float32, Float64
from scipy.special import bdtrc

from cavb.live.baseline import FEWEST_STOCKS, RETURN, Baseline

Columns = Bool[np.ndarray, " C"]
# The columns at fault, and what is wrong, in words with figures for the first of them.
Fault = tuple[Columns, str]
# The same, with places in the words for each column's figure now and its usual one.
Finding = tuple[Columns, str, np.ndarray, np.ndarray]

# The share of its usual values that a column must have.
LEAST_COVERAGE = 0.75
# The share of stocks that may go in a month, and more if a screen on `eligible` took them.
MOST_LEAVING, MOST_SCREENED = 0.1, 0.25
MOST_GROWTH = 1.5
# Below this correlation with last month's ranks, a column has no order to lose.
PERSISTENT = 0.3
# Returns over a year are spread 3.5 times as widely as a month's, and a day's a fifth as widely.
MOST_SPREAD, LEAST_SPREAD = 1.8, 0.55
# Where the middle half of the returns always spans more than this, gains near 100% are ordinary.
WIDE_SPREAD = 0.5


def column_faults(months: Baseline, judged: Columns) -> Iterator[Fault]:
    for find in (_empty, _filled, _reordered, _copied):
        for columns, words, now, usual in find(months, judged):
            if (columns := columns & judged).any():
                first = columns.argmax()
                yield columns, words.format(now[first], usual[first])


def universe_fault(earlier_ids: np.ndarray, months: Baseline, has_screen: bool) -> str | None:
    """`earlier_ids` are those of the month before, or none if they are not known."""
    before, now = months.stocks[-2:].tolist()
    counts = np.where(months.stocks >= 5 * FEWEST_STOCKS, months.stocks, np.nan)
    usual_fall = 1 - _range(counts[1:] / counts[:-1])[0]
    # A stock that a screen took still reports its return. One whose row was deleted does not.
    screened = has_screen and months.coverage[-2, RETURN] > 1 - MOST_LEAVING
    leaving = np.fmax(MOST_SCREENED if screened else MOST_LEAVING, 2 * usual_fall)
    if now < before / 2 or before - now > max(leaving * before, np.sqrt(before) / 2 + 2):
        return f"only {now:,} stocks can be ranked, against {before:,} a month earlier"
    if now > MOST_GROWTH * before + FEWEST_STOCKS:
        return f"{now:,} stocks would be ranked, against only {before:,} a month earlier"
    stayed = len(np.intersect1d(earlier_ids, months.ids))
    if stayed < min(now, len(earlier_ids)) / 2:
        return f"only {stayed:,} of the {before:,} ids of the month before are left"
    return None


def return_fault(months: Baseline, returns: Float32[np.ndarray, " N"]) -> str | None:
    """Whether the last month's `returns`, or its risk-free rate, are in another unit."""
    (low, high), (last, now) = _range(months.spread), months.spread[-2:]
    # Calm and turbulence both persist, and a few stocks' spread is noisy.
    low, high = np.fmin(low, last), np.fmax(high, last)
    noise = 1 + 2 / np.sqrt(months.observed[-1, RETURN].clip(min=1))
    if now > MOST_SPREAD * noise * high or now < LEAST_SPREAD / noise * low:
        return (
            f"the returns look like those of a {'longer' if now > high else 'shorter'} period than "
            f"a month (their middle half spans {now:.1%}, and usually {low:.1%} to {high:.1%})"
        )
    returns = returns[~np.isnan(returns)]
    ahead = returns - (np.median(returns) if len(returns) else 0)
    near_one, between = (abs(ahead - 1) < 0.25).sum(), ((ahead > 0.3) & (ahead <= 0.75)).sum()
    # Of real gains of 30% to 125%, about one in ten is over 75%. This is the binomial tail.
    if not low > WIDE_SPREAD and bdtrc(near_one - 1, near_one + between, 0.15) < 0.004:
        return (
            f"{near_one:,} returns look like gross returns, near 1, while only {between:,} gain "
            "30% to 75%"
        )
    before, rate = months.rate[-2:]
    smaller, larger = np.sort(abs(months.rate[-2:]))
    if larger > 5 * smaller and larger - smaller > 0.0015:
        return (
            f"the risk-free rate is {rate:.2g} where it was {before:.2g}, as if one of them were "
            "for a year, in percent or missing"
        )
    return None


def cap_fault(before: Baseline, now: Baseline) -> str | None:
    """Ranks hide a cap's unit, but microcaps are found by adding caps up."""
    _, old, new = np.intersect1d(before.ids, now.ids, assume_unique=True, return_indices=True)
    earlier, caps = before.caps[old].astype(np.float64), now.caps[new].astype(np.float64)
    known = (earlier > 0) & (caps > 0)
    if known.sum() < FEWEST_STOCKS:
        return None
    growth, shares = np.log(caps[known] / earlier[known]), caps[known] / caps[known].sum()
    moves = abs(growth - np.median(growth))  # A new unit for every stock does no harm.
    far, wild = moves > np.log(4), moves > np.log(50)
    if far.sum() > 0.05 * len(far) + 2 or wild.mean() >= 0.002 or shares[wild].sum() > 0.05:
        return (
            f"the market cap moves over fourfold against the others' for {far.sum():,} of "
            f"{len(far):,} stocks, as it would in logs or in mixed units"
        )
    return None


def _empty(months: Baseline, _: Columns) -> Iterator[Finding]:
    # A characteristic that starts late was not usually empty; it was not there yet.
    begun = months.observed.cumsum(axis=0) > 0
    coverage = np.where(begun, months.coverage, np.nan)
    now, usual = months.coverage[-1], np.fmin(*_medians(coverage))
    lost = (usual - now) * months.stocks[-1]
    # New stocks that have no history yet lower the share, but not the number.
    fewer = months.observed[-1] < 0.85 * months.observed[-13:-1].max(axis=0)
    empty = (now < LEAST_COVERAGE * usual) & fewer & (lost > FEWEST_STOCKS / 2)
    yield empty, "too few values ({:.0%} of the stocks, and usually {:.0%})", now, usual


def _filled(months: Baseline, _: Columns) -> Iterator[Finding]:
    now, usual, count = months.tied[-1], _range(months.tied)[1], months.observed[-1].clip(min=1)
    # On the arcsine scale a share's noise is 1/(2√n) at any level. A value that many stocks always
    # have, such as a price at its yearly high, also comes and goes with the market.
    margin = np.where(usual > 0.05, 0.4, 0.22) + 1.5 / np.sqrt(count)
    risen = np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(usual)) > margin
    constant = (now == 1) & ~((1 - usual) * count < FEWEST_STOCKS / 2)
    yield constant, "the same value for every stock", now, usual
    yield risen, "one value for {:.0%} of the stocks (usually at most {:.0%})", now, usual


def _reordered(months: Baseline, judged: Columns) -> Iterator[Finding]:
    now, usual = months.persistence[-1], _range(months.persistence)[0]
    noise = 1 / np.sqrt(months.pairs[-1].clip(min=1))
    figures = "a rank correlation of {:z.2f} with the same stocks' month before, and usually {:.2f}"
    recent, seasonal = _medians(months.persistence)
    typical, margin = np.fmin(recent, seasonal), 0.35 + 2 * noise
    lost = (usual > PERSISTENT) & (now < usual - margin)
    # Quarterly updates make a column's usual low very low, but between them it hardly moves.
    flipped = (lost | (typical > 0.8)) & (now < -typical / 2)
    yield flipped, f"the opposite sign ({figures})", now, typical
    # Rows that are mixed up lower every column's correlation at once, which no market does.
    steady = judged & (usual > 2 * PERSISTENT) & ~np.isnan(now)
    slipped = steady & (now < typical * (0.9 - noise / 2))
    mixed = steady.sum() >= 3 and slipped.sum() >= 0.75 * steady.sum()
    if np.isnan(seasonal).all():
        # With under a year to go by, a yearly update may reorder any column, but not all of them.
        lost &= lost[steady].all()
        mixed = False
    yield lost | (slipped & mixed), f"values that are not these stocks' ({figures})", now, usual


def _copied(months: Baseline, _: Columns) -> Iterator[Finding]:
    now, usual = months.persistence[-1], _quantile(months.persistence[:-1], 1)
    varied = (months.tied[-1] < 0.5) & (months.pairs[-1] >= 3 * FEWEST_STOCKS)
    known = ~np.isnan(_medians(months.persistence)[1]) | (usual < 0.9)
    copied = varied & known & (usual < 0.998) & (1 - now < np.minimum((1 - usual) / 30, 0.001))
    yield copied, "the same values as the month before", now, usual


def _medians(values: Float[np.ndarray, "months ..."]) -> Float64[np.ndarray, "2 ..."]:
    """Of the two years before the last month, and of its calendar month in earlier years."""
    return np.array([_quantile(values[-25:-1], 0.5), _quantile(values[::-12][1:], 0.5)])


def _range(values: Float[np.ndarray, "months ..."]) -> tuple[np.ndarray, np.ndarray]:
    """The usual low and high. A few broken months in the past do not widen it."""
    low, high = (_quantile(values[:-1], level) for level in (0.1, 0.9))
    return np.fmin.reduce([low, *_medians(values)]), np.fmax.reduce([high, *_medians(values)])


def _quantile(values: np.ndarray, level: float) -> np.ndarray:
    """Of each column's known values, or NaN. `np.nanquantile` is slow on wide arrays."""
    ordered = np.sort(np.r_[values, np.full((1, *values.shape[1:]), np.nan)], axis=0)
    places = level * (np.isfinite(ordered).sum(axis=0, keepdims=True) - 1).clip(min=0)
    below, above = (
        np.take_along_axis(ordered, f(places).astype(int), 0) for f in (np.floor, np.ceil)
    )
    return (below + above)[0] / 2
