"""What a panel's months usually look like, so that a broken one can be told from the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float32, Float64, Int, Shaped

from cavb.data.preprocessing.ranks import rank_rows
from cavb.panel import Panel

# Five of each calendar month, as many characteristics are updated once a year.
MONTHS_KEPT = 60
# A share or a correlation of fewer stocks says nothing.
FEWEST_STOCKS = 10
CAP, RETURN = -2, -1


@dataclass(frozen=True, eq=False)
class Baseline:
    """Statistics of consecutive months, and the `ids`, `ranks` and `caps` of the last one.

    The C columns are the characteristics, then the market cap and the return. `observed` counts
    the stocks that have a value, and `tied` is the share of those that have the commonest one.
    `persistence` is the correlation of ranks with the same stocks' ranks a month earlier, over
    `pairs` stocks. `spread` is the range of the middle half of the returns, and `rate` the
    risk-free rate. What is not known is NaN.
    """

    stocks: Int[np.ndarray, " months"]
    observed: Float64[np.ndarray, "months C"]
    tied: Float64[np.ndarray, "months C"]
    persistence: Float64[np.ndarray, "months C"]
    pairs: Float64[np.ndarray, "months C"]
    spread: Float64[np.ndarray, " months"]
    rate: Float64[np.ndarray, " months"]
    ids: Shaped[np.ndarray, " N"]
    ranks: Float32[np.ndarray, "N C"]
    caps: Float32[np.ndarray, " N"]

    @classmethod
    def of(cls, panel: Panel, stop: int) -> Self:
        """Of the panel's months before `stop`, which may be none."""
        none = np.zeros((0, len(panel.names) + 2), np.float32)
        nothing, ids = none[:, 0], np.zeros(0, str)
        baseline = cls(
            np.zeros(0, int), none, none, none, none, nothing, nothing, ids, none, nothing
        )
        for t in range(max(stop - MONTHS_KEPT, 0), stop):
            baseline = baseline.then(panel, t)
        return baseline

    @property
    def coverage(self) -> Float64[np.ndarray, "months C"]:
        return self.observed / np.where(self.stocks > 0, self.stocks, np.nan)[:, None]

    def then(self, panel: Panel, t: int) -> Self:
        """With the panel's month `t` added at the end."""
        ids, (ranks, observed) = panel.sections[t].ids, _ranks(panel, t)
        tied = _blank_gaps_and_count_ties(ranks, observed)
        _, before, now = np.intersect1d(self.ids, ids, assume_unique=True, return_indices=True)
        correlations = _correlations(self.ranks[before], ranks[now])
        month = len(ids), observed, tied, *correlations, *_spread_and_rate(panel, t)
        past = (
            self.stocks, self.observed, self.tied, self.persistence, self.pairs, self.spread,
            self.rate,
        )  # fmt: skip
        stocks, observed, tied, persistence, pairs, spread, rate = (
            np.concatenate([old[-MONTHS_KEPT:], [new]])
            for old, new in zip(past, month, strict=True)
        )
        caps = panel.caps[panel.rows(t, t + 1)]
        return type(self)(
            stocks, observed, tied, persistence, pairs, spread, rate, ids, ranks, caps
        )


def _spread_and_rate(panel: Panel, t: int) -> tuple[float, float]:
    returns = panel.sections[t].returns
    returns = returns[~np.isnan(returns)]
    low, high = np.quantile(returns, [0.25, 0.75]) if len(returns) >= FEWEST_STOCKS else (0, np.nan)
    return high - low, panel.risk_free[t] if len(returns) else np.nan


def _ranks(panel: Panel, t: int) -> tuple[Float32[np.ndarray, "N C"], Int[np.ndarray, " C"]]:
    """Each column's ranks, and its number of values."""
    rows = panel.rows(t, t + 1)
    others, observed = np.array([panel.caps[rows], panel.returns[rows]]), np.zeros(2, np.int64)
    if others.size:
        others, observed, _ = rank_rows(others)
    ranks = np.hstack([panel.characteristics[rows], others.T])
    return ranks, np.append(panel.profile.observed[t], observed)


def _blank_gaps_and_count_ties(
    ranks: Float32[np.ndarray, "N C"], observed: Int[np.ndarray, " C"]
) -> Float64[np.ndarray, " C"]:
    """Ranking gave the gaps the median's rank. They become NaN, with any stock that ties there."""
    shares = np.full(len(observed), np.nan)
    for column in range(ranks.shape[1] if len(ranks) else 0):
        values, counts = np.unique(ranks[:, column], return_counts=True)
        middle = np.searchsorted(counts.cumsum(), len(ranks) / 2)
        if gaps := len(ranks) - observed[column]:
            counts[middle] -= gaps
            if counts[middle] < gaps:  # Otherwise more values would be lost than gaps.
                ranks[ranks[:, column] == values[middle], column] = np.nan
        if observed[column] >= FEWEST_STOCKS:
            shares[column] = counts.max() / observed[column]
    return shares


def _correlations(
    before: Float32[np.ndarray, "N C"], now: Float32[np.ndarray, "N C"]
) -> tuple[Float64[np.ndarray, " C"], Int[np.ndarray, " C"]]:
    """Over the stocks that have both values, and the number of those."""
    both = ~np.isnan(before + now)
    pairs = both.sum(axis=0)
    x, y = (np.where(both, ranks, 0).astype(np.float64) for ranks in (before, now))
    x, y = ((ranks - ranks.sum(axis=0) / pairs.clip(min=1)) * both for ranks in (x, y))
    scale = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    known = (scale > 1e-9) & (pairs >= FEWEST_STOCKS)
    return (x * y).sum(axis=0) / np.where(known, scale, np.nan), pairs
