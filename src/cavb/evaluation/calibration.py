"""Whether quantiles are what they claim to be."""

import numpy as np
from jaxtyping import Float, Int


def count_below(
    realized: Float[np.ndarray, " rows"], quantiles: Float[np.ndarray, "rows J"]
) -> Int[np.ndarray, " J"]:
    """How many returns fell below each quantile. A missing return is below none."""
    return (realized[:, None] < quantiles).sum(axis=0)
