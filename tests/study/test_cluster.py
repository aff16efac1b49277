"""A real Dask scheduler and workers, on loopback."""

import json
import socket
import subprocess
import sys
import threading
import types
from importlib import import_module

import polars as pl
import psutil
import pytest
import sklearn
from sklearn.linear_model import Ridge
from support import BRIEF, WINDOW, assert_same_tables, small_simulation, wait_for

import cavb
from cavb.errors import CavbError
from cavb.execution import cluster, remote, wire

RACE = WINDOW | {"models": "ipca,cae", "factors": 2, "seeds": 6, "model": {"cae": BRIEF}}
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def run(out=None, **settings):
    return cavb.run(small_simulation().panel, out, **RACE | {"quiet": True} | settings)


class Dask:
    def __init__(self, folder):
        self.folder, self.processes, file = folder, {}, folder / "scheduler.json"
        self.start("scheduler", "scheduler", "--port", 0, "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, name, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log)

    def add_workers(self, *names, more=()):
        for name in names:
            options = "--nthreads", 1, "--no-nanny", "--local-directory", self.folder / name
            self.start(name, "worker", self.address, *options, *more)
        wait_for(lambda: all("Registered to" in self.log(name) for name in names))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


@pytest.fixture
def dask(tmp_path_factory, monkeypatch):
    with monkeypatch.context() as plain:  # As in a user's shell.
        for name in ("PJRT_NPROC", "OPENBLAS_NUM_THREADS", "JAX_DEFAULT_MATMUL_PRECISION"):
            plain.delenv(name)
        started = Dask(tmp_path_factory.mktemp("dask"))
        yield started
    for process in started.processes.values():
        process.kill()
        process.wait()


def once_fits_are_stored(folder, count, action):
    def watch():
        wait_for(lambda: len(list(folder.glob("fits/[!.]*"))) >= count)
        action()

    thread = threading.Thread(target=watch)
    thread.start()
    return thread


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_tables_of_a_local_run(dask, tmp_path):
    dask.add_workers("doomed", "survivor")
    left = []

    def kill():
        dask.processes["doomed"].kill()
        left.append(21 - len(list(tmp_path.glob("fits/[!.]*"))))

    killer = once_fits_are_stored(tmp_path, 3, kill)
    study = run(tmp_path, scheduler=dask.address)
    killer.join()
    assert left[0] > 0
    assert_same_tables(study, run(jobs=1))
    assert [dask.log(name).count("Received the panel") for name in ("doomed", "survivor")] == [1, 1]
    assert not list((dask.folder / "survivor").rglob("cavb-*"))
    # Windows would not have removed a file that is still mapped.
    mapped = psutil.Process(dask.processes["survivor"].pid).memory_maps()
    assert not [each.path for each in mapped if str(dask.folder) in each.path]


@pytest.mark.slow
def test_a_late_worker_is_waited_for_and_a_lost_scheduler_is_reported(
    dask, tmp_path, caplog, monkeypatch
):
    def join_late():
        wait_for(lambda: "Waiting for" in caplog.text)
        dask.add_workers("late")

    threading.Thread(target=join_late).start()
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "_PIECE_BYTES", 50_000)
    once_fits_are_stored(tmp_path, 1, dask.processes["scheduler"].kill)
    with pytest.raises(CavbError, match="scheduler was lost"):
        run(tmp_path, scheduler=dask.address)
    assert run(tmp_path, models="ipca").fits["reused"].any()


@pytest.mark.slow
def test_a_worker_with_other_code_is_refused(dask, monkeypatch):
    dask.add_workers("stale")
    monkeypatch.setattr(remote, "package_digest", lambda *_: "another")
    with pytest.raises(CavbError, match="of cavb's code, and this machine has another"):
        run(scheduler=dask.address)


NOTEBOOK = """
SLOPE = 0.01

class Value:
    def fit(self, train):
        self.train = train

    def predict(self, past):
        return SLOPE * past["value"] + len(self.train) / 10_000

class Styles:
    def loadings(self, past):
        return past.characteristics[:, :2]
"""


def notebook():
    exec(NOTEBOOK, cells := {"__name__": "__main__"})
    return cells


@pytest.mark.slow
def test_every_stage_and_a_users_models_give_the_tables_of_a_local_run(dask, caplog, monkeypatch):
    dask.add_workers("only")
    frame = cavb.simulate(design="mispricing", stocks=70, months=60, characteristics=8).panel
    table = frame.select("id", "date", forecast=pl.col("mom12m").rank() / 1e6)
    cells = notebook()
    models = ["cavb-alpha", "gbm", "ipca", ("sk", Ridge()), ("mine", cells["Value"]())]
    settings = {
        "models": [*models, ("styles", cells["Styles"]())],
        "model": {"cavb-alpha": BRIEF, "ipca": {"history": True}},
        "forecasts": {"table": table},
        "blend": {"mix": {"members": ["gbm", "sk", "table"], "weights": "learned"}},
        "portfolio": {"core": {"long_only": True, "benchmark": "cap", "tracking_error": 0.03}},
    }
    settings |= WINDOW | {"factors": 2, "seeds": 1, "quiet": True, "sector_column": "sector"}
    submit, sent = cluster.Cluster._submit, []
    monkeypatch.setattr(
        cluster.Cluster, "_submit", lambda c, t: sent.append(str(t)) or submit(c, t)
    )
    study = cavb.run(frame, scheduler=dask.address, **settings)
    assert study.failed.is_empty() and not study.manifest["failed_diagnostics"]
    assert "this machine" not in caplog.text
    for name in ("table_task", "blend_task", "Ridge()", "Value object", "Styles object"):
        assert any(name in task for task in sent)
    assert_same_tables(study, cavb.run(frame, jobs=1, **settings))


@pytest.mark.slow
def test_a_model_that_cannot_reach_a_worker_runs_here_with_a_note(
    dask, tmp_path, caplog, monkeypatch
):
    dask.add_workers("only")
    (tmp_path / "on_this_disk.py").write_text(NOTEBOOK)
    monkeypatch.syspath_prepend(tmp_path)
    settings = {"scheduler": dask.address, "model": {}, "seeds": 1, "rules": False}
    sent = run(models=[("mine", import_module("on_this_disk").Value())], **settings)
    assert sent.failed.is_empty() and "this machine" not in caplog.text

    class Locked(notebook()["Value"]):
        lock = threading.Lock()

    library = types.ModuleType("installed_only_here")
    monkeypatch.setitem(sys.modules, library.__name__, library)
    exec(NOTEBOOK, vars(library))
    for model, why in [(Locked(), "cannot be sent"), (library.Value(), "installed_only_here")]:
        caplog.clear()
        assert run(models=[("mine", model)], **settings).forecasts.equals(sent.forecasts)
        assert "run on this machine, because of mine" in caplog.text and why in caplog.text


@pytest.mark.slow
def test_workers_that_are_all_paused_are_reported_and_a_new_one_goes_on(dask, caplog, monkeypatch):
    monkeypatch.setattr(cluster, "QUIET_SECONDS", 0.5)
    dask.add_workers("cramped", more=("--memory-limit", "20MB"))

    def restart():
        wait_for(lambda: "Every Dask worker is paused" in caplog.text)
        dask.processes["cramped"].kill()
        dask.add_workers("roomy")

    threading.Thread(target=restart).start()
    assert run(models="ipca", scheduler=dask.address).failed.is_empty()
    assert caplog.text.count("--memory-limit") == 1


def test_a_result_comes_back_without_touching_the_users_class():
    cells = notebook()
    packed, classes = wire.pack_task(cells["Value"]())
    predict = cells["Value"].predict
    echo = (
        "import sys; from cavb.execution import wire; "
        "sys.stdout.buffer.write(wire.pack_result(*wire.unpack_task(sys.stdin.buffer.read())))"
    )
    result = subprocess.run([sys.executable, "-c", echo], input=packed, capture_output=True)
    assert type(wire.unpack_result(result.stdout, classes)) is cells["Value"]
    assert cells["Value"].predict is predict


def test_a_library_of_another_version_is_not_used(monkeypatch):
    packed, _ = wire.pack_task(Ridge())
    assert remote.loading_trouble(packed) is None
    monkeypatch.setattr(sklearn, "__version__", "0.1")
    assert "it has sklearn 0.1" in remote.loading_trouble(packed)


def test_a_host_whose_name_begins_with_tls_needs_no_certificates(monkeypatch):
    monkeypatch.setattr(cluster, "Client", lambda address, **_: address)
    assert cluster._connect("tls-node:8786") == "tls-node:8786"


def test_an_address_with_no_scheduler_gets_a_message(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        with pytest.raises(CavbError, match="No Dask scheduler answers"):
            run(scheduler=f"tcp://127.0.0.1:{own.getsockname()[1]}")


@pytest.mark.parametrize("address", ["http://127.0.0.1:1", "127.0.0.1:abc", "tls://127.0.0.1:1"])
def test_an_address_that_cannot_work_is_refused_at_once(address):
    with pytest.raises(CavbError, match=r"not a scheduler's address|needs certificates"):
        run(scheduler=address)
