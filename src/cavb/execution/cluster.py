"""Workers on a Dask cluster. They share no disk with the caller, and may come and go.

The panel goes to each one once, in pieces, and lies in its local folder. Scattering it would let
Dask drop the copies that it thinks idle, and lose the last one with its worker.
"""

import logging
import os
import pickle
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, Security
from threadpoolctl import threadpool_limits

from cavb.errors import CavbError, FitError, require
from cavb.execution.base import DIED, Task, Unfinished, Workers
from cavb.execution.inside import FIXED, attempt, environment
from cavb.fingerprint import package_digest, versions
from cavb.panel import Panel
from cavb.panel.mapped import read_mapped, write_mapped

CONNECT_SECONDS = 10
_PIECE_BYTES = 2**26

# On a worker: the panel of each study that it serves.
_panels: dict[str, Panel] = {}


class Cluster(Workers):
    def __init__(self, client: Client, jobs: int | None, mapped: Path) -> None:
        self.client, self.limit, self.mapped = client, jobs, mapped
        self.executor, self.study = client.get_executor(pure=False), f"cavb-{uuid4().hex}"

    def supply(self) -> None:
        """Send the panel to each worker that lacks it. One that dies meanwhile is passed over."""
        lacking = self._call(list(self._threads()), _admit, _build())
        for path in sorted(self.mapped.iterdir()):
            with path.open("rb") as file:
                for piece in iter(partial(file.read, _PIECE_BYTES), b""):
                    if not lacking:
                        return
                    lacking = self._call(lacking, _receive, path.name, piece)
        self._call(lacking, _open)

    def release(self) -> None:
        with suppress(Exception):  # A lost scheduler has been reported already.
            self.executor.shutdown(wait=False)
            self._call(list(self._threads()), _forget)

    def _call(self, workers: list[str], function: Callable[..., Any], *arguments: Any) -> list[str]:
        """Those of the workers that answer True. An answer in words is a refusal."""
        if not workers:
            return []
        with self._connected():
            answers = self.client.run(
                _answer, function, self.study, *arguments, workers=workers, on_error="return"
            )
        for worker, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                answer = f"cannot run cavb: {answer!r}\nInstall the same cavb for every worker."
            if isinstance(answer, str):
                raise CavbError(f"The Dask worker {worker} {answer}")
        return [worker for worker, answer in answers.items() if answer is True]

    def _threads(self) -> dict[str, int]:
        with self._connected():
            return self.client.nthreads()

    def _capacity(self) -> int:
        return self.limit or 2 * max(sum(self._threads().values()), 1)

    def _submit(self, task: Task) -> Future:
        # As bytes, so that nothing imports JAX before `_admit` has set its environment.
        with self._connected():
            return self.executor.submit(_run, self.study, pickle.dumps(task))

    def _collect(self, future: Future) -> Any:
        try:
            with self._connected():
                result = future.result()
        except KilledWorker:  # Dask has already tried it on several.
            return FitError(DIED)
        if result is Unfinished.NOT_STARTED:
            self.supply()
        return result

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise CavbError(
                "The Dask scheduler was lost, or cancelled the work.\n"
                "The finished fits are kept: run the same command again."
            ) from error


@contextmanager
def cluster(address: str, jobs: int | None, panel: Panel, scratch: Path) -> Iterator[Workers]:
    with _hushed(), _connect(address) as client:
        workers = Cluster(client, jobs, scratch)
        try:
            write_mapped(panel, scratch)
            if not client.nthreads():
                logging.getLogger("cavb").warning(f"Waiting for `dask worker {address}` to join.")
            workers.supply()
            workers.look_for_device()
            yield workers
        finally:
            workers.release()


def _connect(address: str) -> Client:
    remedy = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
    # Dask takes 20 seconds and a traceback to refuse these two.
    require(
        re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d{1,5}", address),
        f"{address!r} is not a scheduler's address.\n{remedy}",
    )
    require(
        not address.startswith("tls://") or Security().get_connection_args("client")["ssl_context"],
        f"{address} needs certificates.\nName them in Dask's configuration, distributed.comm.tls.",
    )
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise CavbError(f"No Dask scheduler answers at {address}.\n{remedy}") from error


@contextmanager
def _hushed() -> Iterator[None]:
    """Dask logs tracebacks for troubles that are reported here in words."""
    loggers = map(logging.getLogger, ("distributed", "distributed.client"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _build() -> dict[str, str]:
    return versions() | {"cavb's code": package_digest()[:12]}


def _answer(function: Callable[..., Any], *arguments: Any, dask_worker: Any) -> Any:
    """The caller takes an `OSError` for a worker's death, so its disk's troubles go in words."""
    try:
        return function(*arguments, dask_worker)
    except OSError as error:
        return f"cannot store the panel: {error}\nGive it a --local-directory with more room."


def _admit(study: str, build: dict[str, str], dask_worker: Any) -> bool | str:
    """Whether this worker lacks the panel, or why it could not give the results of a local one."""
    if study in _panels:
        return False
    for name, own in _build().items():
        if own != build.get(name):
            return (
                f"has version {own} of {name}, and this machine has {build.get(name)}.\n"
                "Install the same on both, and restart the worker."
            )
    if "jax" in sys.modules and not FIXED.items() <= os.environ.items():
        return "has used JAX with other settings.\nRestart it, and leave it to cavb."
    os.environ.update(environment())
    threadpool_limits(1)
    _forget(study, dask_worker)
    return True


def _receive(study: str, name: str, piece: bytes, dask_worker: Any) -> bool:
    folder = Path(dask_worker.local_directory, study)
    folder.mkdir(exist_ok=True)
    with (folder / name).open("ab") as file:
        file.write(piece)
    return True


def _open(study: str, dask_worker: Any) -> None:
    _panels[study] = read_mapped(Path(dask_worker.local_directory, study))
    logging.getLogger("distributed.worker").info(f"Received the panel of {study}")


def _forget(study: str, dask_worker: Any) -> None:
    _panels.pop(study, None)
    shutil.rmtree(Path(dask_worker.local_directory, study), ignore_errors=True)


def _run(study: str, task: bytes) -> Any:
    if (panel := _panels.get(study)) is None:
        return Unfinished.NOT_STARTED
    return attempt(pickle.loads(task), panel)
