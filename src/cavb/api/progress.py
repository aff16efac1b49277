"""Progress through the fits, with the time left."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from cavb.study.window_fit import Outcome
from cavb.words import counted


@contextmanager
def progress(total: int, quiet: bool) -> Iterator[Callable[[Outcome], None]]:
    """A live bar in a terminal; in a log or a notebook, a line for each tenth of the work."""
    console = Console(stderr=True, quiet=quiet, force_jupyter=False, highlight=False)
    columns = "Fitting", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left"
    hidden = not console.is_terminal
    reused = 0
    with Progress(
        *columns, console=console, transient=True, speed_estimate_period=1e9, disable=hidden
    ) as bar:
        task_id = bar.add_task("", total=total)
        bar.advance(task_id, 0)

        def on_fit(outcome: Outcome) -> None:
            nonlocal reused
            if outcome.reused:  # It took no time, so it must not count towards the schedule.
                reused += 1
                bar.update(task_id, total=total - reused)
                return
            bar.advance(task_id)
            task = bar.tasks[0]
            done, left = int(task.completed), total - reused - int(task.completed)
            if hidden and left and done % max(total // 10, 1) == 0:
                rest = time_left((task.elapsed or 0) / done * left)
                console.print(f"{done + reused} of {total} fits done{rest}")

        yield on_fit
    console.print(f"{counted(total, 'fit')}: {total - reused} run, {reused} reused.")


def time_left(seconds: float) -> str:
    """Under a minute is not promised, since the quick models may have been fitted first."""
    return f", about {seconds / 60:.0f} min left at this pace" if seconds >= 60 else ""


def all_reused(total: int, quiet: bool) -> None:
    with progress(total, quiet) as on_fit:
        for _ in range(total):
            on_fit(Outcome(reused=True))
