"""What happens inside a worker, wherever it runs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cavb.errors import CavbError, FitError

# A second thread barely speeds up a fit, and the number of threads changes its last bits. These
# must be set before NumPy and JAX load, which is why even a single job runs in a worker.
FIXED = {
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "JAX_ENABLE_X64": "0",
    "JAX_DEFAULT_MATMUL_PRECISION": "float32",
}
_CACHE_FOLDER = "cavb-compiled"


def environment() -> dict[str, str]:
    defaults = {
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Workers share a GPU.
    }
    settings = {name: os.environ.get(name, value) for name, value in defaults.items()}
    return settings | _compilation_cache() | FIXED


def _compilation_cache() -> dict[str, str]:
    """A folder for cavb's compiled code alone, inside the user's JAX cache folder if there is one.

    A cache with a size limit fails on the entries of one that has none, and evicts any other's.
    """
    chosen = os.environ.get("JAX_COMPILATION_CACHE_DIR", "")
    folder = (
        Path(chosen).expanduser() if chosen and "://" not in chosen else user_cache_path("cavb")
    )
    if folder.name != _CACHE_FOLDER:  # A worker's own environment names it already.
        folder /= _CACHE_FOLDER
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):  # As in a container with no home folder.
        return {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    return {"JAX_COMPILATION_CACHE_DIR": str(folder), "JAX_COMPILATION_CACHE_MAX_SIZE": str(2**30)}


@contextmanager
def as_a_worker() -> Iterator[None]:
    """For JAX in the caller's own process: on a GPU, full precision and only the memory needed."""
    import jax

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with jax.default_matmul_precision(FIXED["JAX_DEFAULT_MATMUL_PRECISION"]):
        yield


def attempt(task: Callable[..., Any], *arguments: Any) -> Any:
    """The task's result, or a `FitError`: one fit's trouble must not end the other fits."""
    try:
        return task(*arguments)
    except FitError as error:
        return error
    except CavbError:
        raise
    except MemoryError:
        return FitError("it ran out of memory. Use fewer --jobs, --characteristics or --factors")
    except Exception as error:
        if "RESOURCE_EXHAUSTED" in str(error):  # XLA has no class of its own for this.
            return FitError(
                "it ran out of memory on its device. Use fewer --jobs, or set JAX_PLATFORMS=cpu "
                "to do without a GPU"
            )
        return FitError(f"it met an unexpected {in_brief(error)}")


def in_brief(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__} ({reason})"
