"""One month's step from the holdings to new weights, by the very policy of a backtest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float64

from cavb.contracts import Covariance
from cavb.live.conflicts import refuse_conflict
from cavb.live.forecast import NextMonth
from cavb.live.held import Held
from cavb.live.mandate import Mandate
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import rule_limits
from cavb.portfolio.mean_variance import covariance_given
from cavb.portfolio.named import Decision, NamedPortfolio
from cavb.portfolio.optimiser import Problem
from cavb.portfolio.schedule import Periodic, is_due


@dataclass(frozen=True, eq=False)
class Rebalance:
    """The `decision` that the `mandate` leads to, from what is `held`.

    Attributes
    ----------
    allowed : The stocks that may be held.
    problem : It has the limits of the portfolio or the rule, over all the month's stocks.
    """

    month: NextMonth
    mandate: Mandate
    held: Held
    allowed: Bool[np.ndarray, " N"]
    costs: TradingCosts
    decision: Decision
    problem: Problem

    @classmethod
    def of(
        cls,
        month: NextMonth,
        mandate: Mandate,
        held: Held,
        allowed: Bool[np.ndarray, " N"],
        relax: bool,
    ) -> Self:
        """Limits that conflict are an error, unless drift is the cause or they may `relax`."""
        volatilities = month.shared_risk if month.model.risk_state else month.portfolio_risk
        costs = TradingCosts.of(mandate.settings, volatilities, mandate.name)
        if mandate.rule:
            found = _by_rule(month, mandate, held, allowed, costs)
            return cls(month, mandate, held, allowed, costs, *found)
        policy = NamedPortfolio.of(mandate.name, mandate.settings, volatilities)
        known = month.past, month.forecast, month.portfolio_risk
        decision = policy.decide(*known, held.weights, held.sold, allowed)
        problem = policy.problem(*known, decision, held.sold, allowed)
        if decision.relaxed and not relax:
            refuse_conflict(problem, decision, mandate, held)
        return cls(month, mandate, held, allowed, costs, decision, problem)

    @property
    def weights(self) -> Float64[np.ndarray, " N"]:
        return self.decision.weights

    @property
    def benchmark(self) -> Float64[np.ndarray, " N"] | None:
        return self.decision.benchmark if self.decision.benchmark.any() else None

    @property
    def covariance(self) -> Covariance:
        """The one that a named portfolio's limits are measured with."""
        month = self.month
        forecast = np.where(self.allowed, month.forecast, np.nan)
        covariance = covariance_given(month.portfolio_risk, month.past, forecast)
        if covariance.groups:
            return covariance
        names = tuple(f"factor_{number + 1}" for number in range(len(covariance.factors)))
        return replace(covariance, names=names, groups=("latent",) * len(names))


def _by_rule(
    month: NextMonth, mandate: Mandate, held: Held, allowed: np.ndarray, costs: TradingCosts
) -> tuple[Decision, Problem]:
    rule, past, every = mandate.rule, month.past, mandate.rebalance_months
    assert rule is not None
    risk = month.shared_risk if rule.kind == "banded" else month.portfolio_risk
    forecast, start = np.where(allowed, month.forecast, np.nan), held.weights
    weights = Periodic(rule.policy(costs), every).weights(past, forecast, risk, start)
    zeros, known = np.zeros(len(start)), ~np.isnan(forecast)
    decision = Decision(weights, start, zeros, rebalanced=is_due(past.month, every, start))
    limits = []
    if rule.kind in ("banded", "mean_variance") and known.any():
        positions, leverage = rule_limits(past, known, start, costs.aum)
        lower, upper = np.full((2, len(start)), [[-np.inf], [np.inf]])
        lower[known], upper[known] = positions.lower, positions.upper
        limits = [replace(positions, lower=lower, upper=upper), leverage]
    return decision, Problem(zeros, zeros[:, None], zeros, held=start, limits=limits)
