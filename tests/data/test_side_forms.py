"""Side columns as users save them: each form gives the clean result, or an error that names it."""

import numpy as np
import polars as pl
import pytest
from data.made_up import load, month_end
from data.test_sides import CLEAN, FRAME, OPTIONS, sided_panel

import cavb
from cavb.errors import DataError

group, quote, traded, held = map(pl.col, OPTIONS.values())
ODD, RECENT = pl.col("id") % 3 == 0, pl.col("date") >= month_end(5)
TEXT = group.cast(pl.String)


def rank(column):
    return column.rank().over("date")


def unit_rank(column):
    return rank(column) / column.count().over("date")


def score(column):
    return ((column - column.mean()) / column.std()).over("date")


def where(condition, changed, column):
    return pl.when(condition).then(changed).otherwise(column).alias(column.meta.output_name())


@pytest.mark.parametrize(
    "written",
    [
        group.cast(pl.Float32),
        TEXT.cast(pl.Categorical),
        where(ODD, "0" + TEXT, TEXT),
        where(ODD, " " + TEXT + ".00\N{NO-BREAK SPACE}", TEXT).fill_null("NA"),
        group.fill_null(-99).cast(pl.Float64),
        group.fill_null(-1),
        TEXT.fill_null("#REF!"),
    ],
    ids=str,
)
def test_a_sector_is_the_same_label_however_it_is_written(written, tmp_path):
    frame = FRAME.with_columns(written)
    frame.write_csv(tmp_path / "panel.csv")
    frame.write_parquet(tmp_path / "panel.parquet")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(load(path, **OPTIONS).panel.sectors, CLEAN.sectors)


def test_letter_case_and_spaces_make_no_new_sector():
    names = where(ODD, "REAL  estate " + TEXT, ("Real Estate " + TEXT).alias("group"))
    sectors = load(FRAME.with_columns(names), **OPTIONS).panel.sectors
    assert sectors.tolist() == [code and f"real estate {code}" for code in CLEAN.sectors]


@pytest.mark.parametrize(
    ("side", "written"),
    [
        ("spreads", (100 * quote).round(4).cast(pl.String) + "%"),
        ("spreads", quote.fill_null(-999)),
        ("spreads", quote.fill_null(0)),
        ("volumes", traded.fill_null(-99)),
        ("volumes", "$" + traded.cast(pl.String)),
        ("benchmark", 100 * held),
        ("benchmark", where(RECENT, 100 * held, 0.7 * held)),
        ("benchmark", 3e9 * held.fill_null(0)),
    ],
    ids=str,
)
def test_forms_with_one_meaning_give_the_clean_result(side, written):
    (name,) = set(written.meta.root_names()) - {"date"}
    panel = load(FRAME.with_columns(written.alias(name)), **OPTIONS).panel
    np.testing.assert_allclose(getattr(panel, side), getattr(CLEAN, side), rtol=1e-6)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"group": pl.col("id")}, "nearly one label for each stock.*\n.*broad groups"),
        ({"group": score(group)}, "a label that none had a month earlier"),
        ({"group": where(RECENT, "s" + TEXT, TEXT)}, "most stocks in 2000-06 a label"),
        ({"group": pl.lit("n/a")}, "blank in every row.*\n.*--sector-column"),
        ({"group": where(ODD, pl.lit("x" * 999), TEXT)}, "over 150 characters"),
        ({"quote": 100 * quote}, "looks like percent.*\n.*divide percent by 100"),
        ({"quote": 10_000 * quote}, "basis points"),
        ({"quote": quote / 10_000}, "too small"),
        ({"quote": unit_rank(quote)}, "ranks"),
        ({"quote": score(quote)}, "is negative in"),
        ({"quote": -quote}, "is negative in 100%"),
        ({"quote": where(RECENT, 100 * quote, quote)}, "change its unit in 2000-06"),
        ({"quote": where(ODD, 100 * quote, quote)}, "some are percent"),
        ({"quote": 0 * quote}, "zero wherever"),
        ({"quote": None}, "blank in every row.*\n.*--spread-column"),
        ({"quote": pl.lit("wide")}, "cannot be read as a number"),
        ({"traded": traded.log()}, "looks like logs.*\n.*currency"),
        ({"traded": traded / 1e6}, "millions"),
        ({"traded": 25 * rank(traded)}, "looks like ranks"),
        ({"traded": score(traded)}, "is negative in"),
        ({"traded": where(RECENT, traded / 1000, traded)}, "change its unit in 2000-06"),
        ({"held": score(held)}, "is negative, as no index weight is"),
        ({"held": unit_rank(held)}, "ranks or logs"),
        ({"held": (1e9 * held).log()}, "ranks or logs"),
    ],
    ids=lambda each: each if isinstance(each, str) else next(iter(each)),
)
def test_forms_in_doubt_are_refused(written, message):
    with pytest.raises(DataError, match=f"(?s){next(iter(written))}.*{message}"):
        load(FRAME.with_columns(**written), **OPTIONS)


def test_a_name_can_settle_that_a_spread_is_in_percent_and_the_user_that_it_is_not():
    frame = FRAME.with_columns(quote=6 * quote, spread_pct=6 * quote)
    assert any("very wide" in note for note in load(frame, spread_column="quote").notes)
    with pytest.raises(DataError, match="--trust spread_pct"):
        load(frame, spread_column="spread_pct")
    panel = load(frame, spread_column="spread_pct", trust=("spread_pct",)).panel
    np.testing.assert_allclose(panel.spreads, 6 * CLEAN.spreads, rtol=1e-6)


def test_a_few_impossible_cells_are_gaps_and_are_counted():
    bad = pl.col("id") == 10_001
    frame = FRAME.with_columns(where(bad, -0.001, quote), where(bad, -5.0, traded))
    loaded, rows = load(frame, **OPTIONS), CLEAN.ids[CLEAN.stocks] == "10001"
    for side in ("spreads", "volumes"):
        expected = np.where(rows, np.nan, getattr(CLEAN, side))
        np.testing.assert_array_equal(getattr(loaded.panel, side), expected)
    assert list(loaded.checks["cells_recoded"].values()) == [len(FRAME.filter(bad))] * 2


def test_flags_of_membership_are_equal_weights():
    past = load(FRAME.with_columns(held=ODD), **OPTIONS).panel.sections[0].past
    members = past.ids.astype(int) % 3 == 0
    np.testing.assert_allclose(past.benchmark, members / members.sum(), rtol=1e-6)


def test_blank_months_stay_unknown_and_the_check_says_what_was_found():
    frame = FRAME.with_columns(pl.when(RECENT).then(name) for name in OPTIONS.values())
    panel = load(frame, **OPTIONS).panel
    for side in ("sectors", "spreads", "volumes", "benchmark"):
        assert [month.past.has(side) for month in panel.sections] == [False] * 5 + [True] * 2
    check = cavb.check(frame, **OPTIONS)
    assert check.text.count("No stock has a value in 2000-01 to 2000-05.") == 4
    assert (
        "4 sectors" in check.text and f"{1e4 * np.nanmedian(panel.spreads):.1f} bps" in check.text
    )
    known = check.checks["sides"]["volumes"]["coverage"]
    assert known == pytest.approx(np.isfinite(panel.volumes).mean(), abs=1e-4)


def test_weights_from_the_months_end_are_a_leak_if_taken_as_known_at_its_start():
    value = (1 + pl.col("ret")).cum_prod().over("id") * pl.first("size").over("id")
    frame = sided_panel(60, 24).with_columns(held=value / value.sum().over("date"))
    load(frame, **OPTIONS)
    with pytest.raises(DataError, match=r'held.*\n.*--benchmark-column ""'):
        load(frame, **OPTIONS, timing="aligned")
