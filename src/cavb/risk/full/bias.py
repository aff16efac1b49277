"""The test of a risk model: returns over their forecast volatility should have a deviation of one.

That deviation is the portfolio's bias statistic. It is above one if its risk was understated.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.panel import CrossSection, Past
from cavb.panel.history_names import plain_width

# There are so many random portfolios of each kind, with up to so many stocks a side.
RANDOM_PORTFOLIOS, RANDOM_STOCKS = 30, 50
# A sector with fewer stocks is no bet on a sector, and a portfolio with fewer months is not judged.
FEWEST_IN_SECTOR, FEWEST_MONTHS = 5, 12
DRAWS = 200

Portfolios = tuple[str, list[str], Float[np.ndarray, "N portfolios"]]


def probe_portfolios(past: Past) -> Iterator[Portfolios]:
    """Kinds of portfolio that need no forecast, each with its portfolios' names and weights."""
    stocks, width = len(past.ids), plain_width(past.names)
    yield "market", ["market"], np.full((stocks, 1), 1 / stocks)
    labels, sizes = np.unique(past.sectors, return_counts=True)
    bets = (labels != "") & (sizes >= FEWEST_IN_SECTOR) & (sizes < stocks)
    sectors = (past.sectors[:, None] == labels[bets]) / sizes[bets] - 1 / stocks
    yield "sector bets", labels[bets].tolist(), sectors
    yield "characteristic tilts", list(past.names[:width]), past.characteristics[:, :width] / stocks
    if side := min(RANDOM_STOCKS, stocks // 4):
        lots, names = _lots(past.ids), [str(number) for number in range(RANDOM_PORTFOLIOS)]
        ordered = np.sort(lots, axis=0)
        long, short = (lots <= ordered[side - 1]) / side, (lots >= ordered[-side]) / side
        yield "random long-only", names, long
        yield "random long-short", names, long - short


def _lots(ids: np.ndarray) -> np.ndarray:
    """Numbers that look random and depend only on the ids, so a portfolio keeps its stocks."""
    hashes = np.array([crc32(each.encode()) for each in ids.tolist()], np.uint64)
    odd = np.random.default_rng(0).integers(2**63, size=RANDOM_PORTFOLIOS, dtype=np.uint64) * 2 + 1
    return np.asarray(hashes[:, None] * odd)


@dataclass(frozen=True)
class Bias:
    """The median bias statistic of a kind's portfolios, and its 95% interval."""

    ratio: float
    low: float
    high: float
    portfolios: int
    months: int


@dataclass(eq=False)
class BiasTest:
    """By kind, portfolio and month, each return over the volatility that was forecast for it."""

    scores: dict[str, dict[str, dict[int, float]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(dict))
    )

    def add(self, month: CrossSection, covariance: Covariance, portfolios: Portfolios) -> None:
        """A stock that has no return is taken to have earned the mean of those that do."""
        kind, names, weights = portfolios
        if not (seen := ~np.isnan(month.returns)).any():
            return
        returns = np.where(seen, month.returns, month.returns[seen].mean()) @ weights
        exposures = covariance.exposures.T @ weights
        variances = (exposures * (covariance.factors @ exposures)).sum(axis=0)
        variances = variances + covariance.specific_variance @ weights**2
        for name, found, variance in zip(names, returns, variances, strict=True):
            if variance > 1e-16:
                self.scores[kind][name][month.past.month] = found / np.sqrt(variance)

    def results(self) -> dict[str, Bias]:
        """The intervals come from drawing whole months anew, since portfolios share their luck."""
        found = {}
        for kind, portfolios in self.scores.items():
            judged = [each for each in portfolios.values() if len(each) >= FEWEST_MONTHS]
            if months := sorted(set().union(*judged)):
                scores = np.array([[each.get(t, np.nan) for each in judged] for t in months])
                even = np.full(len(months), 1 / len(months))
                draws = np.random.default_rng(0).multinomial(len(months), even, DRAWS)
                low, high = np.quantile(_median_deviations(scores, draws), [0.025, 0.975])
                ratio = np.median(np.nanstd(scores, axis=0, ddof=1))
                found[kind] = Bias(float(ratio), float(low), float(high), len(judged), len(months))
        return found


def _median_deviations(
    scores: Float64[np.ndarray, "months portfolios"], draws: Float[np.ndarray, "draws months"]
) -> Float64[np.ndarray, " draws"]:
    """`draws` says how often each month is counted."""
    counts, scores = np.maximum(draws @ ~np.isnan(scores), 2), np.nan_to_num(scores)
    variances = (draws @ scores**2 - (draws @ scores) ** 2 / counts) / (counts - 1)
    return np.asarray(np.median(np.sqrt(variances.clip(0)), axis=1))
