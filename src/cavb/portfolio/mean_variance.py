"""Long-short weights that weigh a forecast against risk and against the cost of trading."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance, Policy, RiskModel
from cavb.panel import Past
from cavb.portfolio.backtest import FEWEST_HELD
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import rule_limits
from cavb.portfolio.optimiser import Linear, Problem, solve
from cavb.risk.full import with_forecast

Stocks = Float[np.ndarray, " N"]

# The yearly volatility that the model expects of the portfolio, before costs and caps reduce it.
TARGET_VOLATILITY = 0.1


@dataclass(frozen=True)
class MeanVariance(Policy):
    """Weighs the forecast against risk, and against a `multiple` of the cost of trading.

    Longs equal shorts. Its aversion to risk would, with no costs or caps, meet the target.
    """

    costs: TradingCosts
    multiple: float

    def weights(
        self, past: Past, forecast: Stocks, risk: RiskModel, held: Stocks
    ) -> Float64[np.ndarray, " N"]:
        weights, known = np.zeros(len(held)), ~np.isnan(forecast)
        if known.sum() < FEWEST_HELD or np.ptp(forecast[known]) == 0:
            return weights
        free, aversion = _without_costs(risk, past, forecast)
        if aversion < 1e-6:
            return weights
        costly = replace(
            free,
            risk_aversion=aversion,
            held=held[known],
            linear_cost=self.multiple * self.costs.linear(past)[known],
            impact=self.multiple * self.costs.impact(past)[known],
            borrow_fee=self.costs.monthly_fee,
            limits=[*free.limits, *rule_limits(past, known, held, self.costs.aum)],
        )
        weights[known] = solve(costly).weights
        return weights


# The rules of every multiple ask for the same month's and forecast's in turn.
_LATEST: WeakKeyDictionary[Covariance, tuple[bytes, Problem, float]] = WeakKeyDictionary()


def _without_costs(risk: RiskModel, past: Past, forecast: Stocks) -> tuple[Problem, float]:
    """The problem with no costs or caps, and the aversion at which it would meet the target."""
    month, known = risk.covariance(past), ~np.isnan(forecast)
    if (latest := _LATEST.get(month)) and latest[0] == forecast.tobytes():
        return latest[1:]
    covariance = _given(month, forecast)
    free = Problem(
        forecast[known],
        covariance.standardised_exposures[known],
        covariance.specific_variance[known],
        risk_aversion=1.0,
        limits=[Linear("net", np.ones(known.sum()), lower=0, upper=0)],
    )
    # With an aversion of 1, the expected return is the squared Sharpe ratio and the variance.
    aversion = np.sqrt(12 * max(free.forecast @ solve(free).weights, 0)) / TARGET_VOLATILITY
    _LATEST[month] = forecast.tobytes(), free, aversion
    return free, aversion


def covariance_given(risk: RiskModel, past: Past, forecast: Stocks) -> Covariance:
    """With the risk of the forecast's own direction, if the model has a factor for that."""
    return _given(risk.covariance(past), forecast)


def _given(covariance: Covariance, forecast: Stocks) -> Covariance:
    return with_forecast(covariance, forecast) if "forecast" in covariance.groups else covariance
