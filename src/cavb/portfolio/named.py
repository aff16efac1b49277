"""The policy of a named portfolio: the best return after costs within a manager's limits."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Float64

from cavb.contracts import Covariance, Policy, RiskModel
from cavb.panel import Past
from cavb.portfolio.backtest import FEWEST_HELD
from cavb.portfolio.benchmark import benchmark_weights, default_benchmark
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import investable
from cavb.portfolio.mean_variance import covariance_given
from cavb.portfolio.named_limits import RELAX_ORDER, MonthLimits, risk_target
from cavb.portfolio.optimiser import Problem, solve
from cavb.portfolio.schedule import is_due
from cavb.settings.portfolio import PortfolioSettings
from cavb.settings.study import StudySettings

Stocks = Float[np.ndarray, " N"]

# The months of the forecast's return that a trade is expected to earn before it is undone.
HOLDING_MONTHS = 1.5
# Risk is taken up to the target only while it is expected to earn this much a year for each unit.
# So with no view the portfolio goes back to its benchmark, and the best weights are unique.
LEAST_RATIO = 0.2
# A manager who names a target means to use it. Forecasts that lie closer together than this share
# of the stocks' specific volatility are then stretched to it, or costs would stop every trade.
LEAST_SKILL = 0.03


@dataclass(frozen=True, eq=False)
class Decision:
    """One month's weights, and what the limits did to them.

    Attributes
    ----------
    weights, start : What to hold, and what to trade from: the holdings, or else the benchmark.
    benchmark : Its weights; all zero if there is none.
    binding : The limits that are reached, each with its number of stocks or rows that reach it.
    relaxed : The limits that had to give way, each with how far, summed over its stocks or rows.
    rebalanced : False in a month between two rebalancings, when no limit is enforced.
    """

    weights: Float64[np.ndarray, " N"]
    start: Float64[np.ndarray, " N"]
    benchmark: Float64[np.ndarray, " N"]
    binding: dict[str, int] = field(default_factory=dict)
    relaxed: dict[str, float] = field(default_factory=dict)
    rebalanced: bool = False


@dataclass(frozen=True)
class NamedPortfolio(Policy):
    """It keeps nothing between months, so a backtest and a later forecast give the same weights.

    With a `microcap_share`, the smallest stocks that make up that share of the cap are not held.
    """

    settings: PortfolioSettings
    costs: TradingCosts
    rebalance_months: int = 1
    microcap_share: float | None = None

    @classmethod
    def of(cls, name: str, study: StudySettings, volatilities: RiskModel) -> Self:
        """One of a study's portfolios. `volatilities` is the risk model behind market impact."""
        own, costs = study.portfolio[name], TradingCosts.of(study, volatilities, name)
        return cls(own, costs, own.rebalance_months or study.rebalance_months, study.screened_share)

    def weights(
        self, past: Past, forecast: Stocks, risk: RiskModel, held: Stocks
    ) -> Float64[np.ndarray, " N"]:
        return self.decide(past, forecast, risk, held).weights

    def benchmark(self, past: Past) -> Float64[np.ndarray, " N"]:
        if not self.settings.is_invested:
            return np.zeros(len(past.ids))
        kind = self.settings.benchmark or default_benchmark(past)
        return benchmark_weights(kind, past, self.microcap_share)

    def idle(self, past: Past, held: Stocks, departed: float) -> Decision:
        """The decision not to trade."""
        benchmark = self.benchmark(past)
        start = held.astype(np.float64) if held.any() or departed else benchmark
        return Decision(start, start, benchmark)

    def decide(
        self,
        past: Past,
        forecast: Stocks,
        risk: RiskModel,
        held: Stocks,
        departed: float = 0.0,
        allowed: Bool[np.ndarray, " N"] | None = None,
    ) -> Decision:
        """The month's weights. Limits that conflict give way in the `RELAX_ORDER`.

        Parameters
        ----------
        past, forecast, risk, held : As for any policy. A stock whose forecast is NaN is held at
            its weight in the benchmark.
        departed : The sum of the absolute weights of holdings that are not among `past.ids`.
            They are sold, which counts as turnover.
        allowed : The stocks that may be held; by default all.
        """
        idle = self.idle(past, held, departed)
        if not len(held) or not is_due(past.month, self.rebalance_months, held):
            return idle
        allowed = investable(past, self.microcap_share) & (True if allowed is None else allowed)
        problem = self.problem(past, forecast, risk, idle, departed, allowed)
        solution = solve(problem, RELAX_ORDER)
        # The budget is always at its limit, which tells nothing.
        binding = {name: count for name, count in solution.binding.items() if name != "budget"}
        relaxed = dict(solution.relaxed)
        return Decision(solution.weights, idle.start, idle.benchmark, binding, relaxed, True)

    def problem(
        self,
        past: Past,
        forecast: Stocks,
        risk: RiskModel,
        idle: Decision,
        departed: float,
        allowed: Bool[np.ndarray, " N"],
    ) -> Problem:
        """What the optimiser is asked."""
        known = allowed & ~np.isnan(forecast)
        known &= known.sum() >= FEWEST_HELD
        # In the precision in which a study stores them, so that a later forecast agrees with it.
        forecast = np.where(known, forecast.astype(np.float32), np.nan).astype(np.float64)
        covariance, target = covariance_given(risk, past, forecast), risk_target(self.settings)
        stocks = idle.benchmark, idle.start, departed, allowed, known
        problem = Problem(
            self._views(forecast, covariance),
            covariance.standardised_exposures,
            covariance.specific_variance,
            risk_aversion=float(LEAST_RATIO / np.sqrt(12) / target.upper),
            held=idle.start,
            benchmark=idle.benchmark * (target.name == "tracking_error"),
            limits=list(MonthLimits(self.settings, self.costs.aum, past, covariance, *stocks)),
        )
        return problem if self.settings.ignore_costs else replace(problem, **self._costs(past))

    def _views(self, forecast: Stocks, covariance: Covariance) -> Float64[np.ndarray, " N"]:
        """The forecasts less their mean, since the sum of the weights is fixed."""
        views, known = np.zeros(len(forecast)), ~np.isnan(forecast)
        if not known.any() or np.ptp(forecast[known]) == 0:
            return views
        views[known] = forecast[known] - forecast[known].mean()
        if self.settings.volatility or self.settings.tracking_error:
            least = LEAST_SKILL * np.sqrt(covariance.specific_variance[known]).mean()
            views *= max(least / views[known].std(), 1)
        return views

    def _costs(self, past: Past) -> dict[str, Any]:
        """A trade is paid for once and earns for months, so one month bears only its share."""
        months = self.settings.holding_months or HOLDING_MONTHS + (self.rebalance_months - 1) / 2
        return {
            "linear_cost": self.costs.linear(past) / months,
            "impact": self.costs.impact(past) / months,
            "borrow_fee": self.costs.monthly_fee,
        }
