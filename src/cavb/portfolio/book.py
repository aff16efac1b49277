"""Portfolios that are traded month by month. Their policies are shown only the past."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import RiskModel
from cavb.errors import FitError
from cavb.panel import CrossSection, Panel, Past
from cavb.portfolio.backtest import Holdings, Quotes, backtest, sharpe_ratio
from cavb.portfolio.costs import Rates, TradingCosts
from cavb.portfolio.limits import investable
from cavb.portfolio.named import NamedPortfolio
from cavb.portfolio.optimiser import InfeasibleError, SolverError
from cavb.portfolio.policies import Rule
from cavb.portfolio.schedule import Periodic, is_due
from cavb.risk.characteristic.history import risk_history
from cavb.risk.full import full_risk
from cavb.settings.study import StudySettings

# In limits.csv, a month in which the optimiser did not converge, and so nothing was traded.
UNSOLVED = "unsolved"


@dataclass(eq=False)
class Book:
    """It keeps the positions and what they earned."""

    panel: Panel
    months: list[Holdings] = field(default_factory=list, kw_only=True)

    def held(self, past: Past) -> tuple[Float64[np.ndarray, " N"], float]:
        """The drifted weights of the month's stocks, and the absolute sum of all the others."""
        weights = np.zeros(len(self.panel.ids))
        for last in self.months[-1:]:
            weights[last.stocks] = last.drifted
        stocks = self._stocks(past)
        held, weights[stocks] = weights[stocks], 0
        return held, float(np.abs(weights).sum())

    def hold(self, month: CrossSection, weights: Float64[np.ndarray, " N"]) -> None:
        rate = float(self.panel.risk_free[month.past.month - self.panel.first_month])
        self.months.append(Holdings(self._stocks(month.past), weights, month.returns, rate))

    def follow(self, month: CrossSection, target: Float64[np.ndarray, " N"], every: int) -> None:
        """Trade to the `target` if the month is due, and else keep what is held."""
        held = self.held(month.past)[0]
        self.hold(month, target if is_due(month.past.month, every, held) else held)

    @property
    def weights(self) -> Float64[np.ndarray, " rows"]:
        return np.concatenate([month.weights for month in self.months])

    def _stocks(self, past: Past) -> np.ndarray:
        t = past.month - self.panel.first_month
        return self.panel.stocks[self.panel.rows(t, t + 1)]


@dataclass(eq=False)
class RuleBook(Book):
    """The book of a trading rule, which may change from window to window."""

    settings: StudySettings

    def trade(
        self, rule: Rule, risk: RiskModel, month: CrossSection, forecast: Float[np.ndarray, " N"]
    ) -> None:
        past, settings = month.past, self.settings
        forecast = np.where(investable(past, settings.screened_share), forecast, np.nan)
        costs = TradingCosts.of(settings, impact_risk(self.panel))
        policy = Periodic(rule.policy(costs), settings.rebalance_months)
        try:
            self.hold(month, policy.weights(past, forecast, risk, self.held(past)[0]))
        except SolverError as error:  # Only this model then fails, and not the whole study.
            raise FitError(f"its {rule.kind} rule has no solution in {past.date:%Y-%m}") from error

    def sharpe(self, quotes: list[Quotes]) -> float:
        """After costs, given those months' `quotes`."""
        return sharpe_ratio(backtest(self.months, quotes).net(TradingCosts.of(self.settings)))


@dataclass(eq=False)
class NamedBook(Book):
    """The book of a named portfolio.

    `opening` is what it held before its first month, and `limits` has the rows of limits.csv.
    """

    policy: NamedPortfolio
    opening: Holdings | None = None
    limits: list[dict[str, Any]] = field(default_factory=list)

    def trade(
        self, risk: RiskModel, month: CrossSection, forecast: Float[np.ndarray, " N"]
    ) -> None:
        held, departed = self.held(month.past)
        try:
            found = self.policy.decide(month.past, forecast, risk, held, departed)
        except (SolverError, InfeasibleError):  # One month is no reason to lose a whole study.
            found = replace(self.policy.idle(month.past, held, departed), relaxed={UNSOLVED: 1.0})
        self.hold(month, found.weights)
        if len(self.months) == 1:
            self.opening = replace(self.months[0], weights=found.start)
        elif most := self.policy.settings.max_turnover:
            # Stocks leave in months that are not optimised too, and a whole market can be absent.
            excess = float(np.abs(found.weights - held).sum() + departed - most)
            if excess > 1e-7:
                found = replace(found, relaxed={**found.relaxed, "max_turnover": excess})
        self.limits += [
            {
                "month": month.past.date,
                "limit": name,
                "binding": found.binding.get(name, 0),
                "relaxed": found.relaxed.get(name, np.nan),
            }
            for name in found.binding | found.relaxed
        ]


def impact_risk(panel: Panel) -> RiskModel | None:
    """The model of the volatilities behind market impact; None if no volume is known."""
    return risk_history(panel) if panel.has("volumes") else None


def rule_risk(rule: Rule, panel: Panel) -> RiskModel:
    return risk_history(panel) if rule.kind == "banded" else full_risk(panel)


def quotes_of(panel: Panel, months: range, impact: bool = True) -> list[Quotes]:
    """What the market charged in these months; none if the panel has no spreads or volumes.

    Without `impact`, the risk model is not run.
    """
    if (risk := impact_risk(panel) if impact else None) is None and not panel.has("spreads"):
        return []
    return [
        Quotes(panel.stocks[panel.rows(t, t + 1)], Rates.of(panel.sections[t].past, risk))
        for t in months
    ]
