"""Long-short weights that weigh a forecast against risk and against the cost of trading."""

from dataclasses import dataclass, replace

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
        covariance = covariance_given(risk, past, forecast)
        neutral = Linear("net", np.ones(known.sum()), lower=0, upper=0)
        free = Problem(
            forecast[known],
            covariance.standardised_exposures[known],
            covariance.specific_variance[known],
            risk_aversion=1.0,
            limits=[neutral],
        )
        # With an aversion of 1, the expected return is the squared Sharpe ratio and the variance.
        aversion = np.sqrt(12 * max(free.forecast @ solve(free).weights, 0)) / TARGET_VOLATILITY
        if aversion < 1e-6:
            return weights
        costly = replace(
            free,
            risk_aversion=aversion,
            held=held[known],
            linear_cost=self.multiple * self.costs.linear(past)[known],
            impact=self.multiple * self.costs.impact(past)[known],
            borrow_fee=self.costs.monthly_fee,
            limits=[neutral, *rule_limits(past, known, held, self.costs.aum)],
        )
        weights[known] = solve(costly).weights
        return weights


def covariance_given(risk: RiskModel, past: Past, forecast: Stocks) -> Covariance:
    """With the risk of the forecast's own direction, if the model has a factor for that."""
    covariance = risk.covariance(past)
    return with_forecast(covariance, forecast) if "forecast" in covariance.groups else covariance
