"""One month's return and forecast risk of a portfolio, split among their sources."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.risk.full import holdings_risk

Stocks = Float[np.ndarray, " N"]

FACTOR_SOURCES = ("market", "sector", "characteristic")
# Selection is all that those leave: latent factors, the forecast's own direction, single stocks.
SOURCES = (*FACTOR_SOURCES, "selection")


@dataclass(frozen=True, eq=False)
class Attribution:
    """All but the beta are of the active weights: the portfolio's less any benchmark's.

    Attributes
    ----------
    returns : What each of the `SOURCES` earned. They add up to the active return before costs.
    risks : Each one's contribution to the forecast monthly volatility, to which they add up.
    beta : The forecast beta to the benchmark, or else to the equal-weighted market.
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
        earned, groups = risk.exposures * factors, np.array(covariance.groups)

        def split(total: float, by_factor: np.ndarray) -> dict[str, float]:
            parts = {source: float(by_factor[groups == source].sum()) for source in FACTOR_SOURCES}
            return parts | {"selection": total - sum(parts.values())}

        return cls(
            split(float(active @ np.nan_to_num(returns).astype(np.float64)), earned),
            split(risk.tracking_error, risk.by_factor),
            risk.beta,
            risk.exposures,
            earned,
            risk.by_factor,
        )

    @property
    def risk(self) -> float:
        return sum(self.risks.values())
