"""What a Dask cluster's workers and its scheduler are asked to do."""

import logging
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cavb.errors import FitError
from cavb.execution.base import Unfinished
from cavb.execution.inside import FIXED, attempt, environment, in_brief
from cavb.execution.wire import pack_result, unpack_task
from cavb.fingerprint import package_digest, versions
from cavb.panel import Panel
from cavb.panel.mapped import read_mapped

# The panel of each study that this worker serves.
_panels: dict[str, Panel] = {}


def installed() -> dict[str, str]:
    return versions() | {"cavb's code": package_digest()[:12]}


def answer(function: Callable[..., Any], *arguments: Any, dask_worker: Any) -> Any:
    """The caller takes an `OSError` for a worker's death, so its disk's troubles go in words."""
    try:
        return function(*arguments, dask_worker)
    except OSError as error:
        return f"cannot store the panel: {error}\nGive it a --local-directory with more room."


def admit(study: str, build: dict[str, str], dask_worker: Any) -> bool | str:
    """Whether this worker lacks the panel, or why it could not give the results of a local one."""
    if study in _panels:
        return False
    for name, own in installed().items():
        if own != build.get(name):
            return (
                f"has version {own} of {name}, and this machine has {build.get(name)}.\n"
                "Install the same on both, and restart the worker."
            )
    if "jax" in sys.modules and not FIXED.items() <= os.environ.items():
        return "has used JAX with other settings.\nRestart it, and leave it to cavb."
    os.environ.update(environment())
    threadpool_limits(1)
    forget(study, dask_worker)
    return True


def receive(study: str, name: str, piece: bytes, dask_worker: Any) -> bool:
    folder = Path(dask_worker.local_directory, study)
    folder.mkdir(exist_ok=True)
    with (folder / name).open("ab") as file:
        file.write(piece)
    return True


def open_panel(study: str, dask_worker: Any) -> None:
    _panels[study] = read_mapped(Path(dask_worker.local_directory, study))
    logging.getLogger("distributed.worker").info(f"Received the panel of {study}")


def forget(study: str, dask_worker: Any) -> None:
    _panels.pop(study, None)
    shutil.rmtree(Path(dask_worker.local_directory, study), ignore_errors=True)


def loading_trouble(packed: bytes) -> str | None:
    """Why this worker cannot unpack a user's model, if it cannot."""
    try:
        unpack_task(packed)
    except Exception as error:
        return in_brief(error)
    return None


def run_task(study: str, packed: bytes) -> bytes | FitError | Unfinished:
    if (panel := _panels.get(study)) is None:
        return Unfinished.NOT_STARTED
    remedy = "Run it without --scheduler"
    try:
        task, classes = unpack_task(packed)
    except Exception as error:  # This worker may have joined after the model was checked.
        return FitError(f"a Dask worker cannot load it: {in_brief(error)}. {remedy}")
    result = attempt(task, panel)
    try:
        return pack_result(result, classes)
    except Exception as error:
        return FitError(f"a Dask worker cannot send it back: {in_brief(error)}. {remedy}")


def all_paused(dask_scheduler: Any) -> bool:
    statuses = {worker.status.name for worker in dask_scheduler.workers.values()}
    return statuses == {"paused"}
