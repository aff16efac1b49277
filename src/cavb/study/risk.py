"""The risk of a month to come: the factors' part, each stock's own, and the two together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress

import numpy as np
from jaxtyping import Float, Float64
from scipy.special import stdtrit

from cavb.models import Ensemble
from cavb.panel import Formation, Window
from cavb.panel.moments import thick_months, with_constant
from cavb.study.forecasts import Outlook

# Beyond the outer heads, a stock's own return falls off as a Student-t of this many degrees does.
TAIL_DEGREES = 4
RESIDUAL_MONTHS = 36
RESIDUAL_LEVELS = tuple((j + 0.5) / 9 for j in range(9))
# With a smaller sum of squares, a mix of characteristics has a slope of error 0.5 or more: none.
FEWEST_SQUARES = 4.0
_SCENARIOS = 2048


@dataclass(frozen=True, eq=False)
class ResidualSpread:
    """Stocks' own risk, for a model that has no quantile heads.

    The log size of a residual, against the recent dispersion, is linear in the characteristics.
    `shape` has the quantiles of the residuals once they are scaled by that.
    """

    slopes: Float64[np.ndarray, " P+1"]
    shape: Float64[np.ndarray, " J"]

    @classmethod
    def learn(cls, model: Ensemble, window: Window) -> "ResidualSpread | None":
        """From the last months of `window`. None if the model has heads."""
        if model.levels:
            return None
        # The factors fit a few stocks exactly, which would pass for no risk of their own.
        thick = thick_months(window.moments.count, model.k)
        months = list(compress(window, thick))[-RESIDUAL_MONTHS:]
        used = np.append(window.columns, True)
        gram, products, rows = np.zeros((len(used),) * 2), np.zeros(len(used)), []
        for month in months:
            seen, known = ~np.isnan(month.returns), month.formation
            errors = month.returns - model.loadings(known) @ model.factors(month)
            z, errors = known.characteristics[seen], errors[seen] / _dispersion(known)
            products += np.log(np.abs(errors) + 1e-3) @ with_constant(z)
            gram += month.moments.zz
            rows.append((z, errors))
        squares, mixes = np.linalg.eigh(gram * np.outer(used, used))
        slopes = mixes @ (products @ mixes / np.where(squares > FEWEST_SQUARES, squares, np.inf))
        scaled = np.concatenate([errors / np.exp(with_constant(z) @ slopes) for z, errors in rows])
        return cls(slopes, np.quantile(scaled, RESIDUAL_LEVELS))

    def __call__(self, formation: Formation) -> Float64[np.ndarray, "N J"]:
        scales = np.exp(with_constant(formation.characteristics) @ self.slopes)
        return np.outer(scales * _dispersion(formation), self.shape)


def _dispersion(formation: Formation) -> float:
    """A usual figure for stocks stands in where no earlier month gives one."""
    return formation.dispersion if formation.dispersion > 0 else 0.08


@dataclass(frozen=True, eq=False)
class Risk:
    model: Ensemble
    spread: ResidualSpread | None
    outlook: Outlook

    @cached_property
    def shocks(self) -> Float64[np.ndarray, "months M*K"]:
        """Past surprises in the factors, each rescaled from its month's turbulence to this one's.

        How far their size follows the dispersion of stocks' returns is estimated from the past.
        """
        past, loadings = self.outlook.past, self.outlook.loadings
        if len(past) < 2:
            return np.zeros((1, past.shape[1]))
        shocks = past - past.mean(axis=0)
        ratios = np.nan_to_num(np.log(self.outlook.formation.dispersion / self.outlook.dispersions))
        ratios = ratios.clip(-np.log(4), np.log(4))
        sizes = np.log(((shocks @ (loadings.T @ loadings)) * shocks).sum(axis=1) + 1e-30) / 2
        spread = ratios - ratios.mean()
        slope = np.clip(-(spread @ sizes) / (spread @ spread + 1e-12), 0, 2)
        shocks = shocks * np.exp(slope * ratios)[:, None]
        return shocks - shocks.mean(axis=0)

    @cached_property
    def covariance(self) -> Float64[np.ndarray, "M*K M*K"]:
        return self.shocks.T @ self.shocks / max(len(self.shocks) - 1, 1)

    @cached_property
    def exposures(self) -> Float64[np.ndarray, "N M*K"]:
        """E, such that EE' is the factors' part of the stocks' covariance."""
        values, vectors = np.linalg.eigh(self.covariance)
        return self.outlook.loadings @ (vectors * np.sqrt(values.clip(0)))

    @cached_property
    def own_variances(self) -> Float64[np.ndarray, " N"]:
        heads, curve = self._own
        curve = curve - curve.mean(axis=1, keepdims=True)
        return ((heads @ (curve @ curve.T / _SCENARIOS)) * heads).sum(axis=1) + 1e-8

    @property
    def volatility(self) -> Float64[np.ndarray, " N"]:
        return np.sqrt((self.exposures**2).sum(axis=1) + self.own_variances)

    def quantiles(self, levels: Sequence[float]) -> Float64[np.ndarray, "N levels"]:
        """Of β'f plus the stock's own return, with f drawn from the past months in turn."""
        heads, curve = self._own
        # The golden ratio spreads each month evenly over the levels of the stock's own return.
        months = (np.arange(_SCENARIOS) * (np.sqrt(5) - 1) / 2 % 1 * len(self.shocks)).astype(int)
        factors = (self.outlook.premia + self.shocks[months]).T
        places = (np.array(levels) * _SCENARIOS).astype(int)
        chunks = np.array_split(np.arange(len(heads)), len(heads) // 1000 + 1)
        returns = (self.outlook.loadings[rows] @ factors + heads[rows] @ curve for rows in chunks)
        return np.concatenate([np.sort(each, axis=1)[:, places] for each in returns])

    @cached_property
    def _own(self) -> tuple[Float[np.ndarray, "N J"], Float64[np.ndarray, "J scenarios"]]:
        """The quantiles of each stock's own return, and what turns them into its whole curve."""
        formation = self.outlook.formation
        if self.spread:
            return self.spread(formation), quantile_curve(RESIDUAL_LEVELS)
        heads = self.model.quantiles(formation, self.outlook.premia)
        return heads - self.outlook.forecast[:, None], quantile_curve(self.model.levels)


@cache
def quantile_curve(levels: tuple[float, ...]) -> Float64[np.ndarray, "J scenarios"]:
    """Weights that take quantiles at `levels` to those at evenly spaced levels.

    On the scale of a Student-t's quantiles, the curve is straight between heads, and beyond the
    outer two on each side it goes straight on.
    """
    knots = stdtrit(TAIL_DEGREES, levels)
    points = stdtrit(TAIL_DEGREES, (np.arange(_SCENARIOS) + 0.5) / _SCENARIOS)
    right = np.searchsorted(knots, points).clip(1, len(knots) - 1)
    share = (points - knots[right - 1]) / (knots[right] - knots[right - 1])
    curve = np.zeros((len(knots), _SCENARIOS))
    curve[right - 1, np.arange(_SCENARIOS)], curve[right, np.arange(_SCENARIOS)] = 1 - share, share
    return curve
