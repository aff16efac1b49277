"""A formatted number is its plain twin, bit for bit, or is refused by name."""

import re
from decimal import Decimal

import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, saved
from hypothesis import given
from hypothesis import strategies as st

from cavb.data.io.tables import text
from cavb.data.io.tables.numbers import to_numbers
from cavb.errors import DataError

FRAME = honest_panel().with_columns(mktcap=(pl.col("size") * 2000).round())


def european(cell):
    return cell.translate(str.maketrans(",.", ".,"))


def bracketed(x, cell):
    return f"({cell})" if x < 0 else cell


STYLES = {
    "percent": lambda x: f"{x * 100:f}%",
    "spaced percent": lambda x: european(f"{x * 100:+,.6f} %"),
    "thousands": lambda x: f"{x:,.6f}",
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x):,.6f}",
    "accounting": lambda x: "$ " + bracketed(x, f"{abs(x):,.6f}") if x else "$ -",
    "percent in brackets": lambda x: bracketed(x, f"{abs(x) * 100:.4f}%"),
    "euros": lambda x: european(f"{x:,.6f} €"),
    "French": lambda x: european(f"{x:,.6f}").replace(".", "\u202f").replace("-", "−"),
    "Swiss": lambda x: f"CHF {x:,.6f}".replace(",", "'"),
    "trailing minus": lambda x: f"{abs(x):.6f}{'-' * (x < 0)}",
}


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=6), min_size=1, max_size=8),
    st.sampled_from([None, True, False]),
)
def test_any_number_in_any_style_has_the_bits_of_the_plain_one(values, decimal_comma):
    # A tenth of a column is enough to show its decimal mark.
    values = [*values, Decimal("-0.012345")]
    for style in STYLES.values():
        numbers, stray = to_numbers(pl.Series([*map(style, values), None, "n/a"]), decimal_comma)
        assert stray is None
        assert numbers.to_list() == [*map(float, values), None, None]


def styled(style, columns=("ret", "size", "value", "mktcap")):
    cells = {name: [style(Decimal(str(x))) for x in FRAME[name]] for name in columns}
    return FRAME.with_columns(**{name: pl.Series(column) for name, column in cells.items()})


@pytest.mark.parametrize("style", ["percent", "accounting", "euros"])
def test_a_formatted_panel_is_its_twin_in_every_container(style, tmp_path):
    frame, clean = styled(STYLES[style]), load(FRAME).panel
    frame.write_excel(tmp_path / "panel.xlsx")
    for source in (frame, frame.to_pandas(), tmp_path / "panel.xlsx"):
        assert_same_panel(load(source).panel, clean)
    for separator in ",;":
        assert_same_panel(load(saved(tmp_path, frame.write_csv(separator=separator))).panel, clean)


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "expected"),
    [
        (["1,234", "1,234,567"], None, [1234, 1234567]),
        (["1,234", "1,234,567"], True, [1234, 1234567]),
        (["1,234", "0,5"], False, [1.234, 0.5]),
        (["1.234", "1.234,5"], None, [1234, 1234.5]),
        (["1,234", "567"], False, [1234, 567]),
        (["1.234", "567"], True, [1234, 567]),
        (["₹12,34,567.5", "1,234"], None, [1234567.5, 1234]),
        (["1.5%", "0", "0.00", "-"], None, [0.015, 0, 0, None]),
        (["$1.50", "2", "1e3", "inf"], None, [1.5, 2, 1000, float("inf")]),
        (["(1.5)", "0.0", "-"], None, [-1.5, 0, None]),
    ],
)
def test_the_column_settles_the_meaning_and_then_the_file(cells, decimal_comma, expected):
    numbers, stray = to_numbers(pl.Series(cells), decimal_comma)
    assert (numbers.to_list(), stray) == (expected, None)


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "remedy"),
    [
        (["567", "1,234"], None, "decimals or thousands"),
        (["567 €", "1.234 €"], None, "decimals or thousands"),
        (["0.5", "1,234"], False, "decimals or thousands"),
        (["5678", "1,234"], False, "decimals or thousands"),
        (["0.5", "2.5", "1,5"], False, "another decimal mark"),
        (["1,234,567"] + ["1,234"] * 20 + ["12,34"], False, "another decimal mark"),
        (["1.5%", "2%", "1.5"], False, "mixes percentages"),
        (["1.5", "2", "1.5%"], False, "mixes percentages"),
        (["$1", "$2", "€3"], False, "mixes currencies"),
        (["(1.5)", "2.5", "-"], False, "zero or a gap"),
        *((["$1", cell], False, None) for cell in ["(-1)", "(1", "--1", "1,2,3", "1 2", "$1%"]),
    ],
)
def test_the_last_cell_is_in_doubt(cells, decimal_comma, remedy):
    numbers, stray = to_numbers(pl.Series(cells), decimal_comma)
    ((row, cell, given_remedy),) = stray.rows()
    assert (row, cell, numbers[-1]) == (len(cells) - 1, cells[-1], None)
    assert given_remedy is None if remedy is None else remedy in given_remedy


def test_the_other_columns_settle_one_of_thousands_alone(tmp_path):
    frame = FRAME.with_columns(mktcap=pl.col("size").round() + 1000)
    caps = pl.Series([european(f"{cap:,.0f}") for cap in frame["mktcap"]])
    written = styled(STYLES["euros"], ["ret"]).with_columns(mktcap=caps)
    written.write_excel(tmp_path / "panel.xlsx")
    as_text = saved(tmp_path, written.drop("size", "value").write_csv())
    for source in (written, written.to_pandas(), tmp_path / "panel.xlsx"):
        assert_same_panel(load(source).panel, load(frame).panel)
    assert sorted(load(as_text, characteristics=("mktcap",)).panel.caps) == sorted(
        load(frame).panel.caps
    )


def test_a_lazy_frame_may_give_its_rows_in_another_order_each_time():
    frame = styled(STYLES["percent"], ["ret"])
    shuffled = frame.lazy().map_batches(lambda rows: rows.sample(fraction=1, shuffle=True))
    assert_same_panel(load(shuffled).panel, load(FRAME).panel)


def test_one_slip_does_not_turn_thousands_into_decimals():
    numbers, stray = to_numbers(pl.Series(["1,234"] * 20 + ["12,34"]), False)
    assert 1.234 not in numbers and "12,34" in stray["text"]


def test_a_column_is_judged_whole_though_it_is_read_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 301)
    plain, percent = FRAME.cast({"value": str}), styled(STYLES["percent"], ["value"])
    mixed = pl.concat([plain.head(60), percent.tail(24)]).write_csv()
    message = re.compile(r"24 cells in column 'value'.*row 62.*mixes percentages", re.DOTALL)
    with pytest.raises(DataError, match=message):
        load(saved(tmp_path, mixed))


GAPS = ["#N/A N/A", "#N/A Field Not Applicable", "#N/A Invalid Security", "#NV", "#WERT!", "NM"]
GAPS += ["n.a.", "--", "—", "..", "@NA", "$$ER: E100,NO DATA", "Err:502"]


@pytest.mark.parametrize("gap", GAPS)
def test_a_vendors_gap_is_a_gap(gap, tmp_path):
    def with_gaps(cell):
        columns = (FRAME[name].cast(str).scatter([3, 20], cell) for name in ("ret", "value"))
        return load(saved(tmp_path, FRAME.with_columns(*columns).write_csv())).panel

    assert_same_panel(with_gaps(gap), with_gaps(None))
