"""A panel that is a folder of files."""

import numpy as np
import polars as pl
import pytest
from support import linear_frame, panel_of

from cavb.errors import DataError

FRAME = linear_frame(0, months=12, stocks=20)[0]
OLD, NEW = FRAME.head(-20), FRAME.tail(20)


def test_files_of_any_format_and_order_of_columns_are_one_panel(tmp_path):
    OLD.write_parquet(tmp_path / "history.parquet")
    NEW.select(NEW.columns[::-1]).write_csv(tmp_path / "2000-12.csv")
    NEW.head(3).write_ipc(tmp_path / "again.feather")
    found, expected = (panel_of(source, timing="aligned") for source in (tmp_path, FRAME))
    assert sorted(found.names) == sorted(expected.names) and len(found) == 12
    np.testing.assert_array_equal(found.ids, expected.ids)
    np.testing.assert_array_equal(found.returns, expected.returns)
    for name in expected.names:
        np.testing.assert_array_equal(*(p.sections[-1].past[name] for p in (found, expected)))


@pytest.mark.parametrize(
    ("new", "options", "words"),
    [
        (NEW.drop("c1"), {}, "b.csv and a.csv differ in their columns: c1"),
        (NEW, {"separator": ";", "decimal_comma": True}, "decimal commas"),
        (OLD.tail(20).with_columns(pl.col("ret") + 0.01), {}, "twice"),
    ],
)
def test_files_that_disagree_are_refused(tmp_path, new, options, words):
    OLD.write_csv(tmp_path / "a.csv")
    new.write_csv(tmp_path / "b.csv", **options)
    with pytest.raises(DataError, match=words):
        panel_of(tmp_path, timing="aligned")
