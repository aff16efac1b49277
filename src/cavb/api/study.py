"""Run a rolling study, or open one that has been run."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cavb.api.progress import progress
from cavb.api.request import Request, count_jobs
from cavb.data import Source
from cavb.data.simulate import Simulation
from cavb.report.page import tables_html, write_report
from cavb.report.sentences import describe
from cavb.report.terminal import as_text
from cavb.study.folder import REPORT, read_manifest
from cavb.study.results import Results
from cavb.study.run import RollingStudy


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
    jobs = count_jobs(jobs)
    simulation = panel if isinstance(panel, Simulation) else None
    request = Request.of(panel, settings, config)
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(TemporaryDirectory()) if out is None else out
        ).expanduser()
        read_manifest(folder)  # Refuse a wrong folder before the wait for a large file.
        rolling = RollingStudy.schedule(request.load(), request.plan, simulation)
        if not quiet:
            print(*describe(rolling.manifest), sep="\n", flush=True)
        with progress(rolling.fit_count, quiet) as on_fit:
            stack.enter_context(rolling.run(folder, jobs, on_fit))
        study = Study.read(folder)
        if out is not None:
            study.save_report(folder / REPORT)
    return study


def load(folder: str | os.PathLike[str]) -> Study:
    """Open the study in a folder that `run` wrote."""
    return Study.read(Path(folder).expanduser())
