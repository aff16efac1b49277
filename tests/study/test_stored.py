"""A study and models as the first release of their format wrote them. Never write them again.

Beside each model are the forecasts that the same release made with it from format 1's panel.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import small_simulation

import cavb
from cavb.storage.tables import SCHEMAS

FORMATS = [Path(__file__).parents[1] / "stored" / f"format-{n}" for n in (1, 2, 3, 4)]
STORED, SECOND, THIRD, FOURTH = FORMATS


@pytest.mark.parametrize(
    "model",
    [STORED / name for name in ("ipca", "agdl", "cavb-plus")]
    + [SECOND / name for name in ("ridge", "gbm", "sdf-linear", "pca")]
    + [THIRD / name for name in ("cavb-alpha", "ridge-random", "blend")]
    + [FOURTH / "large-gbm"],
    ids=lambda path: path.name,
)
def test_a_stored_model_gives_the_forecasts_that_it_gave(model):
    found = cavb.predict(model, STORED / "panel.parquet").stocks.drop("^(reason|effect)_.$")
    assert_frame_equal(found, pl.read_parquet(f"{model}.parquet"), abs_tol=1e-5)


@pytest.mark.parametrize("folder", [each / "study" for each in FORMATS], ids="1234")
def test_a_stored_study_opens_whole_and_makes_its_report(folder, tmp_path):
    study = cavb.load(folder)
    for name in (name for name in SCHEMAS if (folder / name).exists()):
        read = pl.read_csv if name.endswith(".csv") else pl.read_parquet
        assert study._table(name).shape == read(folder / name).shape
    written = pl.read_csv(folder / "metrics.csv")
    assert_frame_equal(study.metrics["model", "total_r2"], written["model", "total_r2"])
    study.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f">{100 * score:.2f}" in page for score in written["total_r2"].drop_nulls())


def test_what_the_first_release_saved_says_so_and_new_results_do_not(tmp_path):
    panel, model = STORED / "panel.parquet", cavb.load_model(STORED / "ipca")
    model.save(tmp_path / "copy")
    for old in (model, cavb.predict(tmp_path / "copy", panel), cavb.load(STORED / "study")):
        assert "cavb 0.1.0" in str(old)
    frame, quick = small_simulation(), {"factors": 2, "val_months": 12, "quiet": True, "jobs": 1}
    model = cavb.fit(frame, model="ipca", **quick)
    study = cavb.run(frame, models="ipca", train_months=54, **quick)
    for new in (model, model.predict(frame), study):
        assert "cavb 0.1.0" not in str(new)


def test_a_study_that_is_older_than_a_table_opens_with_it_empty(monkeypatch):
    monkeypatch.setitem(SCHEMAS, "newer.csv", {"model": pl.String})
    assert cavb.load(STORED / "study")._table("newer.csv").shape == (0, 1)
