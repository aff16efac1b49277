"""The options that say where to run, and the workers that follow from them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from loky import cpu_count

from cavb.errors import require
from cavb.execution.base import Workers
from cavb.execution.local import Processes, processes, threads
from cavb.panel import Panel

# More processes than this may be more than there are tasks, so they wait until those are counted.
MOST_EARLY = 8


@dataclass(frozen=True)
class Compute:
    """`jobs` is how many tasks run at once: by default one a core, or all that a cluster takes."""

    jobs: int | None = None
    scheduler: str | None = None
    early: list[Processes] = field(default_factory=list, compare=False, repr=False)

    def __post_init__(self) -> None:
        jobs = 1 if self.jobs is None else self.jobs
        require(isinstance(jobs, int) and jobs >= 1, f"jobs cannot be {jobs!r}. Make it 1 or more.")
        if self.scheduler is not None:
            require(
                isinstance(self.scheduler, str) and self.scheduler.strip(),
                f"scheduler cannot be {self.scheduler!r}. Give its address, as tcp://HOST:8786.",
            )
            require(
                find_spec("distributed"),
                '--scheduler needs Dask.\nIn the clone of cavb, run: pip install ".[cluster]"',
            )

    def cores_each(self, tasks: int) -> list[int]:
        """The cores that each of so many tasks may use, in the order that they start.

        Those of the last round share the cores that would be idle. A cluster's task has one.
        """
        jobs = 1 if self.scheduler else self.jobs or cpu_count()
        last = tasks % jobs
        return [1] * (tasks - last) + [jobs // last for _ in range(last)]

    @contextmanager
    def started_early(self, *modules: str, compiled: bool) -> Iterator["Compute"]:
        """The same, with its first processes importing the `modules` while the panel is read."""
        jobs = self.jobs or cpu_count()
        if self.scheduler is not None or jobs > MOST_EARLY:
            yield self
            return
        workers = _start_processes(jobs, compiled, *modules)
        try:
            yield replace(self, early=[workers])
        finally:
            workers.stop()

    def start(
        self, panel: Panel, scratch: Path, tasks: int, light: bool, compiled: bool = True
    ) -> AbstractContextManager[Workers]:
        """At most `tasks` can run at once. If they are `light`, starting a process costs more."""
        if self.scheduler is not None:
            from cavb.execution.cluster import cluster

            return cluster(self.scheduler, self.jobs, panel, scratch, compiled)
        jobs = min(self.jobs or cpu_count(), tasks)
        if light:
            return threads(jobs, panel)
        workers = self.early.pop() if self.early else _start_processes(jobs, compiled)
        return processes(workers, panel, scratch, compiled)


def _start_processes(jobs: int, compiled: bool, *modules: str) -> Processes:
    return Processes(jobs, ["cavb.models.networks.trainer", *modules] if compiled else modules)
