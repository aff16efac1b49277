"""Where a study's tasks run: threads, local processes or a Dask cluster, with the same results."""

from cavb.study.workers.base import Task, Workers
from cavb.study.workers.choice import Compute

__all__ = ["Compute", "Task", "Workers"]
