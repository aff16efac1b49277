"""Saving any result for a paper: its tables as LaTeX and CSV, its figures, and its page."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import polars as pl

from cavb.errors import require
from cavb.files import Output, check_outputs
from cavb.report.figures.style import Figure
from cavb.report.render.folders import PaperFolder
from cavb.report.render.sizes import WIDTH
from cavb.report.tables.table import Table
from cavb.settings.options import reject_unknown
from cavb.storage.study_folder import report_output

# By the names of their files.
Tables = Mapping[str, Table]
Place = str | os.PathLike[str]
# One name, several with commas between them, or a list.
Names = str | Iterable[str] | None
_Item = TypeVar("_Item")


class Exportable:
    """A result that can be saved. A subclass says what it holds, in the five private methods.

    `inputs` are the files that it was made from, which saving never replaces.
    """

    inputs: tuple[Path, ...]

    def _period(self) -> str:
        """The months that it covers, such as "2013-03 to 2018-02", for each caption."""
        raise NotImplementedError

    def _paper_tables(self) -> Tables:
        raise NotImplementedError

    def _paper_frames(self) -> Mapping[str, pl.DataFrame]:
        """The numbers behind the tables, in full precision."""
        raise NotImplementedError

    def _paper_figures(self) -> Mapping[str, Figure]:
        return {}

    def _write_page(self, output: Output) -> None:
        raise NotImplementedError

    def save_report(self, path: Place, tables: Place | None = None) -> None:
        """Write the report as one HTML page.

        Parameters
        ----------
        path : The page's file, ending in .html.
        tables : A folder to write the tables in too, as `save_tables` does.
        """
        output = checked_report(path, self.inputs)
        if tables is not None:
            self.save_tables(tables)
        self._write_page(output)

    def save_tables(self, folder: Place, only: Names = None, *, label: str | None = None) -> None:
        """Write the tables as LaTeX, the numbers behind them as CSV, and a tables.tex of them all.

        Parameters
        ----------
        folder : Where the files go.
        only : The tables to write, by the names of their files. By default, all.
        label : Makes each table's label `tab:LABEL:NAME`. By default it is the names of the
            folder's parent and of the folder, so that two folders' labels differ.
        """
        tables, frames, names = self._paper_tables(), self._paper_frames(), listed_names(only)
        reject_unknown(names, {**tables, **frames}, "table")
        self._folder(folder, label).save_tables(_chosen(tables, names), _chosen(frames, names))

    def save_figures(
        self,
        folder: Place,
        only: Names = None,
        *,
        format: str = "pdf",
        width: float = WIDTH,
        label: str | None = None,
    ) -> None:
        """Write the figures as files for print, with captions for LaTeX. It needs Chrome.

        Parameters
        ----------
        folder : Where the files go.
        only : The figures to write, by the names of their files. By default, all.
        format : "pdf", "svg", or "png" at 300 dots an inch.
        width : In inches. The type is 8 points at any width.
        label : Makes each figure's label `fig:LABEL:NAME`, as in `save_tables`.
        """
        figures, names = self._paper_figures(), listed_names(only)
        reject_unknown(names, figures, "figure")
        self._folder(folder, label).save_figures(_chosen(figures, names), format, width)

    def _folder(self, folder: Place, label: str | None) -> PaperFolder:
        return PaperFolder(Path(folder).expanduser(), self._period(), self.inputs, label)


def checked_report(path: Place, inputs: tuple[Path, ...]) -> Output:
    """A report's file, if it can be written."""
    path = Path(path).expanduser()
    require(
        path.suffix.lower() in (".html", ".htm"),
        f"Cannot write the report to {path}.\nEnd its name in .html.",
    )
    check_outputs([output := report_output(path, inputs)])
    return output


def listed_names(names: Names) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = str(names).split(",")
    return [str(name).strip() for name in names]


def _chosen(items: Mapping[str, _Item], names: Collection[str]) -> dict[str, _Item]:
    return {name: items[name] for name in names or items if name in items}
