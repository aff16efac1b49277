"""Which column is which, and what happens to odd cells and rows."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end, saved

from cavb.errors import DataError

FRAME = honest_panel()


def with_cell(column, text, row=20):
    """The panel as CSV text, with one cell replaced. Row 20 is id 10002 in 2000-07."""
    cells = FRAME[column].cast(str).scatter(row, text)
    return FRAME.with_columns(cells).write_csv()


def test_options_name_the_columns():
    frame = FRAME.with_columns(mktcap="size", rf=0.001, eligible=pl.col("id") > 10_001)
    names = {"date": "t", "id": "stock", "ret": "r", "mktcap": "me", "rf": "bill", "eligible": "ok"}
    options = {
        "date": "T",
        "id": "stock",
        "return": "r",
        "cap": "me",
        "rf": "bill",
        "eligible": "ok",
    }
    renamed = load(frame.rename(names), **{f"{key}_column": name for key, name in options.items()})
    assert_same_panel(renamed.panel, load(frame).panel)
    assert renamed.panel.names == ("size", "value")
    assert len(renamed.panel.ids) == 5


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FRAME.rename({"ret": "retx"}), {}, r"no column 'ret'.*\nDid you mean 'retx'.*--return-"),
        (FRAME, {"cap_column": "me"}, r"no column 'me'.*\n.*--cap-column"),
        (FRAME, {"exclude": ("sise",)}, r"Did you mean 'size'\? Correct --exclude"),
        (FRAME, {"characteristics": ("size", "RET")}, "'ret' has another role"),
        (FRAME.drop("size", "value"), {}, "no numeric column"),
        (FRAME.with_columns(eligible=2), {}, "says '2' where it should say"),
        (FRAME, {"start": "2030-01"}, "Widen --start and --end"),
    ],
)
def test_a_wrong_column_gets_the_remedy(frame, options, message):
    with pytest.raises(DataError, match=message):
        load(frame, **options)


def test_only_an_empty_name_takes_a_columns_role_away():
    frame = FRAME.with_columns(rf=0.001)
    assert load(frame, exclude=("rf",)).panel.risk_free.all()
    assert_same_panel(load(frame, rf_column="").panel, load(FRAME).panel)


def test_two_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(DataError, match="2 columns named 'size'"):
        load(saved(tmp_path, FRAME.write_csv().replace("value", "size")))


def test_characteristics_are_the_numeric_columns_that_are_not_keys(tmp_path):
    frame = FRAME.with_columns(
        name=pl.lit("Acme"), PERMNO="id", yyyymm=200001, empty=None, flag=pl.col("value") > 0
    )
    for source in (frame, saved(tmp_path, frame.write_csv())):
        loaded = load(source)
        assert loaded.panel.names == ("size", "value", "empty", "flag")
        assert set(loaded.checks["columns_ignored"]) == {"name", "PERMNO", "yyyymm"}
    assert load(frame, exclude=("SIZE", "empty")).panel.names == ("value", "flag")
    assert load(frame, characteristics=("permno", "size")).panel.names == ("size", "PERMNO")


def test_names_are_never_patterns(tmp_path):
    frame = FRAME.rename({"size": "^.*e$", "value": "*"})
    for source in (frame, saved(tmp_path, frame.write_csv())):
        panel = load(source).panel
        assert panel.names == ("^.*e$", "*")
        np.testing.assert_array_equal(panel.characteristics, load(FRAME).panel.characteristics)


def test_ids_stay_as_written(tmp_path):
    ids = ["001004", "1004", "NA", "nan", "1e3", "TRUE"]
    frame = FRAME.with_columns(pl.col("id").replace_strict(range(10_001, 10_007), ids))
    loaded = load(saved(tmp_path, frame.write_csv()))
    assert sorted(loaded.panel.ids) == sorted(ids)
    assert loaded.id_type == pl.String
    assert load(FRAME.cast({"id": pl.Int32})).id_type == pl.Int32


@pytest.mark.parametrize("code", ["C", "-99", "-66.0", "-99.99", "inf", "#DIV/0!"])
def test_a_vendors_code_is_a_missing_return(code, tmp_path):
    loaded = load(saved(tmp_path, with_cell("ret", code)))
    assert_same_panel(loaded.panel, load(saved(tmp_path, with_cell("ret", None))).panel)
    assert np.isnan(loaded.panel.returns).sum() == 1
    assert list(loaded.checks["cells_recoded"].values()) == [1]


@pytest.mark.parametrize("gap", ["NA", ".", ".a", "NaN", "inf", "-inf", "#N/A"])
def test_a_gap_is_filled_and_its_row_kept(gap, tmp_path):
    loaded = load(saved(tmp_path, with_cell("value", gap)))
    assert len(loaded.panel.returns) == 6 * 13
    assert np.isfinite(loaded.panel.moments.zz).all()
    assert loaded.checks["gaps_filled"] == 1


def test_a_late_fraction_in_a_column_of_integers_is_kept(tmp_path):
    frame = honest_panel(stocks=40).with_columns(value=pl.lit("1"))
    last_paired = len(frame) - 2
    text = frame.with_columns(frame["value"].scatter(last_paired, "0.734")).write_csv()
    assert load(saved(tmp_path, text)).panel.characteristics[-1, 1] == pytest.approx(-39 / 41)


def test_stray_text_is_refused_unless_it_is_not_used(tmp_path):
    path = saved(tmp_path, with_cell("value", "ca. 3"))
    with pytest.raises(DataError, match=r"column 'value'.*'ca. 3' in row 22\)\.\n.*--exclude"):
        load(path)
    assert load(path, exclude=("value",)).panel.names == ("size",)
    assert load(path, start="2000-09").panel.names == ("size", "value")


def test_a_missing_cap_stays_missing():
    caps = pl.Series("mktcap", [None, 0, -5, *[7.0] * 81], strict=False)
    panel = load(FRAME.with_columns(caps)).panel
    assert np.isnan(panel.caps).sum() == 3
    assert np.nanmin(panel.caps) == 7


def test_a_repeat_counts_once_even_on_another_day():
    repeats = FRAME.head(3).with_columns(pl.col("date").dt.month_start())
    loaded = load(pl.concat([FRAME, repeats]))
    assert_same_panel(loaded.panel, load(FRAME).panel)
    assert loaded.checks["rows_dropped"] == {"exact repeats of a stock-month": 3}


@pytest.mark.parametrize(("column", "what"), [("ret", "returns"), ("size", "values")])
def test_repeats_that_disagree_are_refused(column, what):
    frame = pl.concat([FRAME, FRAME[[20, 21]].with_columns(pl.col(column) / 2)])
    message = rf"2 stock-months twice, with different {what} \(first: id 10002, 2000-07\)"
    with pytest.raises(DataError, match=message):
        load(frame)
    assert len(load(frame, end="2000-06").panel) == 5


def test_daily_rows_are_refused():
    days = [date(2000, 1, 1) + timedelta(day) for day in range(60)]
    with pytest.raises(DataError, match=r"daily or weekly rows.*\n.*cavb prepare daily"):
        load(honest_panel(stocks=1, months=60).with_columns(date=pl.Series(days)))


def test_a_stray_year_is_refused_before_it_fills_the_memory():
    frame = pl.concat([FRAME, FRAME.head(1).with_columns(date=month_end(0, year=2999))])
    with pytest.raises(DataError, match="months from first to last"):
        load(frame)
