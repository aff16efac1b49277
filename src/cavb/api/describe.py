"""Describe a panel with no model: statistics, correlations, sorts and regressions."""

import os
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.inputs import request_inputs
from cavb.api.request import Request
from cavb.data import DataSettings, Source
from cavb.data.companions.factors import read_factors
from cavb.datasets.simulate import Simulation
from cavb.errors import FolderError, require
from cavb.evaluation.characteristics.results import Described
from cavb.files import Output, check_outputs
from cavb.files.receipts import receipts
from cavb.report.characteristics import page
from cavb.report.characteristics.findings import as_text
from cavb.report.characteristics.page import write_description
from cavb.report.characteristics.words import period
from cavb.report.figures.style import Figure
from cavb.report.render.export import Exportable
from cavb.report.tables.table import Table
from cavb.settings.declaring import settings_of
from cavb.settings.describe import DescribeSettings
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.study import StudySettings
from cavb.storage.manifest import MANIFEST
from cavb.storage.study_folder import report_output
from cavb.study.plan import Plan, read_config
from cavb.words import listed

PAGE = "description.html"
FRAMES = ("sample", "summary", "correlations", "sorts", "spreads", "decay", "fama_macbeth")


class Description(Described, Exportable):
    """A panel's first tables. It prints as one screen of findings.

    Attributes
    ----------
    sample : The number of stocks in each month.
    summary : The statistics of the return and of each characteristic, in their own units.
    correlations : The mean rank correlation of each pair of characteristics.
    sorts : Each characteristic's deciles and their spread, by weighting and microcaps.
    spreads : The monthly returns of the top decile less the bottom.
    decay : The spread and the rank correlation with returns, 1 to 12 months after sorting.
    fama_macbeth : The mean slopes, of each characteristic alone and of all together.
    """

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return page.notebook_html(self)

    def _period(self) -> str:
        return period(self)

    def _paper_tables(self) -> dict[str, Table]:
        return page.all_tables(self)

    def _paper_frames(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in FRAMES}

    def _paper_figures(self) -> dict[str, Figure]:
        return page.all_figures(self)

    def _write_page(self, output: Output) -> None:
        write_description(self, output)


def describe(
    panel: Source | Simulation,
    out: str | os.PathLike[str] | None = None,
    *,
    config: str | Path | None = None,
    **settings: Any,
) -> Description:
    """Summary statistics, correlations, decile sorts and Fama-MacBeth regressions, on all months.

    Parameters
    ----------
    panel : A path, a Polars or pandas frame, or a simulation. It is read and audited as by `run`.
    out : A folder for the page, description.html, and for the tables as CSV and LaTeX.
    config : A TOML file of settings, which may be a study's. Those given here win.
    **settings : The command's options with underscores: those of the data, such as
        `characteristics`, `end` and `rank_within_sectors`; `factor_file`, the costs, `weighting`
        and `microcaps`; and `min_stocks`, `regressors`, `fill_gaps` and `lags`.
    """
    known = settings_of("describe", DataSettings, StudySettings, DescribeSettings)
    reject_unknown(settings, known, "option of describe")
    stored = read_config(Path(config)).get("describe", {}) if config else {}
    require(
        isinstance(stored, dict), f"In {config}, describe is no table.\nWrite it as [describe]."
    )
    own = {
        each.name: settings.pop(each.name)
        for each in fields(DescribeSettings)
        if each.name in settings
    }
    chosen = apply_options(DescribeSettings(), stored | own, "describe")
    request = Request.of(panel, settings, config)
    plan, inputs, factor_file = request.plan, request_inputs(request, config), request.factor_file
    _refuse_conflicts(plan, chosen)
    folder = None if out is None else Path(out).expanduser()
    if (
        folder is not None
    ):  # Refuse a wrong folder or factor file before the wait for a large panel.
        _check_folder(folder, inputs)
    factors = None if factor_file is None else read_factors(factor_file, plan.data.encoding)

    found = Description.of(request.load(keep_raw=True), plan.data, plan.study, chosen, factors)
    simulated = found.simulated or isinstance(panel, Simulation)
    found = replace(found, inputs=inputs, notes=(*found.notes, *_unused(plan)), simulated=simulated)
    if folder is not None:
        found.save_report(folder / PAGE, tables=folder)
    return found


def _refuse_conflicts(plan: Plan, chosen: DescribeSettings) -> None:
    require(
        not plan.study.placebo,
        "A description is of the real returns, so it cannot be a placebo.\nLeave placebo out.",
    )
    require(
        chosen.regressors == "ranks" or not plan.data.rank_within_sectors,
        f"--regressors {chosen.regressors} takes no account of sectors.\n"
        "Leave it out, or leave out --rank-within-sectors.",
    )
    require(
        not plan.study.aum or plan.data.volume_column,
        "The market impact of --aum needs each stock's volume.\n"
        "Name its column with --volume-column, or leave out --aum.",
    )


def _check_folder(folder: Path, inputs: tuple[Path, ...]) -> None:
    if (folder / MANIFEST).exists():
        raise FolderError(
            f"{folder} is a study folder.\nName another with --out, such as {folder / 'describe'}."
        )
    kind, files = "exported table", {folder / f"{name}.csv" for name in FRAMES}
    files |= {file for file in folder.glob("*.*") if kind in dict(receipts(file))}
    tables = (Output(file, kind, inputs) for file in sorted(files))
    check_outputs([report_output(folder / PAGE, inputs), *tables])


def _unused(plan: Plan) -> list[str]:
    """A note on the settings of a study's file that have no part in a description."""
    usual, taken = asdict(StudySettings()), settings_of("describe", StudySettings)
    changed = (name for name, value in asdict(plan.study).items() if value != usual[name])
    unused = [name for name in changed if name not in taken]
    return [f"This does not use the file's {listed(unused, most=20)}."] if unused else []
