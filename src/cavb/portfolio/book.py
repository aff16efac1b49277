"""A portfolio that is traded month by month."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import RiskModel
from cavb.panel import CrossSection, Panel
from cavb.portfolio.backtest import Holdings, backtest, sharpe_ratio
from cavb.portfolio.costs import ProportionalCost
from cavb.portfolio.limits import beyond_microcaps
from cavb.portfolio.policies import Rule
from cavb.settings.study import StudySettings


@dataclass(eq=False)
class Book:
    """It keeps the positions and what they earned. Its policy is shown only the past."""

    panel: Panel
    settings: StudySettings
    months: list[Holdings] = field(default_factory=list)

    def trade(
        self, rule: Rule, risk: RiskModel, month: CrossSection, forecast: Float[np.ndarray, " N"]
    ) -> None:
        past, settings = month.past, self.settings
        t, held = past.month - self.panel.first_month, np.zeros(len(self.panel.ids))
        for last in self.months[-1:]:
            held[last.stocks] = last.drifted
        stocks = self.panel.stocks[self.panel.rows(t, t + 1)]
        if not settings.microcaps:
            allowed = beyond_microcaps(past.caps, settings.microcap_share)
            forecast = np.where(allowed, forecast, np.nan)
        policy = rule.policy(ProportionalCost(settings.cost_bps))
        weights = policy.weights(past, forecast, risk, held[stocks])
        self.months.append(Holdings(stocks, weights, month.returns, float(self.panel.risk_free[t])))

    @property
    def weights(self) -> Float64[np.ndarray, " rows"]:
        return np.concatenate([month.weights for month in self.months])

    @property
    def sharpe(self) -> float:
        """After costs."""
        return sharpe_ratio(backtest(self.months, self.settings.cost_bps).net)
