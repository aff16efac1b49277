"""Each stock's distribution of returns, with the full risk model's variance."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cavb.panel import Past
from cavb.risk.distribution import ReturnDistribution
from cavb.risk.full.design import by_rank
from cavb.risk.full.model import FullRisk
from cavb.risk.full.record import MONTHS_USED
from cavb.risk.specific import RESIDUAL_LEVELS

# The market's past shocks are joined by so many from a normal distribution.
PRIOR_MONTHS = 48

# Quantiles of each stock's specific return, on any scale, and their probabilities.
Shapes = tuple[Float[np.ndarray, "N J"], tuple[float, ...]]


def return_distribution(risk: FullRisk, past: Past, shapes: Shapes | None) -> ReturnDistribution:
    """A stock's factor risk has the shape of the market's past returns. Its specific risk has its
    own of the `shapes` or, without them, that of the residuals of stocks about as volatile."""
    covariance, (opening, earlier) = risk.covariance(past), risk.openings[past.month]
    market = np.array([month.market for month in risk.record.months[:earlier][-MONTHS_USED:]])
    normal = ndtri((np.arange(PRIOR_MONTHS) + 0.5) / PRIOR_MONTHS)
    if len(market) > 1 and market.std() > 0:
        normal = np.append(normal, (market - market.mean()) / market.std())
    shocks = normal[:, None] / normal.std(ddof=1)
    common = np.linalg.norm(covariance.standardised_exposures, axis=1, keepdims=True)

    volatility = opening.known.specific_volatility
    pooled = np.column_stack([by_rank(each, volatility) for each in opening.shapes.T])
    found = ReturnDistribution(common, shocks, *(shapes or (pooled, RESIDUAL_LEVELS)))
    scales = np.sqrt(covariance.specific_variance / found.covariance.specific_variance)
    return replace(found, specific=found.specific * scales[:, None])
