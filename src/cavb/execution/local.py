"""Workers on this machine. They need no server and open no port."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from cavb.errors import CavbError, require
from cavb.execution.base import Task, Unfinished, Workers
from cavb.execution.devices import Device
from cavb.execution.inside import attempt, environment
from cavb.garbage import collect_seldom
from cavb.panel import Panel
from cavb.panel.mapped import read_mapped, sharing, write_mapped

MOST_RESTARTS = 6
# The caller keeps its own copy of a panel up to this many bytes, which spares it reading one back.
WORTH_SHARING = 2**30
# Each process has its own copy of the panel on a GPU, and about this much besides. A few of them
# keep the card busy while the others compile or do a fit's NumPy work.
_DEVICE_OVERHEAD, _MOST_ON_A_DEVICE = 2**31, 8


class Threads(Workers):
    def __init__(self, jobs: int, panel: Panel) -> None:
        self.jobs, self.panel, self.pool = jobs, panel, ThreadPoolExecutor(jobs)

    def _submit(self, task: Task) -> Future:
        return self.pool.submit(attempt, task, self.panel)


class Processes(Workers):
    """One task and one thread each. They map one copy of the panel, from the folder `mapped`.

    Loky's workers do not import the caller's script, so it needs no main guard.
    """

    mapped: Path

    def __init__(self, jobs: int, modules: Sequence[str]) -> None:
        """Each begins by importing the `modules`, while the caller gets the panel ready."""
        self.jobs, self.modules, self.restarts = jobs, modules, 0
        self.start()

    def start(self) -> None:
        # Loky would take the mapped panel for a leak, and restart a worker after every fit.
        settings = environment() | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
        if self.on_card:
            settings["JAX_PLATFORMS"] = "cpu"
        self.older_threads = set(threading.enumerate())
        self.pool = ProcessPoolExecutor(
            self.jobs, initializer=_serve, initargs=(os.getpid(), self.modules), env=settings
        )
        self.pool.submit(int)  # Only a task starts them.

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)
        # Loky does not wait for the thread that frees its semaphores. An exit that cut it short
        # would be followed by a false warning of a leak.
        for thread in set(threading.enumerate()) - self.older_threads:
            if thread.name == "QueueFeederThread" and thread.is_alive():
                thread.join(timeout=0.5)

    def share_card(self, most: int) -> "Processes":
        """Start a few other processes for the GPU, and keep these off it from now on."""
        self.stop()
        self.on_card = few = Processes(min(most, self.jobs), self.modules)
        few.mapped = self.mapped
        self.start()
        return few

    def _submit(self, task: Task) -> Future:
        try:
            return self.pool.submit(_run, task, self.mapped)
        except BrokenProcessPool as error:
            if self.restarts >= MOST_RESTARTS:
                raise CavbError(
                    "Worker processes keep dying, most often for lack of memory.\n"
                    "The finished fits are kept: run the same command again, with fewer --jobs."
                ) from error
            logging.getLogger("cavb").warning("A worker died. Its task will be tried again.")
            self.restarts += 1
            self.stop()
            self.start()
            return self._submit(task)

    def _collect(self, future: Future) -> Any:
        lost = isinstance(future.exception(), BrokenProcessPool)
        return Unfinished.LOST if lost else future.result()


@contextmanager
def threads(jobs: int, panel: Panel) -> Iterator[Workers]:
    workers = Threads(jobs, panel)
    with threadpool_limits(1):
        try:
            yield workers
        finally:
            workers.pool.shutdown(cancel_futures=True)


@contextmanager
def processes(workers: Processes, panel: Panel, scratch: Path, compiled: bool) -> Iterator[Workers]:
    """Only `compiled` models need JAX, and can use a GPU."""
    workers.mapped = scratch.absolute()
    with ExitStack() as shared:  # It ends once the workers have stopped and freed their memory.
        try:
            write_mapped(panel, scratch)
            if panel.characteristics.nbytes > WORTH_SHARING:
                shared.enter_context(sharing(panel, scratch))
            if compiled:
                workers.look_for_device()
            if workers.device.is_gpu:
                shared.callback(workers.share_card(jobs_on(workers.device, panel)).stop)
            yield workers
        finally:
            workers.stop()


def jobs_on(device: Device, panel: Panel) -> int:
    needed = panel.characteristics.nbytes + _DEVICE_OVERHEAD
    require(
        needed <= device.memory,
        f"The panel needs {needed / 1e9:.1f} GB on the GPU, and the {device.name} offers "
        f"{device.memory / 1e9:.1f}.\nSet JAX_PLATFORMS=cpu to do without it.",
    )
    return min(device.memory // needed, _MOST_ON_A_DEVICE)


def _serve(parent: int, modules: Sequence[str]) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
    collect_seldom()
    for module in modules:
        import_module(module)


_panel = lru_cache(maxsize=1)(read_mapped)


def _run(task: Task, mapped: Path) -> Any:
    return attempt(task, _panel(mapped))
