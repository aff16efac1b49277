import numpy as np
import polars as pl
import pytest
from data.made_up import assert_rows, honest_panel, load, month_end, saved

from cavb.data import DataSettings, load_panel, read_series
from cavb.errors import DataError

FRENCH = """This file was made up, as if from the 200012 CRSP database.
Missing data are indicated by -99.99 or -999, as usual.

  Average Value Weighted Returns -- Monthly
,Lo 30,  RF
200001,   2.50,   0.41
200002, -99.99,   0.43

  Average Equal Weighted Returns -- Monthly
,Lo 30,  RF
200001,   9.00,   9.00

 Annual Factors: January-December
,Lo 30,  RF
  2000,  12.00,   5.89
"""
PANEL = honest_panel(months=4)


def series(**columns):
    return pl.DataFrame({"date": [month_end(t) for t in range(4)], **columns}, strict=False)


@pytest.mark.parametrize(
    "text", [FRENCH, FRENCH.replace("\n", "\r\n"), FRENCH.replace(",", ";").replace(".", ",")]
)
def test_french_files_give_their_first_monthly_table_in_decimals(text, tmp_path):
    table = read_series(saved(tmp_path, text), "factors")
    assert table.schema == {"month": pl.Int32, "Lo 30": pl.Float64, "RF": pl.Float64}
    assert_rows(table, [(24_000, 0.025, 0.0041), (24_001, None, 0.0043)])


def test_other_tables_keep_their_unit(tmp_path):
    assert_rows(
        read_series(saved(tmp_path, ",RF,source\n200001,0.0041,made up"), "rates"),
        [(24_000, 0.0041)],
    )


def test_daily_series_are_refused(tmp_path):
    with pytest.raises(DataError, match="several different rows for 2000-01"):
        read_series(saved(tmp_path, "date,x\n2000-01-03,1\n2000-01-04,2"), "macro")


@pytest.mark.parametrize("timing", ["lag", "aligned"])
def test_macro_is_known_a_month_before_and_portfolios_are_earned_in_the_month(timing):
    settings = DataSettings(timing=timing, start="2000-02")
    macro, portfolios = series(a=[1, 2, 3, 4], b=[5, None, 7, 8]), series(p=[0.1, 0.2, 0.3, 0.4])
    loaded = load_panel(PANEL, settings, macro=macro, portfolios=portfolios)
    np.testing.assert_array_equal(loaded.panel.macro, [[1, 5], [2, 5], [3, 7]])
    np.testing.assert_allclose(loaded.panel.portfolios, [[0.2], [0.3], [0.4]])
    assert "Recoded 1 cell: gaps in macro series" in " ".join(loaded.notes)


@pytest.mark.parametrize(
    ("option", "table", "message"),
    [
        ("macro", series(a=[None, 2, 3, 4]), r"'a' has no value for 1 month .*2000-01"),
        ("macro", series(a=[1, 2, 3, 4]).head(2), r"'a' has no value for 1 month .*2000-03"),
        ("portfolios", series(p=[0.1, 0.2, None, 0.4]), r"'p' has no value .*2000-03"),
        ("portfolios", series(p=[0.1, 0.2, 0.3, 0.4]).head(3), r"'p' has no value .*2000-04"),
        ("portfolios", series(p=[1.5, -2.5, 3.5, 4.5]), "look like percent"),
    ],
)
def test_series_must_cover_the_panel(option, table, message, tmp_path):
    with pytest.raises(DataError, match=message):
        load(PANEL, **{option: str(saved(tmp_path, table.write_csv()))})
