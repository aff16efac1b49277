"""What each seed of an ensemble would have scored alone."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float32

from cavb.evaluation.r2 import pooled_r2
from cavb.evaluation.sample import Sample
from cavb.portfolio.backtest import sharpe_ratio
from cavb.storage.tables import SEED_SCORES, Part


def seed_scores(sample: Sample, months: list[Float32[np.ndarray, "seeds 2 N"]]) -> Iterator[Part]:
    """From each seed's fitted returns and forecasts. The rows are in the order of the seeds.

    There are none if a seed failed in some window.
    """
    if len(months) != len(sample.whole) or len({len(month) for month in months}) > 1:
        return
    scores = []
    for fitted, forecast in np.concatenate(months, axis=-1):
        losses = sample.squares(forecast), sample.squares(forecast, demean=True)
        total = np.nan if np.isnan(fitted).all() else pooled_r2(*sample.squares(fitted))
        gross = sample.backtest(sample.ends(forecast, np.ones(len(forecast)))[1]).gross
        scores.append([total, *(pooled_r2(*each) for each in losses), sharpe_ratio(gross)])
    yield "seeds.csv", dict(zip(SEED_SCORES, np.transpose(scores), strict=True))
