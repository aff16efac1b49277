"""The side columns, from the user's file to the `Past`."""

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end

from cavb.data.preprocessing.placebo import shuffled
from cavb.errors import CavbError
from cavb.panel import SIDE_COLUMNS
from cavb.panel.mapped import read_mapped, write_mapped

OPTIONS = {
    "sector_column": "group",
    "spread_column": "quote",
    "volume_column": "traded",
    "benchmark_column": "held",
}


def sided_panel(stocks=40, months=8, seed=0):
    """With gaps in every column, and with stocks that enter and leave."""
    rng, rows = np.random.default_rng(seed), stocks * months
    frame = honest_panel(stocks, months, seed).with_columns(
        group=10 + 5 * (pl.col("id") % 4),
        quote=rng.lognormal(-5.5, 0.8, rows).round(6),
        traded=rng.lognormal(14, 1.5, rows).round(),
        held=rng.lognormal(0, 1.5, rows),
    )
    gaps = (
        pl.when(pl.Series(rng.random(rows) > 0.1)).then(name).alias(name)
        for name in ("value", *OPTIONS.values())
    )
    frame = frame.with_columns(gaps).filter(rng.random(rows) > 0.05)
    return frame.with_columns((pl.col("held") / pl.sum("held").over("date")).round(8))


FRAME = sided_panel()
CLEAN = load(FRAME, **OPTIONS).panel


@pytest.mark.parametrize(("seed", "timing"), [(1, "lag"), (2, "aligned"), (3, "lag")])
def test_each_stock_has_the_values_of_the_row_that_gave_its_characteristics(seed, timing):
    frame = sided_panel(seed=seed).with_columns(
        eligible=pl.col("id") % 9 > 0,
        late=pl.when(pl.col("date") > month_end(3), pl.col("id") % 2 == 0).then(pl.col("size")),
    )
    panel = load(frame.sample(fraction=1, shuffle=True, seed=seed), **OPTIONS, timing=timing).panel
    assert panel.names == ("size", "value", "quote", "traded", "late")
    for t, month in enumerate(panel.sections):
        rows, past = frame.filter("eligible", date=month_end(t)).sort("id"), month.past
        assert past.ids.tolist() == [str(each) for each in rows["id"]]
        assert past.sectors.tolist() == [str(each or "") for each in rows["group"]]
        np.testing.assert_allclose(past.spreads, rows["quote"].to_numpy(), rtol=1e-6)
        np.testing.assert_allclose(past.volumes, rows["traded"].to_numpy(), rtol=1e-6)
        weights = rows["held"].fill_null(0).to_numpy()
        np.testing.assert_allclose(past.benchmark, weights / weights.sum(), rtol=1e-6)
        had = [sum(cell is not None for cell in row) for row in rows.select(panel.names).rows()]
        np.testing.assert_allclose(past.coverage, np.divide(had, 5 if t > 3 else 4), rtol=1e-6)


def test_columns_that_are_not_asked_for_are_unknown_and_take_no_memory(tmp_path):
    panel = load(FRAME).panel
    write_mapped(panel, tmp_path)
    for record in (panel, panel.before(3), read_mapped(tmp_path), panel.sections[2].past):
        assert [name for name in SIDE_COLUMNS if record.has(name)] == ["coverage"]
        for name in set(SIDE_COLUMNS) - {"coverage"}:
            assert getattr(record, name).strides == (0,)
            assert getattr(record, name).shape == record.coverage.shape
    assert (tmp_path / "spreads.npy").stat().st_size < 200


def test_every_copy_and_part_of_a_panel_carries_them(tmp_path):
    write_mapped(CLEAN, tmp_path)
    assert_same_panel(read_mapped(tmp_path), CLEAN)
    month, early = CLEAN.sections[2], CLEAN.rows(0, 3)
    even, half = next(month.halves())
    for name in SIDE_COLUMNS:
        whole = getattr(CLEAN, name)
        np.testing.assert_array_equal(getattr(CLEAN.before(3), name), whole[early])
        np.testing.assert_array_equal(getattr(shuffled(CLEAN, 0), name), whole)
        np.testing.assert_array_equal(getattr(half.past, name), whole[CLEAN.rows(2, 3)][even])
        assert not getattr(month.past, name).flags.writeable


def test_which_of_them_are_characteristics():
    assert CLEAN.names == ("size", "value", "quote", "traded")
    without = load(FRAME, **OPTIONS, exclude=("quote",)).panel
    assert without.names == ("size", "value", "traded")
    np.testing.assert_array_equal(without.spreads, CLEAN.spreads)
    assert load(FRAME, **OPTIONS, characteristics=("size", "held")).panel.names == ("size", "held")
    with pytest.raises(CavbError, match="'group' has another role"):
        load(FRAME, **OPTIONS, characteristics=("size", "group"))
    with pytest.raises(CavbError, match=r"no column 'gics'.*\n.*--sector-column"):
        load(FRAME, sector_column="gics")


def test_a_fit_keeps_its_key_unless_it_asks_for_a_side_column():
    np.testing.assert_array_equal(load(FRAME.drop("group", "held")).panel.digests, CLEAN.digests)
    later = (pl.col("date") >= month_end(4)) & (pl.col("id") % 4 == 0)
    renamed = pl.when(later).then(pl.lit("a much longer label")).otherwise("group")
    other = load(FRAME.with_columns(group=renamed), **OPTIONS).panel
    assert other.side_digest("sectors", stop=4) == CLEAN.before(4).side_digest("sectors")
    assert other.side_digest("sectors", stop=5) != CLEAN.side_digest("sectors", stop=5)
    assert other.side_digest("spreads", "volumes") == CLEAN.side_digest("spreads", "volumes")
