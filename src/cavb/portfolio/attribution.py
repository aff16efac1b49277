"""One month's return and forecast risk of a portfolio, split among their sources.

The market is the benchmark, or else all stocks with equal weights. Its part is the active beta
times its return. A factor's part is the exposure times what the market leaves of the factor's
return, so a tilt to calm stocks gets no credit for a fall in the market. Each part's contribution
to risk is its forecast covariance with the whole, over the whole's volatility.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.risk.full import holdings_risk

Stocks = Float[np.ndarray, " N"]

# The groups of factors whose members users know by name.
NAMED_GROUPS = ("sector", "characteristic")
# Selection is all that the others leave: latent factors, the forecast's direction, single stocks.
SOURCES = ("market", *NAMED_GROUPS, "selection")


@dataclass(frozen=True, eq=False)
class Attribution:
    """All but the beta are of the active weights: the portfolio's less any benchmark's.

    Attributes
    ----------
    returns : What each of the `SOURCES` earned. They add up to the active return before costs.
    risks : Each one's contribution to the forecast monthly volatility, to which they add up.
    beta : The portfolio's forecast beta to the market.
    exposures, factor_returns, factor_risks : For each factor, the exposure and its contributions.
    """

    returns: dict[str, float]
    risks: dict[str, float]
    beta: float
    exposures: Float64[np.ndarray, " K"]
    factor_returns: Float64[np.ndarray, " K"]
    factor_risks: Float64[np.ndarray, " K"]

    @classmethod
    def of(
        cls,
        weights: Stocks,
        benchmark: Stocks | None,
        covariance: Covariance,
        returns: Stocks,
        factors: Float[np.ndarray, " K"],
    ) -> Self:
        """From the month's stock `returns`, and the returns of the covariance's `factors`.

        A stock that reported no return earns zero, as it does in a backtest.
        """
        risk = holdings_risk(covariance, weights, benchmark)
        active = weights if benchmark is None else weights - benchmark
        active_beta = risk.beta - (benchmark is not None)
        market = np.ones(len(weights)) / len(weights) if benchmark is None else benchmark
        of_market = market @ covariance.exposures
        with_market = covariance.factors @ of_market
        variance = float(of_market @ with_market + market**2 @ covariance.specific_variance)
        factor_betas = with_market / (variance or np.inf)
        # A net investment is a bet on the market, and none on the sectors that make it up.
        exposures = risk.exposures - active.sum() * of_market

        def split(
            total: float, per_beta: float, per_factor: np.ndarray
        ) -> tuple[dict[str, float], np.ndarray]:
            """Given what a unit of beta, and of each factor, contributes to the `total`."""
            by_factor = exposures * (per_factor - factor_betas * per_beta)
            parts = {"market": active_beta * per_beta}
            parts |= {group: float(by_factor[groups == group].sum()) for group in NAMED_GROUPS}
            return parts | {"selection": total - sum(parts.values())}, by_factor

        groups, returns = np.array(covariance.groups), np.nan_to_num(returns).astype(np.float64)
        earned, factor_returns = split(float(active @ returns), float(market @ returns), factors)
        whole = risk.tracking_error or np.inf
        risks, factor_risks = split(
            risk.tracking_error,
            active_beta * variance / whole,
            covariance.factors @ risk.exposures / whole,
        )
        beta = risk.beta if variance else np.nan
        return cls(earned, risks, beta, exposures, factor_returns, factor_risks)

    @property
    def risk(self) -> float:
        return sum(self.risks.values())
