"""What all workers do alike: take a few tasks at a time, and try again those that were lost."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from enum import Enum, auto
from itertools import islice
from typing import Any, TypeVar

from cavb.errors import FitError
from cavb.execution.devices import FALLBACK, NO_GPU, Device, find_device
from cavb.panel import Panel

Task = Callable[[Panel], Any]
Label = TypeVar("Label")

DIED = "its worker died each time that it was tried, most often for lack of memory"


class Unfinished(Enum):
    NOT_STARTED = auto()
    LOST = auto()  # Its worker died, perhaps through no fault of this task's.


class Workers(ABC):
    """`device` is what networks train on. If only some workers use it, those are `on_card`."""

    jobs: int
    device = Device()
    on_card: "Workers | None" = None

    def map(self, tasks: Iterable[tuple[Label, Task]]) -> Iterator[tuple[Label, Any]]:
        """Each task's label and its result, or its `FitError`, in the order that they finish.

        A lost task is tried once more among the others, and then alone, before it is blamed.
        """
        for alone in (False, False, True):
            lost: list[tuple[Label, Task]] = []
            yield from self._attempt(iter(tasks), lost, alone)
            tasks = lost
        yield from ((label, FitError(DIED)) for label, _ in tasks)

    def look_for_device(self) -> None:
        ((_, found),) = self.map([(None, find_device)])
        if isinstance(found, FitError):
            raise FitError(
                f"JAX cannot start, because {found}.\n"
                "Check its installation, or set JAX_PLATFORMS=cpu to do without a GPU."
            )
        if found.name == FALLBACK:
            logging.getLogger("cavb").warning(NO_GPU)
        self.device = found

    def obstacle(self, model: object) -> str | None:
        """Why they cannot be given this model of a user's, if they cannot."""
        return None

    def _attempt(
        self, tasks: Iterator[tuple[Label, Task]], lost: list[tuple[Label, Task]], alone: bool
    ) -> Iterator[tuple[Label, Any]]:
        running: dict[Future, tuple[Label, Task]] = {}
        while True:
            # Few tasks are queued at a time, so few are ever held in memory.
            room = (1 if alone else self._capacity()) - len(running)
            for label, task in islice(tasks, max(room, 0)):
                running[self._submit(task)] = label, task
            if not running:
                return
            for future in _next_done(running, self._while_waiting):
                (label, task), result = running.pop(future), self._collect(future)
                if result is Unfinished.NOT_STARTED:
                    running[self._submit(task)] = label, task
                elif result is Unfinished.LOST:
                    lost.append((label, task))
                else:
                    yield label, result

    def _capacity(self) -> int:
        """How many tasks may be running or queued."""
        return 2 * self.jobs

    def _while_waiting(self, seconds: float) -> None:  # noqa: B027
        """Called a few times a second, with the time since a task last ended."""

    @abstractmethod
    def _submit(self, task: Task) -> Future: ...

    def _collect(self, future: Future) -> Any:
        """The result of a future that is done, or why it is `Unfinished`."""
        return future.result()


def _next_done(futures: Collection[Future], meanwhile: Callable[[float], None]) -> list[Future]:
    """Results come first, so that one task's error cannot cost another its finished work."""
    began = time.monotonic()
    # Once Polars is loaded, Ctrl-C does not end a wait that has no time limit.
    while not (done := wait(futures, timeout=0.2, return_when=FIRST_COMPLETED).done):
        meanwhile(time.monotonic() - began)
    return sorted(done, key=lambda future: future.cancelled() or future.exception() is not None)
