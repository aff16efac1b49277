"""Panels whose rows were filtered on a column, such as to small stocks or to prices above $5.

A stock that crosses the cutoff has no next row, and so loses the very return that took it across.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cavb.data.quality.audit.evidence import Evidence
from cavb.errors import DataError

# The outermost share of the stocks, by a column, in which a cutoff shows.
EDGE = 0.02


class Cutoff(NamedTuple):
    """The share of stocks with no next row: at one `side` of a column, and in its middle."""

    rate: float
    usual: float
    side: str

    def error(self, panel: str, column: str) -> DataError:
        return DataError(
            f"{panel} seems to have been filtered on {column}: {self.rate:.0%} of the stocks with "
            f"its {self.side} values have no row a month later, against {self.usual:.1%} in the "
            "middle, and many come back. The returns that took them across the cutoff are missing, "
            "which biases every score.\nKeep all the rows, and mark those that pass the filter as "
            f"true in a column `eligible`. If no row was filtered out, pass --trust {column}."
        )


def cutoffs(evidence: Evidence) -> Iterator[tuple[int, Cutoff]]:
    """Each column at whose edge stocks vanish."""
    held, lost, returned = evidence.sample.exits
    # A stock that is delisted does not come back.
    if returned.sum() < max(15, 0.3 * lost.sum()):
        return
    edge = 1 - 2 * np.maximum(EDGE, 1.5 / (held.sum(axis=1, keepdims=True) + 1))
    for column, ranks in enumerate(evidence.ranks):
        for side, outer in (("highest", ranks > edge), ("lowest", ranks < -edge)):
            count = (lost & outer).sum()
            if count < 15 or (rate := count / (held & outer).sum()) < 0.15:
                continue
            middle = held & (abs(ranks) < 0.5)
            usual = (lost & middle).sum() / max(middle.sum(), 1)
            beyond_chance = rate - usual > 3 * np.sqrt(rate / (held & outer).sum())
            if beyond_chance and (rate > 6 * usual or rate > max(2 * usual, usual + 0.25)):
                yield column, Cutoff(rate, usual, side)
