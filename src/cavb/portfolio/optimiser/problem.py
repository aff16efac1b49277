"""One month's portfolio problem, its solution, and the ways in which it can have none."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from jaxtyping import Bool, Float

from cavb.errors import CavbError, SettingsError, require
from cavb.portfolio.optimiser.limits import (
    Bounds,
    Levels,
    Leverage,
    Limit,
    Linear,
    RiskCeiling,
    Stocks,
    Turnover,
)
from cavb.words import listed

NOT_CONVERGED = (
    "The optimiser did not converge.\n"
    "Loosen any limit that leaves almost no room, and check the units of forecasts, risk and costs."
)
SIGNED = ("forecast", "held", "benchmark")
NOT_NEGATIVE = ("specific_variance", "linear_cost", "impact", "borrow_fee")


@dataclass(frozen=True, eq=False)
class Problem:
    """Maximise μ'w − γ/2·(w−b)'Σ(w−b) − c'|w−h| − k'|w−h|^1.5 − f'max(−w, 0) within `limits`.

    Parameters
    ----------
    forecast : μ, each stock's expected return.
    exposures, specific_variance : E and d in Σ = EE' + diag(d).
    risk_aversion : γ. It may be zero if the limits keep the weights finite.
    held, benchmark : h and b.
    linear_cost, impact, borrow_fee : c, k and f. Like h and b, each may be one number for all.
    limits : With different names, and at most one `Leverage`, `Turnover` and `RiskCeiling`.
    """

    forecast: Stocks
    exposures: Float[np.ndarray, "N K"]
    specific_variance: Stocks
    risk_aversion: float = 0.0
    held: Stocks | float = 0.0
    benchmark: Stocks | float = 0.0
    linear_cost: Stocks | float = 0.0
    impact: Stocks | float = 0.0
    borrow_fee: Stocks | float = 0.0
    limits: Sequence[Limit] = ()

    def __post_init__(self) -> None:
        stocks = len(self.forecast)
        _check(stocks, "forecast", "given for at least one stock")
        for name in (*SIGNED, *NOT_NEGATIVE):
            values = np.asarray(getattr(self, name), float)
            _check(values.shape in ((), (stocks,)), name, "one number for each stock")
            _check(np.isfinite(values).all(), name, "finite")
            _check(name in SIGNED or (values >= 0).all(), name, "zero or more")
            object.__setattr__(self, name, np.full(stocks, values))
        exposures = np.asarray(self.exposures, float)
        _check(exposures.ndim == 2 and len(exposures) == stocks, "exposures", "a row a stock")
        _check(np.isfinite(exposures).all(), "exposures", "finite")
        object.__setattr__(self, "exposures", exposures)
        _check(0 <= self.risk_aversion < np.inf, "risk_aversion", "finite, and zero or more")
        kinds = [type(limit) for limit in self.limits]
        single = all(kinds.count(kind) <= 1 for kind in (Leverage, Turnover, RiskCeiling))
        _check(single, "limits", "at most one each on leverage, turnover and risk")
        _check(len(set(self.names)) == len(kinds), "limits", "named differently")
        for limit in self.limits:
            _check_limit(limit, stocks)

    @property
    def names(self) -> list[str]:
        return [limit.name for limit in self.limits]

    def keeping(self, names: Collection[str]) -> "Problem":
        """The same problem with only these limits."""
        return replace(self, limits=[limit for limit in self.limits if limit.name in names])

    def risk(self, weights: Stocks) -> float:
        """The standard deviation of the return over the benchmark's."""
        active = weights - self.benchmark
        factors = active @ self.exposures
        return float(np.sqrt(factors @ factors + self.specific_variance @ active**2))

    def costs(self, weights: Stocks) -> float:
        """The cost of trading to these weights, and of borrowing their shorts."""
        trades = np.abs(weights - self.held)
        trading = trades @ (self.linear_cost + self.impact * np.sqrt(trades))
        return float(trading - np.sum(self.borrow_fee * np.minimum(weights, 0)))

    def objective(self, weights: Stocks) -> float:
        """The expected return, less the penalty for risk and all costs."""
        penalty = self.risk_aversion / 2 * self.risk(weights) ** 2
        return float(self.forecast @ weights - penalty - self.costs(weights))


@dataclass(frozen=True, eq=False)
class Solution:
    """The best weights, and what each limit does to them.

    Parameters
    ----------
    weights : A stock that is not traded, not held or at a bound has exactly that weight.
    prices : By limit, each level's shadow price: the objective's gain for each unit by which the
        level's range moves up. It is positive at an upper end and negative at a lower one.
    at_limit : By limit, whether each level is at an end of its range.
    relaxed : By limit that had to give way, how far the weights break it, summed over its levels.
    steps : The number of Newton steps.
    """

    weights: Stocks
    prices: Mapping[str, Levels]
    at_limit: Mapping[str, Bool[np.ndarray, " L"]]
    relaxed: Mapping[str, float] = field(default_factory=dict)
    steps: int = 0

    @property
    def binding(self) -> dict[str, int]:
        """The limits that are reached, each with the number of its stocks or rows that reach it."""
        return {name: int(at.sum()) for name, at in self.at_limit.items() if at.any()}


class InfeasibleError(SettingsError):
    """No portfolio meets all the limits in `names`, though one does if any of them is dropped."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(tuple(names))  # Only the names, so that it can cross between processes.
        self.names = tuple(names)

    def __str__(self) -> str:
        if len(self.names) == 1:
            return f"No portfolio meets the limit {self.names[0]}.\nLoosen it or drop it."
        names = listed(self.names, most=12)
        return f"No portfolio meets these limits together: {names}.\nLoosen or drop one of them."


class SolverError(CavbError):
    """The optimiser found no weights that it can vouch for."""


def _check(condition: object, name: str, rule: str) -> None:
    require(condition, f"The optimiser cannot use its input {name}.\nIt must be {rule}.")


def _check_limit(limit: Limit, stocks: int) -> None:
    levels = stocks if isinstance(limit, Bounds) else 1
    if isinstance(limit, Linear):
        levels = len(limit.rows)
        fits = limit.rows.shape[1:] == (stocks,) and np.isfinite(limit.rows).all()
        _check(fits, limit.name, "rows with one finite number for each stock")
    elif not isinstance(limit, Bounds):
        _check(np.all(limit.lower == -np.inf), limit.name, "an upper limit only")
    for end in (limit.lower, limit.upper):
        _check(np.shape(end) in ((), (levels,)), limit.name, "one range, or one for each level")
    numbers = np.all(limit.lower < np.inf) and np.all(limit.upper > -np.inf)
    _check(numbers, limit.name, "a range of numbers")
    if isinstance(limit, RiskCeiling):
        _check(0 < limit.upper < np.inf, limit.name, "positive and finite")
    if isinstance(limit, Turnover):
        _check(0 <= limit.forced < np.inf, limit.name, "given a forced sale of zero or more")
