"""Every way of running gives the same tables, and no accident loses a finished fit."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import psutil
import pytest
from loky.backend.queues import Queue
from support import (
    BRIEF,
    WINDOW,
    as_options,
    assert_same_tables,
    small_panel,
    small_simulation,
    wait_for,
)

import cavb
from cavb.errors import CavbError, FitError, SettingsError
from cavb.execution import Compute, devices, local
from cavb.execution.devices import Device
from cavb.execution.inside import attempt
from cavb.models.factor.ipca import IPCA
from cavb.study import entrant_tasks, entrants

FRAME = small_simulation().panel
RACE = WINDOW | {"models": "ipca,cae", "factors": 2, "seeds": 3, "model": {"cae": BRIEF}}


def run(out=None, **settings):
    return cavb.run(FRAME, out, **RACE | {"quiet": True} | settings)


@pytest.fixture(scope="module")
def alone():
    return run(jobs=1)


@pytest.mark.slow
def test_threads_give_the_numbers_of_processes(alone):
    threaded = run(models="ipca", jobs=3)
    assert threaded.metrics.equals(alone.metrics.filter(model="ipca"))
    assert threaded.forecasts.equals(alone.forecasts.filter(model="ipca"))


@pytest.mark.slow
def test_blends_scored_in_processes_have_the_tables_of_threads(monkeypatch):
    blend = {"mix": {"members": ["ipca", "value"], "weights": "learned"}}
    settings = {"models": "ipca", "model": {}, "blend": blend, "jobs": 2}
    threaded = run(**settings)
    monkeypatch.setattr(entrants, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(entrant_tasks, "blended", None)  # Only another process can score them now.
    assert_same_tables(run(**settings), threaded)


@pytest.mark.slow
def test_a_killed_worker_is_replaced_and_no_port_is_opened(alone, tmp_path, caplog):
    sockets = []

    def kill_one():
        wait_for(lambda: len(list(tmp_path.glob("fits/[!.]*"))) >= 2)
        workers = [c for c in psutil.Process().children() if "LokyProcess" in str(c.cmdline())]
        sockets.extend(each.net_connections("inet") for each in workers)
        workers[0].kill()

    killer = threading.Thread(target=kill_one)
    killer.start()
    study = run(tmp_path, jobs=2)
    killer.join()
    assert "A worker died" in caplog.text
    assert sockets == [[], []]
    assert_same_tables(study, alone)


@pytest.mark.slow
def test_a_task_that_always_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    def die(panel):
        os.kill(os.getpid(), signal.SIGKILL)

    with Compute(1).start(small_panel(), tmp_path, 3, light=False) as workers:
        found = dict(workers.map([("before", len), ("deadly", die), ("after", len)]))
        assert (found["before"], found["after"]) == (72, 72)
        assert isinstance(found["deadly"], FitError) and "worker died" in str(found["deadly"])
        monkeypatch.setattr(local, "MOST_RESTARTS", 0)
        with pytest.raises(CavbError, match="fewer --jobs"):
            list(workers.map([("again", die)]))


def test_a_fit_that_runs_out_of_memory_gets_a_remedy():
    assert "out of memory. Use fewer --jobs" in str(attempt(np.empty, 2**58))


def test_an_unexpected_error_fails_one_fit_and_the_others_go_on(tmp_path, monkeypatch):
    fit_once = IPCA._fit_once

    def faulty(self, train, *others, **named):
        if self.k == 3 and train.months.start == 8:
            raise np.linalg.LinAlgError("planted")
        return fit_once(self, train, *others, **named)

    monkeypatch.setattr(IPCA, "_fit_once", faulty)
    study = run(tmp_path, models="ipca", factors="2-3")
    ((k, failure),) = study.failed["k", "failure"].rows()
    assert k == 3 and "LinAlgError (planted)" in failure
    assert study.metrics["total_r2"].is_null().to_list() == [False, True]
    assert len(list((tmp_path / "fits").iterdir())) == 5


@pytest.mark.parametrize(("room", "stopped_at"), [(1000, "safetensors"), (20_000, "forecasts")])
def test_a_full_disk_gets_a_message_and_loses_nothing(tmp_path, room, stopped_at):
    """A limit on the size of files fails a write partway, as a full disk does."""
    FRAME.write_parquet(tmp_path / "panel.parquet")
    folder = tmp_path / "study"
    before = cavb.run(tmp_path / "panel.parquet", folder, models="ipca", factors=2, **WINDOW)
    files = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}
    options = "run", "panel.parquet", "--out", "study", "--models", "ipca", "--factors", "2-3"
    main = f"import resource as r, cavb.cli; r.setrlimit(r.RLIMIT_FSIZE, [{room}] * 2)"
    main += "; cavb.cli.main()"
    command = [sys.executable, "-c", main, *map(str, [*options, *as_options(WINDOW)])]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert stopped_at in result.stderr and "disk has room" in result.stderr
    assert {path: path.read_bytes() for path in files} == files
    assert not list(folder.rglob(".cavb-partial*"))
    assert_same_tables(cavb.load(folder), before)
    resumed = run(folder, models="ipca", factors="2-3")
    assert resumed.fits["reused"].sum() == (3 if room == 1000 else 6)


def test_an_interruption_while_results_are_swapped_never_mixes_them(tmp_path, monkeypatch):
    run(tmp_path, models="ipca")
    replace = Path.replace

    def interrupted(self, target):
        if target.name == "forecasts.parquet":
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        run(tmp_path, models="ipca", factors=3)
    with pytest.raises(CavbError, match="has not finished"):
        cavb.load(tmp_path)
    assert run(tmp_path, models="ipca", factors="2-3").fits["reused"].all()


def test_a_finished_task_is_delivered_before_anothers_refusal(tmp_path):
    def refuse(panel):
        raise SettingsError("planted")

    def tasks():
        yield from enumerate([refuse, len, len])
        time.sleep(0.2)  # So that all are done when the first wait ends.

    found = []
    with (
        Compute(2).start(small_panel(), tmp_path, 3, light=True) as workers,
        pytest.raises(SettingsError),
    ):
        for label, _ in workers.map(tasks()):
            found.append(label)
    assert sorted(found) == [1, 2]


@pytest.fixture
def card(monkeypatch):
    """A stand-in for a GPU, with room for one process."""

    def pretend(workers):
        workers.device = Device("Stand-in", 3 * 2**30)

    monkeypatch.setattr(local.Processes, "look_for_device", pretend)


@pytest.mark.slow
def test_a_study_batched_as_for_a_gpu_has_the_same_scores(alone, card, monkeypatch):
    sent, submit = set(), local.Processes._submit

    def note(workers, task):
        model = type(task.keywords.get("model")).__name__
        sent.add((task.func.__name__, model, workers.jobs))
        return submit(workers, task)

    monkeypatch.setattr(local.Processes, "_submit", note)
    batched = run(jobs=2)
    assert {(task, model) for task, model, jobs in sent if jobs == 1} == {("fit_task", "CAE")}
    assert {task for task, _, jobs in sent if jobs == 2} >= {"fit_task", "score_task"}
    assert (alone.manifest["devices"], batched.manifest["devices"]) == (["CPU"], ["Stand-in"])
    assert "on the GPU Stand-in; GPU runs are not exactly repeatable." in str(batched)
    assert batched.fits["steps"].equals(alone.fits["steps"])
    # Fits that shared a call end together.
    assert batched.fits.filter(model="cae")["seconds"].min() > 0.2
    np.testing.assert_allclose(batched.forecasts["fitted"], alone.forecasts["fitted"], atol=1e-4)


@pytest.mark.slow
def test_only_the_cards_few_processes_may_see_it(card, tmp_path, monkeypatch):
    def platforms(panel):
        return os.environ.get("JAX_PLATFORMS")

    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    with Compute(2).start(small_panel(), tmp_path, 9, light=False) as workers:
        assert list(workers.map([(0, platforms)])) == [(0, "cpu")]
        assert list(workers.on_card.map([(0, platforms)])) == [(0, None)]
    assert not [
        each for each in psutil.Process().children() if "LokyProcess" in str(each.cmdline())
    ]


@pytest.mark.slow
def test_a_study_and_a_saved_model_name_the_devices_that_trained_them(card, tmp_path, monkeypatch):
    one = {"models": "cae", "test_months": 20, "jobs": 1}
    run(tmp_path / "study", **one, seeds=1)
    monkeypatch.undo()
    assert run(tmp_path / "study", **one, seeds=2).manifest["devices"] == ["CPU", "Stand-in"]
    assert "on the CPU and the GPU Stand-in" in (tmp_path / "study" / "report.html").read_text()
    cavb.fit(FRAME, tmp_path / "model", model="cae", factors=2, seeds=1, options=BRIEF, jobs=1)
    assert "Networks trained on the CPU." in str(cavb.load_model(tmp_path / "model"))


@pytest.mark.parametrize(
    ("plugin", "platforms", "falls_back"),
    [(True, "", True), (True, "cpu", False), (False, "", False)],
)
def test_a_cuda_plugin_that_finds_no_gpu_is_reported(
    plugin, platforms, falls_back, monkeypatch, caplog
):
    monkeypatch.setattr(devices, "find_spec", lambda name: plugin and name == "jax_cuda12_plugin")
    monkeypatch.setattr(jax, "devices", lambda: [SimpleNamespace(platform="cpu")])
    monkeypatch.setenv("JAX_PLATFORMS", platforms)
    with local.threads(1, small_panel()) as workers:
        workers.look_for_device()
    assert not workers.device.is_gpu
    assert ("could use no GPU" in caplog.text) == falls_back
    assert ("could use no GPU" in devices.trained_on([workers.device.name])) == falls_back


def test_a_card_limits_the_workers_and_refuses_a_panel_that_cannot_fit():
    assert [local.jobs_on(Device("card", gb * 2**30), small_panel()) for gb in (7, 80)] == [3, 8]
    with pytest.raises(SettingsError, match="JAX_PLATFORMS=cpu"):
        local.jobs_on(Device("card", 2**30), small_panel())


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 1.5}, {"scheduler": " "}])
def test_senseless_options_are_refused(options):
    with pytest.raises(SettingsError, match="cannot be"):
        run(**options)


@pytest.mark.slow
def test_a_worker_that_grows_is_not_restarted(tmp_path):
    def grow(panel):
        vars(panel).setdefault("ballast", []).append(np.ones(50_000_000))
        time.sleep(1.1)  # Loky looks once a second.
        return os.getpid()

    with Compute(1).start(small_panel(), tmp_path, 2, light=False) as workers:
        assert len({pid for _, pid in workers.map(enumerate([grow, grow]))}) == 1


def test_ctrl_c_does_not_wait_for_a_long_task(tmp_path):
    script = """
import os, pathlib, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from support import small_panel
from cavb.execution import Compute

def endless(panel):
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(600)

with Compute(1).start(small_panel(), pathlib.Path(), 1, light=False) as workers:
    list(workers.map([(None, endless)]))
"""
    found = {"PYTHONPATH": str(Path(__file__).parents[1])}
    options = {"cwd": tmp_path, "env": os.environ | found, "capture_output": True, "timeout": 60}
    assert b"KeyboardInterrupt" in subprocess.run([sys.executable, "-c", script], **options).stderr


def test_workers_that_start_early_are_used_and_load_jax_only_if_a_model_needs_it(tmp_path):
    def state(panel):
        return os.getpid(), len(panel), "jax" in sys.modules

    with Compute(1).started_early(compiled=False) as compute:
        early = compute.early[0].pool.submit(os.getpid).result()
        with compute.start(small_panel(), tmp_path, 1, light=False, compiled=False) as workers:
            assert list(workers.map([(0, state)])) == [(0, (early, 72, False))]


def test_no_thread_of_the_workers_is_left_for_an_exit_to_cut_short(monkeypatch):
    threads = []
    feed, begun = Queue._feed, threading.Event()

    def lingering(*arguments):
        threads.append(threading.current_thread())
        begun.set()
        feed(*arguments)
        time.sleep(0.05)

    monkeypatch.setattr(Queue, "_feed", staticmethod(lingering))
    workers = local.Processes(1, [])
    assert begun.wait(30)
    workers.stop()
    assert not threads[0].is_alive()
