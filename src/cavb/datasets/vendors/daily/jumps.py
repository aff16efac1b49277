"""Large one-day moves, and the evidence on whether each is real, a split or a bad price."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np
import polars as pl

from cavb.datasets.vendors.daily.adjustment import PUBLISHED, UNCHECKED

# A move is a jump from this many of the stock's own daily deviations, within these bounds in logs.
DEVIATIONS, SMALLEST, ALWAYS = 8, log(1.25), log(3)
LARGE, HUGE, ABSURD = log(1.45), log(5), log(50)
# A real jump comes with this many times the usual volume, or the usual range of the day's prices.
BURST = 3
LONGEST_TICK = 5
# The days after a jump over which a step in volume must hold. Trading after a crash fades in them.
_STRETCHES = np.arange(1, 11), np.arange(11, 31), np.arange(31, 61)
# By this much, in logs, ordinary volume may drift from one stretch to another.
_DRIFT = log(1.6)
# In the two days after real news, this many times as much is traded as in the weeks that follow.
_AFTERMATH = 1.8
_SPLITS = np.log([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50])
_MONTH, _QUARTER = np.arange(1, 21), np.arange(1, 61)
# Fewer days than this show no deviation, and fewer stocks no market.
_FEWEST = 5
_UNKNOWN_DEVIATION, _LARGEST_MARKET_MOVE = 0.04, 0.15


@dataclass(frozen=True)
class Jump:
    """A jump on the day at `row`, of `move` in logs, net of the market.

    It may have the `round_ratio` of a common split, be a return that its vendor `published`, or be
    `backed` by a burst of trading. It is `doubtful` if it may be a bad tick, and `impossible` if it
    is of a kind that only a split or an error gives. All these are judged on that day and earlier
    ones alone. `is_split` also takes in the volume of later days. `noise` is what an ordinary day
    may add.
    """

    row: int
    move: float
    noise: float
    round_ratio: bool
    published: bool
    backed: bool
    doubtful: bool
    impossible: bool
    is_split: bool

    @property
    def longest(self) -> int:
        """The most days for which it may last, past a month's end, and be taken for a bad tick."""
        return LONGEST_TICK if abs(self.move) >= LARGE else 1


def own_moves(days: pl.DataFrame) -> np.ndarray:
    """Each day's log return less the median stock's, and 0 where a stock's history starts."""
    move = pl.col("growth").clip(1e-9).log()
    market = pl.when(move.count() >= _FEWEST).then(move.median()).otherwise(0).over("date")
    own = move - market.clip(-_LARGEST_MARKET_MOVE, _LARGEST_MARKET_MOVE)
    return days.select(own.fill_null(0)).to_series().to_numpy()


def find_jumps(days: pl.DataFrame, moves: np.ndarray) -> list[Jump]:
    """`days` have `spell`, `check`, `paused`, `volume`, `high` and `low`, and these `own_moves`."""
    spell, rows = days["spell"].to_numpy(), np.flatnonzero(abs(moves) > SMALLEST)
    deviation = _deviations(moves, spell, rows)
    jumped = abs(moves[rows]) > np.minimum(DEVIATIONS * deviation, ALWAYS)
    rows, noise = rows[jumped], np.clip(3 * deviation[jumped], 0.02, 0.1)
    move, check = moves[rows], days["check"].to_numpy()[rows]

    def usual(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return np.ma.median(_around(values, spell, rows, offsets), axis=1).filled(np.nan)

    volume, spread = days["volume"].to_numpy(), (days["high"] / days["low"]).log().to_numpy()

    def traded(offsets: np.ndarray) -> np.ndarray:
        return np.maximum(usual(volume, offsets), 1e-9)

    surge = volume[rows] / traded(-_MONTH)
    burst = surge > BURST
    wide = spread[rows] > np.maximum(BURST * usual(spread, -_MONTH), 0.1)
    # A split multiplies the number of shares that are traded on every later day too.
    lasting = volume[rows] < 2 * usual(volume, _MONTH)

    whole = (abs(abs(move)[:, None] - _SPLITS) < noise[:, None]).any(axis=1)
    # Real falls of a third are common, so 3-for-2 counts only where the volume is known.
    three_for_two = (abs(move + log(1.5)) < noise) & ~np.isnan(surge)
    may_split = (check == UNCHECKED) & ~wide
    splitlike = (whole | three_for_two) & may_split
    stepped = may_split & _volume_steps_back(move, traded, whole, burst)
    wrong_level = (move < -ABSURD) | ((move > HUGE) & ~burst)
    reused = days["paused"].to_numpy()[rows] & (abs(move) > log(2))
    published = check == PUBLISHED
    impossible = (move > ABSURD) | ((wrong_level | reused) & ~published) | (splitlike & ~burst)
    believed = burst | (published & (abs(move) < log(2)))
    # A wrong row may have a wrong volume too, so a burst does not settle the largest jumps.
    round_ratio = whole & may_split
    doubtful = impossible | round_ratio | (abs(move) > np.where(wide, HUGE, ALWAYS)) | ~believed
    is_split = stepped | (splitlike & (~burst | lasting))
    columns = (rows, move, noise, round_ratio, published, burst, doubtful, impossible, is_split)
    return [Jump(*values) for values in zip(*(c.tolist() for c in columns), strict=True)]


def _volume_steps_back(
    move: np.ndarray,
    traded: Callable[[np.ndarray], np.ndarray],
    whole: np.ndarray,
    burst: np.ndarray,
) -> np.ndarray:
    """Whether the volume changes for good by about the inverse of each move, as at a split.

    `traded` gives the median volume on the days at some offsets from each, or NaN if there is none.
    """
    size, after = abs(move), traded(_MONTH)
    steps = np.log([traded(later) for later in _STRETCHES] / traded(-_QUARTER))
    inverse = -np.sign(move) * steps
    holds = (inverse > size / 2) & (inverse < size + np.maximum(_DRIFT, size / 2))
    fades = traded(_MONTH[:2]) > _AFTERMATH * traded(_MONTH[2:])
    level = holds[0] & (holds | np.isnan(steps)).all(axis=0)
    level &= ~(steps[0] - steps[1:] > _DRIFT).any(axis=0)
    # A large real move is never an ordinary day at the new volume, so one month's step will do.
    ordinary = (size > LARGE) & (traded(np.array([0])) < np.exp(_DRIFT) * after)
    level |= ordinary & (-np.sign(move) * np.log(after / traded(-_MONTH)) > size / 2)
    # News of a split may stir trading for some days, after which the step shows.
    settles = whole & holds[1:].all(axis=0) & (abs(steps[1] - steps[2]) < _DRIFT / 2)
    # After a small move on heavy trading, so small a step is what any news leaves behind.
    return ((level & ~fades) | settles) & ((size > LARGE) | ~burst)


def _deviations(moves: np.ndarray, spell: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The standard deviation of the quarter's moves before each of `rows`."""
    # The cap keeps out earlier jumps. The mean size of a normal variable is 0.8 deviations.
    sizes = np.ma.minimum(abs(_around(moves, spell, rows, -_QUARTER)), SMALLEST)
    deviations = sizes.mean(axis=1).filled(0) / 0.8
    return np.where(sizes.count(axis=1) > _FEWEST, deviations, _UNKNOWN_DEVIATION)


def _around(
    values: np.ndarray, spell: np.ndarray, rows: np.ndarray, offsets: np.ndarray
) -> np.ma.MaskedArray:
    """For each of `rows`, the values at these `offsets` that are known and in the same spell."""
    near = rows[:, None] + offsets
    inside = near.clip(0, len(spell) - 1)
    elsewhere = (near != inside) | (spell[inside] != spell[rows, None])
    return np.ma.masked_invalid(np.where(elsewhere, np.nan, values[inside]))
