"""A made-up month and a made-up risk model, for testing a policy by itself."""

import numpy as np

from cavb.contracts import Covariance
from cavb.panel import Past


def past_of(stocks, month=2000 * 12, earlier=(), **sides):
    ranks = np.linspace(-1, 1, stocks, dtype=np.float32)[:, None]
    ids = np.array([f"s{number:04}" for number in range(stocks)], str)
    sides = {name: np.asarray(values) for name, values in sides.items()}
    return Past(month, ids, ("size",), ranks, 0.05, np.zeros((1, 0)), earlier, **sides)


class Given:
    """The same covariance in every month."""

    def __init__(self, exposures, variances):
        self.known = Covariance(exposures, np.eye(exposures.shape[1]), variances)

    def covariance(self, past):
        return self.known
