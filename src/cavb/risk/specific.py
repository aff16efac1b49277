"""Specific risk: the part of a stock's return that no factor explains."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float64
from scipy.special import stdtrit

from cavb.panel import Past
from cavb.panel.moments import with_constant

# Beyond the outer heads, a stock's own return falls off as a Student-t of this many degrees does.
TAIL_DEGREES = 4
RESIDUAL_LEVELS = tuple((j + 0.5) / 9 for j in range(9))
SCENARIOS = 2048


@dataclass(frozen=True, eq=False)
class ResidualSpread:
    """The quantiles of stocks' specific returns, as formats 1 and 2 saved them without heads.

    The log size of a residual, against the recent dispersion, is linear in the characteristics.
    `shape` has the quantiles of the residuals once they are scaled by that.
    """

    slopes: Float64[np.ndarray, " P+1"]
    shape: Float64[np.ndarray, " J"]

    def __call__(self, past: Past) -> Float64[np.ndarray, "N J"]:
        scales = np.exp(with_constant(past.characteristics) @ self.slopes)
        return np.outer(scales * _dispersion(past), self.shape)


def _dispersion(past: Past) -> float:
    """A usual figure for stocks stands in where no earlier month gives one."""
    return past.dispersion if past.dispersion > 0 else 0.08


@cache
def quantile_curve(levels: tuple[float, ...]) -> Float64[np.ndarray, "J scenarios"]:
    """Weights that take quantiles at `levels` to those at evenly spaced levels.

    On the scale of a Student-t's quantiles, the curve is straight between heads, and beyond the
    outer two on each side it goes straight on.
    """
    knots = stdtrit(TAIL_DEGREES, levels)
    points = stdtrit(TAIL_DEGREES, (np.arange(SCENARIOS) + 0.5) / SCENARIOS)
    right = np.searchsorted(knots, points).clip(1, len(knots) - 1)
    share = (points - knots[right - 1]) / (knots[right] - knots[right - 1])
    curve = np.zeros((len(knots), SCENARIOS))
    curve[right - 1, np.arange(SCENARIOS)], curve[right, np.arange(SCENARIOS)] = 1 - share, share
    return curve
