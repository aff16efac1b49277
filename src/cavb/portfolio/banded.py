"""The default portfolio: hedged weights that follow the forecast, and trade only if that pays."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Policy, RiskModel
from cavb.panel import Past
from cavb.portfolio.backtest import FEWEST_HELD
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import MAX_LEVERAGE, rule_limits
from cavb.portfolio.optimiser import Linear, Problem, solve

# The weight of factor risk beside specific risk. Much of a forecast is a tilt towards factors that
# do earn a premium, and hedging them in full would give that up.
FACTOR_AVERSION = 0.25
# Without costs, longs plus shorts times the stocks' mean specific volatility would be this: a
# dollar a side among stocks of 7.5% a month, and less when markets are turbulent.
RISK_BUDGET = 0.15


@dataclass(frozen=True)
class Banded(Policy):
    """Each weight implies a forecast. A stock trades only if its own has moved from that by more
    than `multiple` times the cost, and then only to the edge of that band.

    So the portfolio of a forecast that is small beside the cost trades little. Longs equal shorts.
    """

    costs: TradingCosts
    multiple: float

    def weights(
        self,
        past: Past,
        forecast: Float[np.ndarray, " N"],
        risk: RiskModel,
        held: Float[np.ndarray, " N"],
    ) -> Float64[np.ndarray, " N"]:
        weights, known = np.zeros(len(held)), ~np.isnan(forecast)
        if (stocks := int(known.sum())) < FEWEST_HELD or np.ptp(forecast[known]) == 0:
            return weights
        covariance = risk.covariance(past)
        volatility = np.sqrt(covariance.specific_variance[known])
        neutral = Linear("net", np.ones(stocks), lower=0, upper=0)
        # A calm stock's forecast is no surer than another's, so its variance is shrunk to the mean.
        free = Problem(
            forecast[known],
            np.sqrt(FACTOR_AVERSION) * covariance.standardised_exposures[known],
            volatility * volatility.mean(),
            risk_aversion=1.0,
            limits=[neutral],
        )
        aim = min(RISK_BUDGET / volatility.mean(), MAX_LEVERAGE)
        costly = replace(
            free,
            risk_aversion=np.abs(solve(free).weights).sum() / aim,
            held=held[known],
            linear_cost=self.multiple * self.costs.linear(past)[known],
            impact=self.multiple * self.costs.impact(past)[known],
            borrow_fee=self.costs.monthly_fee,
            limits=[neutral, *rule_limits(past, known, held, self.costs.aum)],
        )
        weights[known] = solve(costly).weights
        return weights
