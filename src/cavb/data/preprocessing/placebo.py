"""A panel in which no characteristic can tell one stock's return from another's."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from cavb.panel import Panel
from cavb.panel.monthly import monthly_moments


def shuffled(panel: Panel, seed: int) -> Panel:
    """Each month's returns, dealt out again among the stocks that have one.

    Each calendar month has its own random stream, so a longer panel changes no earlier month.
    """
    returns = panel.returns.copy()
    for t in range(len(panel)):
        month = returns[panel.rows(t, t + 1)]
        observed = ~np.isnan(month)
        rng = np.random.default_rng([seed, panel.first_month + t])
        month[observed] = rng.permutation(month[observed])
    with threadpool_limits(1):  # The number of BLAS threads changes the last bits of a sum.
        moments = monthly_moments(panel.characteristics, returns, panel.offsets)
    return replace(panel, returns=returns, moments=moments)
