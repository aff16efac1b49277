"""What stocks' past residuals say about which of them move together.

Each function takes standardised residuals, with a column for each month, the latest first, and NaN
where a stock had none. Stocks in one industry or supply chain have like residuals, so this finds
groups that no column of the panel names.
"""

import numpy as np
from jaxtyping import Float, Float64

MONTHS_KEPT = 60
LIKENESS_MONTHS = 48
LATENT_FACTORS = 5
# A stock's likeness to others is shrunk as if it had this many more months like none of them.
PRIOR_MONTHS = 6


def latent_exposures(residuals: Float[np.ndarray, "N months"]) -> Float64[np.ndarray, "N latent"]:
    """To the principal components of the residuals, as factors with a variance of one.

    Each keeps only the variance that it has beyond the median component's, which is noise.
    """
    recent = np.nan_to_num(residuals[:, :LIKENESS_MONTHS]).astype(np.float64)
    values, vectors = np.linalg.eigh(recent.T @ recent)
    found = values[values > 1e-6]
    if not len(found):
        return np.zeros((len(residuals), LATENT_FACTORS))
    largest = values[-LATENT_FACTORS:].clip(1e-6)
    beyond_noise = (1 - np.median(found) / largest).clip(0)
    return recent @ vectors[:, -LATENT_FACTORS:] * np.sqrt(beyond_noise / recent.any(axis=0).sum())


def peer_returns(
    residuals: Float[np.ndarray, "N months"], returns: Float[np.ndarray, "N columns"]
) -> Float[np.ndarray, "N columns"]:
    """The other stocks' `returns`, each weighted by its residuals' correlation with one's own.

    The latest month is left out of the correlation, since it is among the returns.
    """
    earlier = np.nan_to_num(residuals[:, 1 : 1 + LIKENESS_MONTHS])
    units = earlier / np.sqrt((earlier**2).sum(axis=1, keepdims=True) + PRIOR_MONTHS)
    return units @ (units.T @ returns) - (units**2).sum(axis=1, keepdims=True) * returns
