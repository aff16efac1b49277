"""Panels whose rows were filtered on a column, such as to small stocks or to prices above $5.

A stock that crosses the cutoff has no next row, or a blank one, and so loses the very return that
took it across. If the filter looked ahead, the stocks that come back bring known returns with them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cavb.data.quality.audit.correlations import FACTOR_LUCK
from cavb.data.quality.audit.evidence import Evidence, Returns
from cavb.data.quality.audit.sample import ranked
from cavb.errors import DataError

# The outermost share of the stocks, by a column, in which a cutoff shows.
EDGE = 0.02
# The mean rank of the returns of stocks that come back, times the root of the months that they
# cover, stays under 0.15 after an honest filter on a real characteristic.
CHOSEN = 0.22
# The name by which --trust knows the choice of rows.
ROWS = "rows"
_KEEP_ROWS = (
    "Keep all the rows and their returns, and mark as true in a column `eligible` those that pass "
    "the filter on what was known at the time."
)


class Cutoff(NamedTuple):
    """The share of stocks with no coming return: at one `side` of a column, and in its middle."""

    rate: float
    usual: float
    side: str

    def error(self, panel: str, column: str) -> DataError:
        return DataError(
            f"{panel} seems to have been filtered on {column}: {self.rate:.0%} of the stocks with "
            f"its {self.side} values lack the coming return, against {self.usual:.1%} in the "
            "middle, and many come back. The returns that took them across the cutoff are missing, "
            f"which biases every score.\n{_KEEP_ROWS} If no row was filtered out, pass --trust "
            f"{column}."
        )


def cutoffs(evidence: Evidence) -> Iterator[tuple[int, Cutoff]]:
    """Each column at whose edge stocks vanish."""
    held, lost, returned = evidence.sample.exits
    # A stock that is delisted does not come back.
    if returned.sum() < max(15, 0.3 * lost.sum()):
        return
    edge = 1 - 2 * np.maximum(EDGE, 1.5 / (held.sum(axis=1, keepdims=True) + 1))
    # Only in the months in which some stock is not held do the ranks differ from the sample's.
    among_held, other = evidence.ranks.copy(), (~held & (evidence.sample.places >= 0)).any(axis=1)
    among_held[:, other] = ranked(np.where(held[other], evidence.values[:, other], np.nan))
    for column, ranks in enumerate(among_held):
        for side, outer in (("highest", ranks > edge), ("lowest", ranks < -edge)):
            count = (lost & outer).sum()
            if count < 15 or (rate := count / (held & outer).sum()) < 0.15:
                continue
            middle = held & (abs(ranks) < 0.5)
            usual = (lost & middle).sum() / max(middle.sum(), 1)
            beyond_chance = rate - usual > 3 * np.sqrt(rate / (held & outer).sum())
            if beyond_chance and (rate > 6 * usual or rate > max(2 * usual, usual + 0.25)):
                yield column, Cutoff(rate, usual, side)


def refuse_chosen_comebacks(returns: Returns) -> None:
    """Refuse rows that were chosen on the returns in them, with or without the column that chose.

    A stock comes back into such a panel with the very returns that take it across the cutoff: in
    one month if the month's last price chose it, and over the year if December's did.
    """
    sample = returns.sample
    comebacks, debuts = sample.arrivals
    # Where stocks come back in one month of the year, the same choice admits those new in it.
    calendar = sample.months % 12
    seasonal = np.bincount(calendar, comebacks.sum(axis=1), 12) > max(comebacks.sum() / 2, 10)
    arrivals = comebacks | (debuts & seasonal[calendar, None])
    if (count := arrivals.sum()) < 15:
        return
    periods = arrivals.sum() ** 2 / (arrivals.sum(axis=1) ** 2).sum()
    # Ranks between -1 and 1 have a variance of a third.
    error = np.sqrt(1 / (3 * count) + FACTOR_LUCK**2 / periods)
    allowed = max(4 * error, CHOSEN + 2 * returns.persistence)
    own = 1 - sample.lag
    ranks = np.array([ranked(sample.returns(lead))[arrivals] for lead in range(own, 12)])
    # A suspended stock also reopens with a jump, but once. One near a cutoff keeps coming back.
    if comebacks.sum() < 1.3 * len(np.unique(sample.stocks[comebacks])):
        ranks[0] = np.nan
    for span in (1, 3, 12):
        earned = ranks[:span][~np.isnan(ranks[:span])]
        # A few stocks come back from a bad tick that was left blank, and always with a crash.
        many = len(earned) > 0.005 * (sample.places >= 0).sum()
        if many and abs(earned.sum()) > allowed * np.sqrt(count * len(earned)):
            when = "month" if span == 1 else f"{span} months"
            raise DataError(
                f"The rows of {sample.plain.name} seem to have been chosen on the returns in them, "
                "as by a price or cap from the end of the month or year: in their first "
                f"{when}, stocks that come back after a gap beat {(1 + earned.mean()) / 2:.0%} of "
                f"the others, not half. That biases every score.\n{_KEEP_ROWS} If no row was "
                f"filtered out, pass --trust {ROWS}."
            )
