"""Run a rolling study, or open one that has been run."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import plotly.graph_objects as go

from cavb.api.inputs import request_inputs
from cavb.api.progress import all_reused, progress
from cavb.api.request import Request
from cavb.api.reuse import Reuse
from cavb.data import Source
from cavb.datasets.simulate import Simulation
from cavb.evaluation.analysis import Analysis
from cavb.execution import Compute
from cavb.files import Output
from cavb.report.exported import exported_figures, exported_numbers, exported_tables
from cavb.report.render.export import Exportable, Names, Place, listed_names
from cavb.report.render.notebook import notebook_figure
from cavb.report.render.page import notebook_html, write_report
from cavb.report.render.sizes import WIDTH
from cavb.report.render.terminal import as_text, one_screen, wrapped
from cavb.report.summary.description import to_check
from cavb.storage.study_folder import REPORT, check_folder
from cavb.study.run import RollingStudy
from cavb.study.stages.fit import count_fits, early_workers


class Study(Analysis, Exportable):
    """A study's results. It prints as the paper's tables, and its attributes are Polars frames."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def show(self, brief: bool = False) -> None:
        """Print the paper's tables and the findings, with their bold if this is a terminal.

        Parameters
        ----------
        brief : Print one screen instead, as the command does: the answers, the leading models and
            the warnings.
        """
        print((one_screen if brief else as_text)(self, styled=sys.stdout.isatty()))

    def figure(self, name: str, model: str | None = None, k: int | None = None) -> "go.Figure":
        """One of the report's figures, for a notebook.

        Parameters
        ----------
        name : The figure's name, such as "deciles" or "importance".
        model, k : The model and its number of factors. By default, those with the highest total R².
        """
        return notebook_figure(self, name, model, k)

    def save_tables(
        self,
        folder: Place,
        only: Names = None,
        *,
        model: str | None = None,
        k: int | None = None,
        label: str | None = None,
    ) -> None:
        """Write the tables as LaTeX, the numbers behind them as CSV, and a tables.tex of them all.

        Parameters
        ----------
        folder : Where the files go.
        only : The tables to write, by their files' names, such as "r2,sharpe". By default, all.
        model, k : Keep the tables that the page has for each model to this model, or this number
            of factors. The tables that compare the models stay whole.
        label : Makes each table's label `tab:LABEL:NAME`. By default it is the names of the
            folder's parent and of the folder, so that two folders' labels differ.
        """
        names = listed_names(only)
        tables = exported_tables(self, names, model, k)
        numbers = exported_numbers(self, tables, names, model, k)
        self._folder(folder, label).save_tables(tables, numbers)

    def save_figures(
        self,
        folder: Place,
        only: Names = None,
        *,
        model: str | None = None,
        k: int | None = None,
        format: str = "pdf",
        width: float = WIDTH,
        label: str | None = None,
    ) -> None:
        """Write the figures as files for print, with captions for LaTeX. It needs Chrome.

        Parameters
        ----------
        folder : Where the files go.
        only : The figures to write, such as "deciles,importance". By default, one of each kind.
        model, k : The model and its number of factors. By default, each figure is of the one with
            the highest total R² that has such a figure.
        format : "pdf", "svg", or "png" at 300 dots an inch.
        width : In inches. The type is 8 points at any width.
        label : Makes each figure's label `fig:LABEL:NAME`, as in `save_tables`.
        """
        figures = exported_figures(self, listed_names(only), model, k)
        self._folder(folder, label).save_figures(figures, format, width)

    def _period(self) -> str:
        return self.manifest["test_months"]

    def _write_page(self, output: Output) -> None:
        write_report(self, output)


def run(
    panel: Source | Simulation,
    out: str | os.PathLike[str] | None = None,
    *,
    config: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    forecasts: Source | list[Source] | Mapping[str, Source] | None = None,
    factor_file: Source | None = None,
    test_assets: Source | None = None,
    blend: Mapping[str, Any] | list[str] | str | None = None,
    **settings: Any,
) -> Study:
    """Fit models on a rolling window and score them on the months that follow.

    Parameters
    ----------
    panel : A path, a Polars or pandas frame, or a simulation, whose true model then joins the race.
    out : The study folder, whose finished fits are reused. Without it, nothing is kept on disk.
    config : A TOML file of settings. Keywords win over it.
    jobs : The fits to run at once. By default, one for each core.
    scheduler : The address of a Dask cluster to run the fits on, in place of this machine.
    cache : A folder that keeps the ranked panel, so that an unchanged one is read only once.
    quiet : Print neither the plan nor the progress.
    forecasts : Your own, to join the race: a table of `month`, `id` and `forecast`, a list of such
        tables, or a dictionary that names them.
    factor_file : A monthly table of factor returns to measure alphas against.
    test_assets : A monthly table of portfolios' returns, for the factors to price.
    blend : Blends of models, forecasts and characteristics, such as
        `{"mix": {"members": ["gbm", "mine", "-size"], "weights": "learned"}}`. The `weights` are
        equal, learned or a list of numbers.
    **settings : The other options of `cavb run`, with underscores, such as `models="ipca,cavb"`,
        `factors="1-6"` and `train_months=240`. The TOML file's tables are dictionaries, so
        `model={"cae": {"hidden": [32, 16]}}` changes a model's own settings.
    """
    compute = Compute(jobs, scheduler)
    simulation = panel if isinstance(panel, Simulation) else None
    settings |= {"forecasts": forecasts, "factor_file": factor_file, "blend": blend}
    settings |= {"test_assets": test_assets}
    request = Request.of(panel, settings, config, every_blend=True)
    inputs = request_inputs(request, config)
    with ExitStack() as stack:
        place = out
        if place is None:
            place = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        folder = Path(place).expanduser()
        check_folder(folder, inputs)  # Refuse a wrong folder before the wait for a large file.
        # A simulation's true model is in none of its tables.
        reuse = Reuse(request, settings, None if out is None or simulation else folder, cache)
        if manifest := reuse.reprice(stack):
            _announce(manifest, quiet)
            all_reused(count_fits(request.plan, manifest["windows"]), quiet)
        else:
            compute = stack.enter_context(early_workers(request.plan, compute))
            companions = request.forecasts, request.factor_file, request.test_assets
            rolling = RollingStudy.schedule(reuse.load(), request.plan, simulation, *companions)
            _announce(rolling.manifest, quiet)
            with progress(rolling.fit_count, quiet) as on_fit:
                stack.enter_context(rolling.run(folder, compute, on_fit))
        study = replace(Study.read(folder), inputs=inputs)
        reuse.record(study)
        if out is not None:
            study.save_report(folder / REPORT)
    return study


def _announce(manifest: dict[str, Any], quiet: bool) -> None:
    if not quiet:
        print(*map(wrapped, to_check(manifest)), sep="\n", flush=True)


def load(folder: str | os.PathLike[str]) -> Study:
    """Open a finished study.

    Parameters
    ----------
    folder : The folder that `run` wrote.
    """
    return Study.read(Path(folder).expanduser())
