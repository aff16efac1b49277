import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end, saved
from hypothesis import assume, given
from hypothesis import strategies as st

from cavb.errors import DataError

PANEL = """date,id,ret,rf,mktcap,eligible,x
2000-01-31,A,0.10,0.001,10,1,1
2000-01-31,B,0.20,0.001,20,1,2
2000-01-31,C,0.30,0.001,30,0,3
2000-02-29,A,0.11,0.002,11,1,
2000-02-29,B,-0.50,,0,0,9
2000-02-29,C,0.31,0.002,31,1,3
2000-04-28,C,0.33,0.004,33,1,4
2000-05-31,C,0.34,0.005,34,1,5
"""


def rows_of(panel):
    """{(months since 2000-01, id): (return, cap)}, with None for NaN."""
    months = np.repeat(np.arange(len(panel)), np.diff(panel.offsets)) + panel.first_month - 24_000
    keys = zip(months.tolist(), panel.ids[panel.stocks].tolist(), strict=True)
    values = zip(panel.returns.tolist(), panel.caps.tolist(), strict=True)
    rounded = (tuple(None if np.isnan(v) else round(v, 5) for v in pair) for pair in values)
    return dict(zip(keys, rounded, strict=True))


def test_the_lag_is_by_the_calendar_and_the_rate_is_that_of_the_return(tmp_path):
    panel = load(saved(tmp_path, PANEL)).panel
    assert rows_of(panel) == {
        (1, "A"): (0.108, 10),
        (1, "B"): (-0.502, 20),  # Not eligible in February, but its loss there counts.
        (2, "C"): (None, 31),  # April's return is not March's.
        (4, "C"): (0.335, 33),
    }
    np.testing.assert_allclose(panel.characteristics[:2, 0], [-1 / 3, 1 / 3])  # C is not ranked.
    np.testing.assert_allclose(panel.risk_free[[0, 3]], [0.002, 0.005])


def test_aligned_rows_keep_their_own_return(tmp_path):
    assert rows_of(load(saved(tmp_path, PANEL), timing="aligned").panel) == {
        (0, "A"): (0.099, 10),
        (0, "B"): (0.199, 20),
        (1, "C"): (0.308, 31),
        (3, "C"): (0.326, 33),
        (4, "C"): (0.335, 34),
    }


def test_start_and_end_bound_the_return_months(tmp_path):
    assert set(rows_of(load(saved(tmp_path, PANEL), start="2000-05").panel)) == {(4, "C")}
    assert set(rows_of(load(saved(tmp_path, PANEL), end="2000-02").panel)) == {(1, "A"), (1, "B")}


def test_a_month_with_no_rate_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"no risk-free rate in 1 month.*2000-05"):
        load(saved(tmp_path, PANEL.replace("0.005", "")))


ROWS = st.dictionaries(
    st.tuples(st.integers(0, 6), st.sampled_from("ABC")),
    st.tuples(st.none() | st.integers(-50, 50), st.none() | st.integers(0, 3), st.booleans()),
    min_size=6,
)


@given(ROWS, st.sampled_from([0, 1]))
def test_pairs_match_a_longhand_lookup_and_every_row_is_counted(rows, lag):
    earned = {key: ret / 100 for key, (ret, _, _) in rows.items() if ret is not None}
    expected = {
        (month + lag, stock): (earned.get((month + lag, stock)), None)
        for (month, stock), (_, x, eligible) in rows.items()
        if eligible and x is not None and any(month + lag <= last for last, _ in earned)
    }
    assume(any(ret is not None for ret, _ in expected.values()))
    frame = pl.DataFrame(
        [(month_end(m), s, earned.get((m, s)), x, ok) for (m, s), (_, x, ok) in rows.items()],
        schema=["date", "id", "ret", "x", "eligible"],
        orient="row",
    )
    loaded = load(frame, timing="lag" if lag else "aligned")
    assert rows_of(loaded.panel) == expected
    assert sum(loaded.checks["rows_used"].values()) == len(rows)


def test_row_order_changes_nothing():
    frame = honest_panel(stocks=300, months=60)
    ordered, shuffled = load(frame), load(frame.sample(fraction=1, shuffle=True, seed=0))
    assert_same_panel(ordered.panel, shuffled.panel)
    assert ordered.checks == shuffled.checks


def test_later_rows_leave_earlier_months_identical(tmp_path):
    late = pl.col("date") > month_end(7)
    frame = honest_panel().with_columns(starts_late=pl.when(late).then(pl.col("size")))
    scrambled = frame.with_columns(
        pl.when(late).then(pl.col(name) / -3).otherwise(name).alias(name)
        for name in ("ret", "size")
    ).with_columns(id=pl.when(late).then(pl.col("id") - 3).otherwise("id"))
    whole, cut, changed = (
        load(saved(tmp_path, version.write_csv())).panel
        for version in (frame, frame.filter(~late), scrambled)
    )
    np.testing.assert_array_equal(cut.digests, whole.digests[:7])
    np.testing.assert_array_equal(changed.digests[:7], whole.digests[:7])
    assert (changed.digests[7] != whole.digests[7]).any()
