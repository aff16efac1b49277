"""Trading costs. Every cost in a backtest, a policy, a report or a forecast is computed here.

A trade of a share x of the capital costs

    x · (bps / 10,000 + spread / 2 + coefficient · daily volatility · √(x · AUM / daily volume)),

and a short position pays a twelfth of the borrowing fee each month.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import CostModel, RiskModel
from cavb.panel import Past
from cavb.portfolio.liquidity import daily_volumes, half_spreads
from cavb.settings.study import StudySettings

Amount = TypeVar("Amount", bound=Any)
TRADING_DAYS = 21


class Rates(NamedTuple):
    """What the market charges for each stock, whatever the settings.

    `unit_impact` is the impact of trading all the capital, at an AUM and a coefficient of one.
    """

    half_spread: Float64[np.ndarray, " N"]
    unit_impact: Float64[np.ndarray, " N"]

    @classmethod
    def of(cls, past: Past, risk: RiskModel | None) -> Self:
        """There is no impact without volumes, or without a `risk` model for the volatilities."""
        return cls(half_spreads(past), _unit_impact(past, risk))

    def paid(self, trades: Float[np.ndarray, "*portfolios N"]) -> tuple[np.ndarray, np.ndarray]:
        """Each trade's spread and unit impact."""
        sizes = np.abs(trades)
        return self.half_spread * sizes, self.unit_impact * sizes * np.sqrt(sizes)


@dataclass(frozen=True)
class TradingCosts(CostModel):
    """A commission, half the spread, square-root impact and a borrowing fee.

    Parameters
    ----------
    bps : The commission on each dollar bought or sold, in basis points.
    aum : The capital, in the currency of the volumes. Without it there is no impact.
    borrow_fee : For a year, on each dollar sold short.
    impact_coefficient : The days' volatility that it costs to trade one day's volume.
    risk : The model of the stocks' volatilities, which impact needs.
    """

    bps: float
    aum: float | None = None
    borrow_fee: float = 0.0
    impact_coefficient: float = 1.0
    risk: RiskModel | None = field(default=None, compare=False)

    @classmethod
    def of(
        cls,
        settings: StudySettings | Mapping[str, Any],
        risk: RiskModel | None = None,
        portfolio: str | None = None,
    ) -> Self:
        """From a study's settings or its manifest's. A named `portfolio`'s own come first."""
        study = _as_mapping(settings)
        own = _as_mapping(study.get("portfolio", {}).get(portfolio, {}))
        given = {
            name: each[name]
            for each in (study, own)
            for name in ("aum", "borrow_fee", "impact_coefficient")
            if each.get(name) is not None
        }
        return cls(study["cost_bps"], risk=risk, **given)

    def cost(self, trades: Float[np.ndarray, " N"], past: Past) -> Float[np.ndarray, " N"]:
        sizes = np.abs(trades)
        return self.linear(past) * sizes + self.impact(past) * sizes**1.5

    def linear(self, past: Past) -> Float64[np.ndarray, " N"]:
        """The cost of each dollar traded, whatever the trade's size."""
        return self.of_turnover(1.0) + half_spreads(past)

    def impact(self, past: Past) -> Float64[np.ndarray, " N"]:
        """The cost of a change in weight is this times its size to the power 1.5."""
        return self._impact_scale * _unit_impact(past, self.risk if self.aum else None)

    @property
    def monthly_fee(self) -> float:
        return self.borrow_fee / 12

    def of_turnover(self, turnover: Amount) -> Amount:
        """The commission, for a number, an array or a column of the dollars bought plus sold."""
        return turnover * self.bps / 10_000

    def charges(
        self, turnover: Amount, spread: Amount, unit_impact: Amount, short: Amount
    ) -> dict[str, Amount]:
        """Each kind of cost, from the parts that a backtest records."""
        return {
            "commission": self.of_turnover(turnover),
            "spread": spread,
            "impact": unit_impact * self._impact_scale,
            "borrowing": short * self.monthly_fee,
        }

    @property
    def _impact_scale(self) -> float:
        return float(self.impact_coefficient * np.sqrt(self.aum or 0))


def _unit_impact(past: Past, risk: RiskModel | None) -> Float64[np.ndarray, " N"]:
    if risk is None or not len(past.ids) or (volumes := daily_volumes(past)) is None:
        return np.zeros(len(past.ids))
    # A stock that did not trade at all is as dear as the one that traded least.
    volumes = volumes.clip(min=volumes.min(where=volumes > 0, initial=np.inf))
    return risk.covariance(past).volatility / np.sqrt(TRADING_DAYS * volumes)


def _as_mapping(settings: Any) -> Mapping[str, Any]:
    return settings if isinstance(settings, Mapping) else vars(settings)
