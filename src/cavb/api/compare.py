"""Set several studies side by side."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.study import Study, load
from cavb.errors import FolderError, require
from cavb.evaluation.comparison.compared import Compared
from cavb.files import Output, check_outputs
from cavb.report.comparison.page import scores_figure, write_comparison
from cavb.report.comparison.sentences import findings
from cavb.report.comparison.tables import brief_table, comparison_tables, scores_frame, scores_table
from cavb.report.figures.style import Figure
from cavb.report.render.export import Exportable, Place, Tables
from cavb.report.render.frame import templates
from cavb.report.render.latex import as_latex
from cavb.report.render.terminal import table_and_findings
from cavb.storage.spreadsheets import guarded

Given = Place | Study
_ENDINGS = (".html", ".htm", ".tex", ".csv")


class Comparison(Compared, Exportable):
    """Studies on their common months. `scores`, `tests` and `settings` are Polars frames."""

    def __repr__(self) -> str:
        return table_and_findings(brief_table(self), findings(self))

    def _repr_html_(self) -> str:
        page = templates().get_template("notebook.html")
        return page.render(verdict=findings(self), warnings=[], tables=[scores_table(self)])

    def save(self, path: Place) -> None:
        """Write one file.

        Parameters
        ----------
        path : Ending in .html for the page, or in .tex or .csv for the main table.
        """
        path = _checked(path)
        if path.suffix.lower() == ".tex":
            text = as_latex(scores_table(self), "tab:comparison", self._period())
        elif path.suffix.lower() == ".csv":
            text = guarded(scores_frame(self)).write_csv()
        else:
            self.save_report(path)
            return
        check_outputs([output := Output(path, "exported table", self.inputs)])
        with output.writing() as partial:
            partial.write_text(text, encoding="utf-8", newline="")

    def _period(self) -> str:
        return str(self.period)

    def _paper_tables(self) -> Tables:
        return comparison_tables(self)

    def _paper_frames(self) -> dict[str, pl.DataFrame]:
        frames = {f"comparison_{name}": getattr(self, name) for name in ("scores", "tests")}
        return {"comparison": scores_frame(self)} | frames

    def _paper_figures(self) -> dict[str, Figure]:
        return {"comparison": scores_figure(self)}

    def _write_page(self, output: Output) -> None:
        write_comparison(self, output)


def compare(
    studies: Iterable[Given] | Mapping[str, Given],
    out: Place | None = None,
    *,
    own_trading: bool = False,
) -> Comparison:
    """Score studies on their common months, and test each against the first. Nothing is refitted.

    Parameters
    ----------
    studies : Two or more folders or `Study` objects, in a list or in a dictionary that names them.
    out : A file to write: the page if it ends in .html, or the main table if in .tex or .csv.
    own_trading : Keep each study's own costs and weighting. By default all take the first study's,
        but for what you have changed with `rescore`.
    """
    path = None if out is None else _checked(out)
    named = _named(studies)
    require(len(named) > 1, "A comparison needs two studies or more.\nGive each one's folder.")
    opened = {name: each if isinstance(each, Study) else load(each) for name, each in named.items()}
    folders = [Path(each).expanduser() for each in named.values() if not isinstance(each, Study)]
    kept = [file.absolute() for folder in folders for file in folder.glob("*.*")]
    inputs = [*kept, *(file for study in opened.values() for file in study.inputs)]
    found = Comparison(opened, own_trading, tuple(inputs))
    _ = found.period  # Studies with no month in common are refused here.
    if path:
        found.save(path)
    return found


def _checked(path: Place) -> Path:
    path = Path(path).expanduser()
    require(
        path.suffix.lower() in _ENDINGS,
        f"Cannot write the comparison to {path}.\nEnd its name in .html, .tex or .csv.",
    )
    return path


def _named(studies: Iterable[Given] | Mapping[str, Given]) -> dict[str, Given]:
    """A folder goes by its own name, or by its path if two have one name; a `Study` by number."""
    given: list[Any] = [studies]
    if isinstance(studies, Iterable) and not isinstance(studies, str):
        given = list(studies.values() if isinstance(studies, Mapping) else studies)
    for each in given:
        if not isinstance(each, str | os.PathLike | Study):
            raise FolderError(
                f"A {type(each).__name__} is not a study.\n"
                "Give a study's folder, or what cavb.run or cavb.load returned."
            )
    if isinstance(studies, Mapping):
        return {str(name): each for name, each in studies.items()}
    names = [
        f"study {number}" if isinstance(each, Study) else Path(each).expanduser().resolve().name
        for number, each in enumerate(given, 1)
    ]
    names = [n if names.count(n) == 1 else str(each) for n, each in zip(names, given, strict=True)]
    return {
        name if names.count(name) == 1 else f"{name} ({number})": each
        for number, (name, each) in enumerate(zip(names, given, strict=True), 1)
    }
