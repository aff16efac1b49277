"""Which month's return is the latest that a column knows."""

import numpy as np
from jaxtyping import Bool

from cavb.data.quality.audit.correlations import Correlations, Variables
from cavb.data.quality.audit.evidence import Evidence
from cavb.data.quality.audit.sample import ranked


def up_to_date(evidence: Evidence) -> Bool[np.ndarray, " columns"]:
    """Columns that know the return just before the one that they are to predict."""
    return evidence.with_known[..., 0].above(0.3) | evidence.change_with_known[..., 0].above(0.3)


def a_month_old(evidence: Evidence, column: int) -> bool:
    """Whether a column is the return of a month earlier still, or moves as a price did in it."""
    if evidence.with_known[:, column, 1].steadily_above(0.9):
        return True
    if not evidence.change_with_known[:, column, 1].above(0.2):
        return False
    now, before = evidence.values[column], evidence.sample.shifted(evidence.values[column], -1)
    # A rank or a log price moves by the return, and a price or cap in proportion to it.
    changes = now - before, (now - before) / (abs(now) + abs(before) + 1e-30)
    moves = Correlations.between(Variables.of(ranked(np.array(changes))), evidence.returns.past)
    latest, older = moves[..., 0], moves.mean[:, 1:]
    # Momentum that skips a month moves with that return too, but it also lets an old one go.
    lets_go = (older * np.sign(latest.mean)[:, None] < -0.25).any(axis=1)
    return bool((latest.steadily_above(0.6) & ~lets_go).any())
