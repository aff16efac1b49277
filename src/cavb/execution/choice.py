"""The options that say where to run, and the workers that follow from them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from loky import cpu_count

from cavb.errors import require
from cavb.execution.base import Workers
from cavb.execution.local import processes, threads
from cavb.panel import Panel


@dataclass(frozen=True)
class Compute:
    """`jobs` is how many tasks run at once: by default one a core, or all that a cluster takes."""

    jobs: int | None = None
    scheduler: str | None = None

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

    def start(
        self, panel: Panel, scratch: Path, tasks: int, light: bool
    ) -> AbstractContextManager[Workers]:
        """At most `tasks` can run at once. If they are `light`, starting a process costs more."""
        if self.scheduler is not None:
            from cavb.execution.cluster import cluster

            return cluster(self.scheduler, self.jobs, panel, scratch)
        jobs = min(self.jobs or cpu_count(), tasks)
        return threads(jobs, panel) if light else processes(jobs, panel, scratch)
