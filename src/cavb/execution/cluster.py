"""Workers on a Dask cluster. They share no disk with the caller, and may come and go.

The panel goes to each one once, in pieces, and lies in its local folder. Scattering it would let
Dask drop the copies that it thinks idle, and lose the last one with its worker.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, Security

from cavb.errors import CavbError, FitError, require
from cavb.execution import remote
from cavb.execution.base import DIED, Task, Unfinished, Workers
from cavb.execution.inside import attempt, in_brief
from cavb.execution.wire import pack_task, sending_users_code, unpack_result
from cavb.panel import Panel
from cavb.panel.mapped import write_mapped

CONNECT_SECONDS = 10
_PIECE_BYTES = 2**26
# When no task ends for this long, the scheduler is asked whether any worker is still at work.
QUIET_SECONDS = 10
PAUSED = (
    "Every Dask worker is paused, as Dask pauses one that nears its memory limit.\n"
    "Restart them with a higher --memory-limit, or 0 for none. The study will then go on."
)


class Cluster(Workers):
    def __init__(self, client: Client, jobs: int | None, mapped: Path) -> None:
        self.client, self.limit, self.mapped = client, jobs, mapped
        self.executor, self.study = client.get_executor(pure=False), f"cavb-{uuid4().hex}"
        self.classes: dict[Future, list[type]] = {}
        self.checked, self.paused = 0.0, False

    def supply(self) -> None:
        """Send the panel to each worker that lacks it. One that dies meanwhile is passed over."""
        lacking = self._call(list(self._threads()), remote.admit, remote.installed())
        for path in sorted(self.mapped.iterdir()):
            with path.open("rb") as file:
                for piece in iter(partial(file.read, _PIECE_BYTES), b""):
                    if not lacking:
                        return
                    lacking = self._call(lacking, remote.receive, path.name, piece)
        self._call(lacking, remote.open_panel)

    def obstacle(self, model: object) -> str | None:
        try:
            packed, _ = pack_task(model)
        except Exception as error:
            return f"it cannot be sent: {in_brief(error)}"
        with self._connected():
            troubles = self.client.run(remote.loading_trouble, packed, on_error="ignore")
        found = (f"the worker {at} cannot load it: {why}" for at, why in troubles.items() if why)
        return next(found, None)

    def release(self) -> None:
        with suppress(Exception):  # A lost scheduler has been reported already.
            self.executor.shutdown(wait=False)
            self._call(list(self._threads()), remote.forget)

    def _call(self, workers: list[str], function: Callable[..., Any], *arguments: Any) -> list[str]:
        """Those of the workers that answer True. An answer in words is a refusal."""
        if not workers:
            return []
        with self._connected():
            answers = self.client.run(
                remote.answer, function, self.study, *arguments, workers=workers, on_error="return"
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

    def _while_waiting(self, seconds: float) -> None:
        if min(seconds, time.monotonic() - self.checked) < QUIET_SECONDS:
            return
        with self._connected():
            paused = self.client.run_on_scheduler(remote.all_paused)
        if paused and not self.paused:
            logging.getLogger("cavb").warning(PAUSED)
        self.checked, self.paused = time.monotonic(), paused

    def _submit(self, task: Task) -> Future:
        # As bytes, so that nothing imports JAX before `remote.admit` has set its environment.
        packed, classes = pack_task(task)
        with self._connected():
            future = self.executor.submit(remote.run_task, self.study, packed)
        self.classes[future] = classes
        return future

    def _collect(self, future: Future) -> Any:
        classes = self.classes.pop(future)
        try:
            with self._connected():
                result = future.result()
        except KilledWorker:  # Dask has already tried it on several.
            return FitError(DIED)
        if result is Unfinished.NOT_STARTED:
            self.supply()
        return attempt(unpack_result, result, classes) if isinstance(result, bytes) else result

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
def cluster(
    address: str, jobs: int | None, panel: Panel, scratch: Path, compiled: bool
) -> Iterator[Workers]:
    with _hushed(), _connect(address) as client:
        workers = Cluster(client, jobs, scratch)
        try:
            write_mapped(panel, scratch)
            if not client.nthreads():
                logging.getLogger("cavb").warning(f"Waiting for `dask worker {address}` to join.")
            workers.supply()
            if compiled:
                workers.look_for_device()
            else:  # This too waits for a worker, on which a user's model can then be checked.
                list(workers.map([(None, len)]))
            with sending_users_code():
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
