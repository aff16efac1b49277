"""A finished study is not worked out again, unless something that it was made from has changed."""

import os
import shutil
from dataclasses import fields, replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import linear_frame

import cavb
from cavb.api.request import Request
from cavb.api.reuse import Reuse
from cavb.data.io.contents import content_digest
from cavb.storage import panels
from cavb.storage.panels import PanelCache
from cavb.storage.stamp import STAMP
from cavb.storage.tables import SCHEMAS
from cavb.study.plan import make_plan
from cavb.study.rerun import CHARGES, Rerun

SETTINGS = {"models": "ipca", "factors": 2, "train_months": 18, "val_months": 4, "quiet": True}
SETTINGS |= {"timing": "aligned", "check_returns": False, "jobs": 1}


class WasReadError(Exception):
    pass


def run(home, **changes):
    files = {"factor_file": "factors.csv", "risk_free": "rates.csv"}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        return cavb.run("panel.csv", **({"out": "study"} | SETTINGS | files | changes))


def change_one_byte(path):
    """The last digit but one of the file, which keeps its size and its times."""
    before, content = path.stat(), bytearray(path.read_bytes())
    content[-3] = ord("1") if content[-3] != ord("1") else ord("2")
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_same_study(study, other):
    for name in SCHEMAS:
        tables = (s._table(name).drop("seconds", "reused", strict=False) for s in (study, other))
        assert_frame_equal(*tables, check_exact=True)
    for name in other.manifest.keys() - {"checksum", "checksums"}:
        assert study.manifest[name] == other.manifest[name]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home, frame = tmp_path_factory.mktemp("rerun"), linear_frame(0, months=36, stocks=100)[0]
    frame = frame.with_columns(mktcap=100.0 * pl.col("id"), last=pl.col("c0") ** 2)
    frame.write_csv(home / "panel.csv", float_precision=5)
    months, rng = frame.select(pl.col("date").unique().sort()), np.random.default_rng(0)
    factors = months.with_columns(mkt=rng.normal(0, 0.04, 36))
    factors.write_csv(home / "factors.csv", float_precision=5)
    rates = months.with_columns(rf=rng.uniform(0.001, 0.002, 36))
    rates.write_csv(home / "rates.csv", float_precision=5)
    run(home, cache="cache")
    return home


@pytest.fixture
def home(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


@pytest.fixture
def no_reading(monkeypatch):
    def load(*_):
        raise WasReadError

    monkeypatch.setattr(Request, "load", load)


def test_a_rerun_at_other_costs_reads_nothing_and_equals_a_fresh_run(home, request):
    costs = {"cost_bps": 7, "borrow_fee": 0.02, "impact_coefficient": 2}
    before, fresh = cavb.load(home / "study"), run(home, out="fresh", **costs)
    request.getfixturevalue("no_reading")
    again = run(home, **costs)
    assert again.fits["reused"].all()
    assert again.metrics["sharpe_long_short"][0] != before.metrics["sharpe_long_short"][0]
    assert_same_study(again, fresh)


def test_a_cached_panel_is_not_read_and_gives_the_same_study(home, no_reading):
    assert_same_study(run(home, out="other", cache="cache"), cavb.load(home / "study"))


@pytest.mark.parametrize("name", ["panel.csv", "factors.csv", "rates.csv"])
def test_a_file_with_one_byte_changed_is_read_again(home, no_reading, name):
    change_one_byte(home / name)
    with pytest.raises(WasReadError):
        run(home, cache=None if name == "factors.csv" else "cache")


@pytest.mark.parametrize("change", [{"start": "2000-02"}, {"trust": "c1"}, {"risk_free": None}])
def test_a_panel_that_is_read_in_another_way_is_read_again(home, no_reading, change):
    with pytest.raises(WasReadError):
        run(home, cache="cache", **change)


@pytest.mark.parametrize("name", ["characteristics.npy", "caps.npy", "about.json"])
@pytest.mark.parametrize("harm", [change_one_byte, os.remove])
def test_a_damaged_cache_is_replaced(home, name, harm):
    (place,) = (home / "cache").iterdir()
    cache, key = PanelCache(home / "cache"), place.name[-64:]
    loaded = PanelCache(shutil.copytree(cache.folder, home / "spare")).read(key)
    harm(place / name)
    assert cache.read(key) is None
    cache.write(key, loaded)
    assert cache.read(key).checks == loaded.checks


def test_the_cache_drops_the_panel_used_longest_ago_and_no_file_of_the_users(home, monkeypatch):
    (place,) = (home / "cache").iterdir()
    cache, key = PanelCache(home / "cache"), place.name[-64:]
    monkeypatch.setattr(panels, "MOST_BYTES", 2.5 * sum(f.stat().st_size for f in place.iterdir()))
    (cache.folder / "cavb-panel-notes").mkdir()
    cache.write("a" * 64, loaded := cache.read(key))
    os.utime(cache.folder / f"cavb-panel-{'a' * 64}", (0, 0))
    cache.write("b" * 64, loaded)
    kept = {each.name.removeprefix("cavb-panel-") for each in cache.folder.iterdir()}
    assert kept == {key, "b" * 64, "notes"}


def test_a_cache_that_cannot_be_written_costs_nothing_and_one_in_the_study_is_refused(home):
    request = Request.of(home / "panel.csv", {"check_returns": False, "timing": "aligned"}, None)
    assert len(Reuse(request, {}, None, home / "rates.csv").load().panel) == 36
    with pytest.raises(cavb.CavbError, match="cannot lie in the study folder"):
        run(home, cache="study/cache")


@pytest.mark.parametrize("name", [STAMP, "fits/*"])
@pytest.mark.parametrize("harm", [change_one_byte, os.remove])
def test_damage_costs_only_a_whole_run(home, no_reading, name, harm):
    harm(next((home / "study").glob(name)))
    with pytest.raises(WasReadError):
        run(home)


def test_an_edited_table_is_still_refused_and_a_lost_one_is_made_again(home, no_reading):
    change_one_byte(table := home / "study" / "rank_correlations.csv")
    with pytest.raises(cavb.CavbError, match="has been changed"):
        run(home)
    table.unlink()
    with pytest.raises(WasReadError):
        run(home)


def test_other_code_does_the_work_again(home, no_reading, monkeypatch):
    monkeypatch.setattr("cavb.study.rerun.installed_code", lambda: ["newer"])
    with pytest.raises(WasReadError):
        run(home)


def test_a_file_that_changes_during_a_run_is_not_known_by_its_digest(home):
    request = Request.of(home / "panel.csv", {}, None)
    known = Reuse(request, {}, None)
    assert known.is_known()
    (home / "panel.csv").write_text("date,id,ret")
    assert not known.is_known()


def key_of(plan):
    return Rerun(None, plan, "tables").key


def test_every_setting_but_the_charges_changes_the_key():
    plan = make_plan({})
    for part in ("data", "study"):
        for field in fields(getattr(plan, part)):
            changed = replace(getattr(plan, part))
            vars(changed)[field.name] = "another"
            same = key_of(replace(plan, **{part: changed})) == key_of(plan)
            assert same == (field.name in CHARGES), field.name
    others = [{"seeds": 2}, {"premium": "shrunk"}, {"train_months": 240}]
    others += [{kind: {"ipca": {"tolerance": v}}} for kind, v in (("model", 0.1), ("tune", [0.1]))]
    assert len({key_of(make_plan(each)) for each in [{}, *others]}) == len(others) + 1


@pytest.mark.parametrize(
    "trading",
    [
        {"rules": True},
        {"portfolio": {"core": {"long_only": True}}},
        {"forecasts": ["mine.csv"]},
        {"blend": {"mix": {"members": ["ipca", "cavb"]}}},
    ],
)
def test_a_cost_that_decides_trades_changes_the_key(trading):
    assert key_of(make_plan(trading)) != key_of(make_plan(trading | {"cost_bps": 5}))


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_a_frame_is_known_by_its_cells_and_names(convert):
    frame = pl.DataFrame({"id": ["a", "b", None], "x": [1.0, None, 3.0]})
    others = [frame.rename({"x": "y"}), frame.reverse(), frame.fill_null(0), frame.fill_null("")]
    digests = [content_digest(convert(each)) for each in (frame, frame, *others)]
    assert digests[0] == digests[1] and len(set(digests) - {None}) == 1 + len(others)
    assert content_digest(frame.lazy()) is None


def test_every_byte_of_every_file_in_a_folder_counts(tmp_path):
    (tmp_path / "a.csv").write_text("first")
    digests = {content_digest(tmp_path)}
    for place in range(21):
        (tmp_path / "b.csv").write_text("0" * place + "1" + "0" * (20 - place))
        digests.add(content_digest(tmp_path))
    assert len(digests) == 22
