"""Which characteristics a window may use, judged on its training months as a whole."""

import numpy as np

from cavb.panel import Panel


def unusable_characteristics(
    panel: Panel, train: range, min_coverage: float, keep_binary: bool
) -> dict[str, str]:
    """The reason for leaving out each characteristic that is left out."""
    months = slice(train.start, train.stop)
    rows = panel.rows(train.start, train.stop)
    coverage = panel.profile.observed[months].sum(axis=0) / max(rows.stop - rows.start, 1)
    reasons = {}
    for column, name in enumerate(panel.names):
        values = panel.profile.distinct[months, column]
        if coverage[column] == 0:
            reasons[name] = "empty"
        elif coverage[column] < min_coverage:
            reasons[name] = f"present in under {min_coverage:.0%} of rows"
        elif not (values[:, 0] < values[:, 1]).any():
            reasons[name] = "the same for every stock"
        elif not keep_binary and len(np.unique(values[~np.isnan(values)])) == 2:
            reasons[name] = "binary"
    return reasons
