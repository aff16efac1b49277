"""Worker processes, one fit and one thread each, which share one panel."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor
from platformdirs import user_cache_path

from cavb.errors import CavbError, FitError
from cavb.panel import Panel
from cavb.panel.mapped import read_mapped, write_mapped

Task = Callable[[Panel], Any]
Label = TypeVar("Label")

# A second thread barely speeds up a fit, and the number of threads changes its last bits. These
# must be set before NumPy and JAX load, which is why even a single job runs in a worker.
_FIXED = {
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "JAX_ENABLE_X64": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "float32",
}


def _environment() -> dict[str, str]:
    defaults = {
        "JAX_COMPILATION_CACHE_DIR": str(user_cache_path("cavb") / "jax"),
        "JAX_COMPILATION_CACHE_MAX_SIZE": str(2**30),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Workers share a GPU.
    }
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | _FIXED


@dataclass(frozen=True)
class Workers:
    executor: Executor
    jobs: int
    panel: Path

    def map(self, tasks: Iterable[tuple[Label, Task]]) -> Iterator[tuple[Label, Any]]:
        """Each task's label and its result, or its `FitError`, in the order that they finish.

        Few tasks are queued at a time, so few are ever held in memory.
        """
        tasks = iter(tasks)
        running: dict[Future, Label] = {}
        while True:
            for label, task in islice(tasks, 2 * self.jobs - len(running)):
                running[self.executor.submit(_run, task, self.panel)] = label
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


@contextmanager
def local_workers(jobs: int, panel: Panel, scratch: Path) -> Iterator[Workers]:
    """Loky's workers do not import the caller's script, so it needs no main guard."""
    write_mapped(panel, scratch)
    pool = ProcessPoolExecutor(
        jobs, initializer=_serve, initargs=(os.getpid(),), env=_environment()
    )
    try:
        yield Workers(pool, jobs, scratch.absolute())
    except BrokenProcessPool as error:
        raise CavbError(
            "A worker process died, most often for lack of memory.\n"
            "The finished fits are kept: run the same command again, with fewer --jobs."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


_panel = lru_cache(maxsize=1)(read_mapped)


def _run(task: Task, panel: Path) -> Any:
    try:
        return task(_panel(panel))
    except FitError as error:
        return error
