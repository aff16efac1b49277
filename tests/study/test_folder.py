"""Resuming, reuse, staleness and refusals."""

import json
import os
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal
from safetensors import safe_open
from support import BRIEF, WINDOW, as_options, cavb_command, small_simulation

import cavb
from cavb.errors import FolderError

FRAME = small_simulation().panel


def run(out, frame=FRAME, **settings):
    return cavb.run(
        frame, out, **WINDOW | {"models": "ipca", "factors": 2, "quiet": True, "jobs": 1} | settings
    )


def reused(study):
    return study.fits["reused"].to_list()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_more_months_factors_models_and_seeds_reuse_what_is_finished(tmp_path):
    first = run(tmp_path, FRAME.filter(pl.col("date") < pl.date(2022, 4, 1)))
    assert reused(first) == [False, False]
    assert reused(run(tmp_path)) == [True, True, False]
    assert reused(run(tmp_path, factors="2-3")) == [True, False] * 3
    settings = {"models": "ipca,cae", "model": {"cae": BRIEF}}
    one = run(tmp_path, **settings)
    assert reused(one) == [True, False] * 3
    two = run(tmp_path, seeds=2, cost_bps=10, **settings)
    assert reused(two) == [True, True, False] * 3

    other = run(tmp_path, seed=1, **settings)
    assert all(reused(other))
    one, two, other = (
        s.forecasts.filter(model="cae")["fitted", "forecast"] for s in (one, two, other)
    )
    assert not one.equals(other)
    assert_frame_equal(two, (one + other) / 2, abs_tol=1e-7, check_dtypes=False)
    assert first.forecasts["month"].max().month == 3


@pytest.mark.parametrize(
    ("column", "month", "expected"),
    [("ret", 6, [False, True, True]), ("size", 10, [False, False, True]), ("ret", 73, [True] * 3)],
)
def test_changed_data_refits_only_the_windows_that_saw_it(tmp_path, column, month, expected):
    run(tmp_path)
    row = (pl.col("date").rank("dense") == month) & (pl.col("id") % 9 == 0)
    changed = FRAME.with_columns(pl.when(row).then(pl.col(column) / 2).otherwise(column))
    study = run(tmp_path, changed)
    assert reused(study) == expected
    assert_frame_equal(study.forecasts, run(None, changed).forecasts, check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"ipca": {"refit": True}}},
        {"exclude": "beta"},
        {"train_months": 39, "val_months": 13},
    ],
)
@pytest.mark.slow
def test_changed_settings_refit(tmp_path, change):
    run(tmp_path)
    assert not any(reused(run(tmp_path, **change)))


def test_damaged_fits_are_made_again(tmp_path):
    before = run(tmp_path)
    cut, flipped, _ = sorted((tmp_path / "fits").iterdir())
    cut.write_bytes(cut.read_bytes()[:200])
    data = bytearray(flipped.read_bytes())
    data[-3] ^= 1
    flipped.write_bytes(data)
    after = run(tmp_path)
    assert reused(after) == [False, False, True]
    assert_frame_equal(before.metrics, after.metrics, check_exact=True)


def test_the_folder_records_what_made_it(tmp_path):
    study = run(tmp_path)
    manifest = json.loads((tmp_path / "study.json").read_text())
    assert (manifest["format_version"], manifest["settings"]["train_months"]) == (4, 40)
    assert manifest["versions"]["cavb"] == cavb.__version__
    assert (
        manifest["data"]["fingerprint"] != run(None, end="2022-11").manifest["data"]["fingerprint"]
    )
    assert [window["test"] for window in manifest["windows"]] == [
        "2021-05 to 2021-12",
        "2022-01 to 2022-08",
        "2022-09 to 2022-12",
    ]
    assert manifest["windows"][1]["train"] == "2017-09 to 2020-12"
    with safe_open(min((tmp_path / "fits").iterdir()), "numpy") as file:
        assert file.get_tensor("factors").shape == (52, 2)
        assert json.loads(file.metadata()["cavb"])["stages"][0]["training_loss"]
    assert str(cavb.load(tmp_path)) == str(study)


@pytest.mark.parametrize("name", ["metrics.csv", "study.json"])
def test_a_folder_that_holds_something_else_is_refused(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(FolderError, match="Choose a new or empty folder"):
            run(out)
    assert contents(tmp_path) == {tmp_path / name: b'{"mine": 1}'}


def test_a_study_of_another_panel_or_a_newer_format_is_refused(tmp_path):
    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(FolderError, match="another panel"):
        run(tmp_path, FRAME.select("date", "id", "ret", a="size", b="value"))
    assert contents(tmp_path) == before
    manifest = tmp_path / "study.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 4', '"format_version": 99'))
    for action in (run, cavb.load):
        with pytest.raises(FolderError, match="Upgrade cavb"):
            action(tmp_path)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / ".cavb-lock"), pytest.raises(FolderError, match="Another run"):
        run(tmp_path)


@pytest.mark.slow
def test_a_failed_model_is_reported_and_the_others_go_on(tmp_path):
    study = run(tmp_path, models="ipca,cae", model={"cae": BRIEF | {"learning_rate": 1e30}})
    assert study.metrics["total_r2"].is_null().to_list() == [False, True]
    assert study.forecasts["model"].unique().to_list() == ["ipca"]
    assert study.failed["ending"].to_list() == ["failed"] * 3
    assert "FAILED: 3 of the fits of cae" in str(study)
    assert len(list((tmp_path / "fits").iterdir())) == 3


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_study_stopped_partway_resumes_to_the_same_tables(tmp_path, stop):
    FRAME.write_parquet(tmp_path / "panel.parquet")
    (tmp_path / "study.toml").write_text(
        "[model.all]\nmax_steps = 300\ncheck_every = 20\nbatch_rows = 512"
    )
    options = ["run", "panel.parquet", "--config", "study.toml", *as_options(WINDOW)]
    options += ["--models", "ipca,cae", "--factors", "2", "--seeds", "4", "--out"]
    # A test run in the background ignores Ctrl-C, and so would the command that it starts.
    main = "import signal as s, cavb.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    process = subprocess.Popen(
        [sys.executable, "-c", main, *map(str, options), "stopped"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    while len(list(tmp_path.glob("stopped/fits/[!.]*"))) < 3:
        assert process.poll() is None
        time.sleep(0.005)
    (os.kill if stop == signal.SIGKILL else os.killpg)(process.pid, stop)
    # The pipe closes only when the workers, which share it, have gone too.
    assert b"Traceback" not in process.communicate(timeout=60)[0]
    with pytest.raises(FolderError, match="has not finished"):
        cavb.load(tmp_path / "stopped")

    for out in ("stopped", "whole"):
        assert cavb_command(*options, out, cwd=tmp_path).returncode == 0
    resumed, whole = cavb.load(tmp_path / "stopped"), cavb.load(tmp_path / "whole")
    assert 3 <= sum(reused(resumed)) < 15
    assert_frame_equal(resumed.metrics, whole.metrics, check_exact=True)
    assert_frame_equal(resumed.forecasts, whole.forecasts, check_exact=True)
    left, right = ({p.name for p in (tmp_path / out).rglob("*")} for out in ("stopped", "whole"))
    assert left == right
