"""Numbers that are not measurements: codes for a gap, and columns of codes."""

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end
from hypothesis import given
from hypothesis import strategies as st

from cavb.data import DataSettings, load_panel
from cavb.data.preprocessing.codes import is_code

FRAME = honest_panel(stocks=60, months=30)
ID, MONTH = pl.col("id"), pl.col("date").dt.month().cast(pl.Int32)
ROW = pl.int_range(pl.len())
PLACES = {
    "a fifth of the stocks": ID % 5 == 0,
    "one cell": ROW == 100,
    "a whole month": pl.col("date") == month_end(9),
}


@pytest.mark.parametrize("where", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("code", [-99, -99.99, -999, -99999, -999999999, 9999, 99999.99, -1e30])
def test_a_code_is_a_gap(code, where):
    def holding(value):
        return FRAME.with_columns(value=pl.when(where).then(value).otherwise("value"))

    loaded = load(holding(code))
    assert_same_panel(loaded.panel, load(holding(None)).panel)
    assert list(loaded.checks["cells_recoded"].values()) == [len(FRAME.filter(where))]


def test_a_code_among_honest_values_is_known_by_how_common_it_is():
    income = FRAME.with_columns((pl.col("value") * 3000).round())
    coded, blank = (
        income.with_columns(value=pl.when(ID % 4 == 0).then(cell).otherwise("value"))
        for cell in (-999, None)
    )
    assert_same_panel(load(coded).panel, load(blank).panel)
    once = income.with_columns(value=pl.when(ROW == 100).then(-999).otherwise("value"))
    assert load(once).checks["gaps_filled"] == 0


@given(st.integers(0, 10**6), st.sampled_from([30, 300, 3000, 10**5]))
def test_whole_numbers_from_a_smooth_distribution_are_no_codes(seed, scale):
    values = np.random.default_rng(seed).normal(0, scale, 3000).round().astype(np.float32)
    assert not is_code(values, np.arange(3000) % 3).any()


def test_a_code_in_a_macro_series_takes_the_last_value():
    levels = np.arange(30.0)
    macro = pl.DataFrame({"date": FRAME["date"][:30], "x": np.where(levels == 5, -999, levels)})
    found = load_panel(FRAME, DataSettings(), macro=macro).panel.macro[:, 0]
    assert found[3:8].tolist() == [3, 4, 4, 6, 7]


IDENTIFIERS = {
    "gsector": 10 + 5 * (ID % 11),
    "Industry Code": ID % 7 + (MONTH > 6),
    "branche": ID % 9,
    "company": ID * 3,
    "n": ROW + 1,
    "line": 7 * ROW,
    "old_order": pl.struct("date", "id").rank("ordinal"),
    "exchange_type": ID % 3 + ((MONTH > 6) & (ID % 9 == 0)),
    "fiscal_quarter": (MONTH + ID) % 12 // 3,
    "tm": (pl.col("date").dt.year() - 1960) * 12 + MONTH - 1,
    "last_trade": pl.col("date").cast(pl.Int32) - ID % 3,
    "announced": pl.col("date").dt.year() * 10_000 + MONTH * 100 + ID % 27 + 1,
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_a_column_of_codes_is_no_characteristic_unless_it_is_named(name):
    frame = FRAME.with_columns(IDENTIFIERS[name].alias(name))
    loaded = load(frame)
    assert_same_panel(loaded.panel, load(FRAME).panel)
    assert list(loaded.checks["columns_ignored"]) == [name]
    assert load(frame, characteristics=("size", name)).panel.names == ("size", name)


def test_whole_numbers_that_measure_something_are_characteristics():
    measures = {
        "age": ROW % 30 + ID % 50,
        "score": (ID * pl.col("date").dt.year()) % 9,
        "volume": (pl.col("size") * 1e4).round(),
        "industry_momentum": pl.col("value").mean().over("date", ID % 5),
        "sector_size_rank": pl.col("size").rank().over("date", ID % 5),
        "dummy": ID % 2,
        "quarter_sales": pl.col("size").first().over("id", MONTH // 3).round(),
        "state_shares": pl.col("size").first().over("id", pl.col("date").dt.year()).round(),
        "exchange_volume": (pl.col("size") * 1e4).round(),
        "sales_last_quarter": pl.col("size").round(),
    }
    assert load(FRAME.with_columns(**measures)).panel.names == ("size", "value", *measures)


@pytest.mark.filterwarnings("error")
def test_values_near_the_largest_float_keep_their_ranks():
    huge = FRAME.with_columns(pl.col("value") / pl.col("value").abs().max() * 3.3e38)
    found = load(huge).panel.characteristics
    np.testing.assert_array_equal(found, load(FRAME).panel.characteristics)
