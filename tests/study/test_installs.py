"""What differs on other machines: Windows' rules for files, slim containers and JAX's settings."""

import gzip
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from support import BRIEF, WINDOW, small_simulation

import cavb
from cavb.data.io import cells
from cavb.data.io.tables import table
from cavb.errors import DataError
from cavb.execution.inside import environment
from cavb.study.stages.fit import WalkForward

FRAME = small_simulation().panel
NETWORK = {"factors": 2, "jobs": 1, "quiet": True}
TESTS = Path(__file__).parents[1]


@pytest.fixture
def held(monkeypatch):
    """For each folder that is removed, the files in it that are still mapped or open."""
    removed, remove = [], shutil.rmtree

    def watched(folder, **options):
        family = psutil.Process(), *psutil.Process().children(recursive=True)
        files = [file.path for p in family for file in (*p.memory_maps(), *p.open_files())]
        removed.append([file for file in files if file.startswith(str(Path(folder).resolve()))])
        remove(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", watched)
    monkeypatch.setattr("cavb.execution.local.WORTH_SHARING", 0)
    return removed


@pytest.mark.slow
def test_a_run_lets_go_of_its_files_before_it_removes_them(held):
    cavb.run(FRAME, models="ipca,cae", model={"cae": BRIEF}, **WINDOW | NETWORK)
    assert held and not any(held)


@pytest.mark.slow
def test_a_fit_lets_go_of_its_files_before_it_removes_them(held, tmp_path):
    config = tmp_path / "brief.toml"
    config.write_text("[model.cae]\n" + "".join(f"{key} = {n}\n" for key, n in BRIEF.items()))
    cavb.fit(FRAME, model="cae", train_months=40, val_months=12, config=config, **NETWORK)
    assert held and not any(held)


@pytest.mark.slow
def test_an_interrupted_run_lets_go_of_its_files(held, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(WalkForward, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cavb.run(FRAME, models="cae", **WINDOW | NETWORK)
    assert held and not any(held)


@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_an_unpacked_file_is_let_go_even_if_it_is_read_in_part(ending, held, tmp_path, monkeypatch):
    bare, packed = tmp_path / f"panel.{ending}", tmp_path / f"panel.{ending}.gz"
    if ending == "parquet":
        FRAME.write_parquet(bare, row_group_size=100)
    else:
        FRAME.write_ipc(bare, record_batch_size=100)
    packed.write_bytes(gzip.compress(bare.read_bytes(), 1))
    monkeypatch.setattr(table, "BATCH_CELLS", 1_000)
    cavb.check(packed)
    with pytest.raises(DataError, match="no column"):
        cavb.check(packed, id_column="permno")

    def refuse(*_):
        raise DataError("planted")

    monkeypatch.setattr(cells, "plain_numbers", refuse)
    with pytest.raises(DataError, match="planted"):
        cavb.check(packed)
    assert held == [[]] * 3


def test_workers_stop_with_no_pgrep_and_leave_a_users_jax_cache_alone(tmp_path):
    # An entry as JAX writes it by default, with no record of when it was last used.
    own = tmp_path / "jit_mine-cache"
    own.write_bytes(b"compiled")
    script = f"""
import pathlib
from support import small_panel
from cavb.execution import Compute

def compiled(panel):
    import jax
    return float(jax.jit(lambda x: x * 3)(2.0))

with Compute(1).start(small_panel(), pathlib.Path({str(tmp_path)!r}), 1, light=False) as workers:
    print(*workers.map([("six", compiled)]))
"""
    settings = {
        "PATH": str(tmp_path),
        "PYTHONPATH": os.pathsep.join([str(TESTS), *sys.path]),
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == ("('six', 6.0)\n", "")
    assert list(tmp_path.glob("*-cache")) == [own]
    assert list(tmp_path.glob("*/*-cache"))


def test_a_cache_folder_that_cannot_be_made_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "file"))
    assert environment()["JAX_ENABLE_COMPILATION_CACHE"] == "false"


def test_a_plain_install_has_what_loky_and_to_pandas_need():
    """The tests' own environment has them in any case. `make test-install` is the full check."""
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    assert {"psutil", "pyarrow"} <= {each.partition(">")[0] for each in project["dependencies"]}
