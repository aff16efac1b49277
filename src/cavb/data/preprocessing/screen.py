"""Which characteristics a window may use, judged on its training months as a whole."""

import numpy as np

from cavb.panel import Panel


def unusable_characteristics(
    panel: Panel, train: range, min_coverage: float, keep_binary: bool
) -> dict[str, str]:
    """The reason for leaving out each characteristic that is left out."""
    months = slice(train.start, train.stop)
    rows = panel.rows(train.start, train.stop)
    observed, distinct = panel.profile.observed[months], panel.profile.distinct[months]
    varies = distinct[..., 0] < distinct[..., 1]
    coverage, varying = (
        counts.sum(axis=0) / max(rows.stop - rows.start, 1)
        for counts in (observed, observed * varies)
    )
    reasons = {}
    for column, name in enumerate(panel.names):
        values = distinct[:, column]
        if coverage[column] == 0:
            reasons[name] = "empty"
        elif coverage[column] < min_coverage:
            reasons[name] = f"present in under {min_coverage:.0%} of rows"
        elif varying[column] == 0:
            reasons[name] = "the same for every stock"
        elif not keep_binary and len(np.unique(values[~np.isnan(values)])) == 2:
            reasons[name] = "binary"
        elif varying[column] < min_coverage:
            reasons[name] = f"different between stocks in under {min_coverage:.0%} of rows"
    return reasons
