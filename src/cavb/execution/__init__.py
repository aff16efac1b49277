"""Where a study's tasks run: threads, local processes or a Dask cluster, with the same results."""

from cavb.execution.base import Task, Workers
from cavb.execution.choice import Compute

__all__ = ["Compute", "Task", "Workers"]
