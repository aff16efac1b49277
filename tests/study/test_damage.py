"""A study whose files were cut short or edited is refused, with a remedy that works."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from support import WINDOW, small_simulation

import cavb
from cavb.errors import CavbError, FolderError
from cavb.storage.tables import SCHEMAS

STORED = Path(__file__).parents[1] / "stored" / "format-1"


def run(folder):
    frame = small_simulation().panel
    return cavb.run(frame, folder, models="ipca", factors=2, quiet=True, jobs=1, **WINDOW)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("fresh"))
    return folder


@pytest.fixture(params=["new", "released"])
def folder(request, fresh, tmp_path):
    source = fresh if request.param == "new" else STORED / "study"
    return shutil.copytree(source, tmp_path / "study")


def test_no_file_that_was_cut_short_is_accepted(folder):
    for name in (name for name in (*SCHEMAS, "study.json") if (folder / name).exists()):
        whole = (folder / name).read_bytes()
        lines = whole.splitlines(keepends=True)
        for cut in {b"", whole[:-2], b"".join(lines[:-1]), lines[0]} - {whole}:
            (folder / name).write_bytes(cut)
            with pytest.raises(FolderError, match=f"{name} has been changed or damaged"):
                cavb.load(folder)
        (folder / name).write_bytes(whole)
    assert len(cavb.load(folder).metrics)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("metrics.csv", lambda table: table.with_columns(pl.col("total_r2") + 0.01)),
        ("metrics.csv", lambda table: table.with_columns(pl.col("sharpe_long_short") * 2)),
        ("metrics.csv", lambda table: table.drop("months")),
        ("portfolios.csv", lambda table: table.with_columns(pl.col("net").abs())),
        ("factors.csv", lambda table: table.with_columns(mine=1)),
        ("forecasts.parquet", lambda table: table.head(-1)),
    ],
)
def test_an_edited_table_is_neither_read_nor_replaced_until_it_is_moved(folder, name, change):
    path, csv = folder / name, name.endswith(".csv")
    table = change((pl.read_csv if csv else pl.read_parquet)(path))
    (table.write_csv if csv else table.write_parquet)(path)
    edited = path.read_bytes()
    for action in (cavb.load, run):
        with pytest.raises(CavbError, match=f"{name}.*\n.*[Mm]ove it away"):
            action(folder)
    assert path.read_bytes() == edited
    if not csv:
        path.unlink()
        assert run(folder).forecasts.equals(cavb.load(folder).forecasts)


def test_a_manifest_that_lacks_any_part_is_refused(folder):
    whole = json.loads((folder / "study.json").read_text())
    lacking = [{k: v for k, v in whole.items() if k != key} for key in whole]
    lacking += [whole | {part: {}} for part in ("settings", "data")] + [[], whole | {"windows": 3}]
    for manifest in lacking:
        (folder / "study.json").write_text(json.dumps(manifest))
        for action in (cavb.load, run):
            with pytest.raises(CavbError, match=r"study\.json|in format None"):
                action(folder)


def test_an_edited_manifest_is_refused_and_the_fits_outlive_it(fresh, tmp_path):
    path = shutil.copytree(fresh, tmp_path / "study") / "study.json"
    path.write_text(path.read_text().replace('"cost_bps": 30.0', '"cost_bps": 0.0'))
    with pytest.raises(FolderError, match=r"study\.json has been changed"):
        cavb.load(path.parent)
    path.unlink()
    assert run(path.parent).fits["reused"].all()


def test_a_released_study_and_its_report_are_rebuilt_until_the_page_is_edited(tmp_path):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    study, page = cavb.load(folder), folder / "report.html"
    title = f"<title>cavb study, {study.manifest['test_months']}</title>"
    released = f"<html>\n{title}\n<body>\n</body>\n</html>".encode()
    page.write_text("<html><body>mine</body></html>")
    with pytest.raises(CavbError, match=r"report\.html already exists"):
        study.save_report(page)
    page.write_bytes(released)
    again = shutil.copytree(folder, tmp_path / "again")
    assert run(again).manifest["checksums"].keys() == SCHEMAS.keys()
    study.rescore(cost_bps=7).save_report(page)
    assert b"at 7 bps" in page.read_bytes()
    page.write_bytes(page.read_bytes().replace(b"at 7 bps", b"at seven"))
    with pytest.raises(CavbError, match="changed since cavb wrote it"):
        study.save_report(page)
