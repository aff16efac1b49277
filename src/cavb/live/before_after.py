"""The risk of the holdings before the trades, and after them."""

import numpy as np
import polars as pl

from cavb.live.holdings_risk import with_strangers
from cavb.live.rebalance import Rebalance
from cavb.risk.full import holdings_risk


def before_and_after(rebalance: Rebalance) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The measures of risk, and the active exposures from the largest down.

    A holding that has left the panel counts as risky, as in `Forecast.risk`.
    """
    covariance, benchmark, held = rebalance.covariance, rebalance.benchmark, rebalance.held
    measures, exposures = {}, {"group": covariance.groups, "factor": covariance.names}
    for when, weights, others in (
        ("before", held.weights, [*held.departed.values()]),
        ("after", rebalance.weights, []),
    ):
        every = np.append(weights, others)
        index = None if benchmark is None else np.pad(benchmark, (0, len(others)))
        risk = holdings_risk(with_strangers(covariance, len(others)), every, index)
        active = {} if benchmark is None else {"tracking_error": np.sqrt(12) * risk.tracking_error}
        measures[when] = {
            "volatility": np.sqrt(12) * risk.volatility,
            **active,
            "beta": risk.beta,
            "leverage": np.abs(every).sum(),
            "net": every.sum(),
            "names": np.count_nonzero(every),
            "largest_weight": np.abs(every).max(),
        }
        exposures[when] = risk.exposures.tolist()
    columns = {when: np.array([*each.values()], float) for when, each in measures.items()}
    ranked = pl.DataFrame(exposures).sort(
        pl.col("after").abs(), descending=True, maintain_order=True
    )
    return pl.DataFrame({"measure": [*measures["after"]], **columns}), ranked
