"""The risk of any holdings, and where it comes from."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import FACTOR_GROUPS, Covariance


@dataclass(frozen=True, eq=False)
class HoldingsRisk:
    """A portfolio's monthly risk. All but the first and third are of its active weights.

    Attributes
    ----------
    volatility : Of its return.
    tracking_error : The volatility of its return less the benchmark's, if there is one.
    beta : To the benchmark, or else to the equal-weighted market.
    exposures : To each factor.
    by_stock : Each stock's contribution. They add up to the tracking error.
    by_factor, specific : The factors' contributions and that of specific risk, which do too.
    by_group : Those same contributions, summed for each group of factors and for "specific".
    """

    volatility: float
    tracking_error: float
    beta: float
    exposures: Float64[np.ndarray, " K"]
    by_stock: Float64[np.ndarray, " N"]
    by_factor: Float64[np.ndarray, " K"]
    specific: float
    by_group: dict[str, float]


def holdings_risk(
    covariance: Covariance,
    weights: Float[np.ndarray, " N"],
    benchmark: Float[np.ndarray, " N"] | None = None,
) -> HoldingsRisk:
    """A part's contribution is its covariance with the whole, over the whole's volatility."""
    weights = np.asarray(weights, np.float64)
    active = weights if benchmark is None else weights - benchmark
    exposures, by_stock = active @ covariance.exposures, active * covariance.times(active)
    tracking_error = float(np.sqrt(max(by_stock.sum(), 0)))
    scale = 1 / tracking_error if tracking_error else 0.0
    by_factor = scale * exposures * (covariance.factors @ exposures)
    specific = scale * float(active**2 @ covariance.specific_variance)
    groups = np.array(covariance.groups)
    by_group = {group: float(by_factor[groups == group].sum()) for group in FACTOR_GROUPS}
    return HoldingsRisk(
        volatility=float(np.sqrt(max(weights @ covariance.times(weights), 0))),
        tracking_error=tracking_error,
        beta=float(covariance.betas(benchmark) @ weights),
        exposures=exposures,
        by_stock=scale * by_stock,
        by_factor=by_factor,
        specific=specific,
        by_group=by_group | {"specific": specific},
    )
