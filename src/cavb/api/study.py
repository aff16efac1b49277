"""Run a rolling study, or open one that has been run."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loky import cpu_count
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from cavb.data import Source, load_panel
from cavb.data.simulate import Simulation
from cavb.errors import require
from cavb.report.page import tables_html, write_report
from cavb.report.sentences import describe
from cavb.report.terminal import as_text
from cavb.study.folder import REPORT, read_manifest
from cavb.study.race import Outcome
from cavb.study.results import Results
from cavb.study.run import RollingStudy
from cavb.study.settings import make_plan


class Study(Results):
    """A study's results. It prints as the paper's tables, and its attributes are Polars frames."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return tables_html(self)

    def show(self) -> None:
        """Print the tables, with the best models marked if this is a terminal."""
        print(as_text(self, styled=sys.stdout.isatty()))

    def save_report(self, path: str | os.PathLike[str]) -> None:
        write_report(self, Path(path))


def run(
    panel: Source | Simulation,
    out: str | os.PathLike[str] | None = None,
    *,
    config: str | Path | None = None,
    jobs: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Study:
    """Fit models on a rolling window and score them on the months that follow.

    `panel` is a path, a Polars or pandas frame, or a simulation, whose true model then joins the
    race. `out` is the study folder, whose finished fits are reused; without it nothing is kept
    on disk. `settings` are the command's options with underscores, such as `models="ipca,cavb"`,
    `factors="1-6"` and `train_months=240`, and win over those in the TOML file `config`.
    `model={"cae": {"hidden": [32, 16]}}` changes a model's own settings.
    """
    jobs = cpu_count() if jobs is None else jobs
    require(isinstance(jobs, int) and jobs >= 1, f"jobs cannot be {jobs!r}. Make it 1 or more.")
    simulation = panel if isinstance(panel, Simulation) else None
    series = {name: settings.pop(name) for name in ("macro", "portfolios") if name in settings}
    paths = {name: str(at) for name, at in series.items() if isinstance(at, str | os.PathLike)}
    plan = make_plan(settings | paths | ({"check_returns": False} if simulation else {}), config)
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(TemporaryDirectory()) if out is None else out
        ).expanduser()
        read_manifest(folder)  # Refuse a wrong folder before the wait for a large file.
        source = panel.panel if isinstance(panel, Simulation) else panel
        loaded = load_panel(source, plan.data, **series)
        rolling = RollingStudy.schedule(loaded, plan, simulation)
        if not quiet:
            print(*describe(rolling.manifest), sep="\n", flush=True)
        with _progress(rolling.fit_count, quiet) as on_fit:
            stack.enter_context(rolling.run(folder, jobs, on_fit))
        study = Study.read(folder)
        if out is not None:
            study.save_report(folder / REPORT)
    return study


def load(folder: str | os.PathLike[str]) -> Study:
    """Open the study in a folder that `run` wrote."""
    return Study.read(Path(folder).expanduser())


@contextmanager
def _progress(total: int, quiet: bool) -> Iterator[Callable[[Outcome], None]]:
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
            if outcome.reused:  # It took no time, so it must not count towards the pace.
                reused += 1
                bar.update(task_id, total=total - reused)
                return
            bar.advance(task_id)
            task = bar.tasks[0]
            done, left = int(task.completed), total - reused - int(task.completed)
            if hidden and left and done % max(total // 10, 1) == 0:
                minutes = (task.elapsed or 0) / done * left / 60
                console.print(f"{done + reused} of {total} fits done, about {minutes:.1f} min left")

        yield on_fit
    console.print(f"{total} fits: {total - reused} run, {reused} reused.")
