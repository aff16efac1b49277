import math
import statistics

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cavb.data.preprocessing.ranks import rank_months

CELLS = st.sampled_from([math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, 2.0]) | st.floats(width=32)


def longhand(values):
    known = [value for value in values if math.isfinite(value)]

    def scaled(value):
        rank = sum(other < value for other in known) + (known.count(value) + 1) / 2
        return 2 * rank / (len(known) + 1) - 1

    fill = statistics.median(map(scaled, known)) if known else 0.0
    return [scaled(value) if math.isfinite(value) else fill for value in values]


def test_ties_are_averaged_and_gaps_take_the_median():
    column = np.array([5, 1, np.nan, 1, np.inf, 1], np.float32)
    ranks, *_ = rank_months([column], np.arange(6), np.array([0, 6]))
    np.testing.assert_allclose(ranks[:, 0], [0.6, -0.2, -0.2, -0.2, -0.2, -0.2], atol=1e-7)


@given(st.lists(st.lists(st.tuples(CELLS, CELLS), max_size=9), min_size=1, max_size=4))
def test_each_month_is_ranked_by_itself_as_longhand(months):
    stacked = np.array([row for month in months for row in month], np.float32).reshape(-1, 2)
    offsets = np.cumsum([0, *map(len, months)])
    stored_backwards = list(stacked[::-1].T)
    ranks, profile, _ = rank_months(stored_backwards, np.arange(len(stacked))[::-1], offsets)
    assert (abs(ranks) < 1).all()
    for t, month in enumerate(months):
        for p in range(2):
            values = [row[p] for row in month]
            found = ranks[offsets[t] : offsets[t + 1], p]
            np.testing.assert_allclose(found, longhand(values), atol=1e-6)
            known = {value for value in values if math.isfinite(value)}
            assert profile.observed[t, p] == sum(map(math.isfinite, values))
            shown = {value for value in profile.distinct[t, p] if not math.isnan(value)}
            assert shown <= known
            assert len(shown) == min(len(known), 3)
