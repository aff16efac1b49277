"""Worker processes, one fit and one thread each, and the tasks that they run."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from loky import BrokenProcessPool, ProcessPoolExecutor
from platformdirs import user_cache_path

from cavb.errors import CavbError
from cavb.models import Ensemble, Fitted, Model
from cavb.panel.mapped import read_mapped
from cavb.study.forecasts import Predictions, predict
from cavb.study.schedule import Split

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


@contextmanager
def local_workers(jobs: int) -> Iterator[Executor]:
    """Loky's workers do not import the caller's script, so it needs no main guard."""
    pool = ProcessPoolExecutor(
        jobs, initializer=_serve, initargs=(os.getpid(),), env=_environment()
    )
    try:
        yield pool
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


def fit_task(panel: Path, model: Model, split: Split, seed: int) -> Fitted:
    train, validation, _ = split.windows(_panel(panel))
    fitted = model.fit(train, validation, seed)
    fitted.arrays["factors"] = np.array(
        [fitted.factors(month) for month in train.through(validation)]
    )
    return fitted


def predict_task(
    panel: Path, members: list[Fitted], split: Split, premium_months: int
) -> Predictions:
    test = split.windows(_panel(panel))[2]
    return predict(Ensemble(tuple(members)), members[0].model.k, test, premium_months)
