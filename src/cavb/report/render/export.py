"""Saving any result for a paper: its tables as LaTeX and CSV, its figures, and its page."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from cavb.errors import FolderError, require
from cavb.files import Output, check_outputs
from cavb.report.figures.style import Figure
from cavb.report.render.latex import as_latex
from cavb.report.render.spreadsheet import as_csv_file
from cavb.report.tables.table import Table
from cavb.storage.manifest import MANIFEST
from cavb.storage.spreadsheets import guarded
from cavb.storage.study_folder import report_output

# By the names of their files. A file may hold several tables.
Tables = Mapping[str, Table | Sequence[Table]]
Place = str | os.PathLike[str]
_PREAMBLE = "% Needs \\usepackage{booktabs,longtable}\n"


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
        """Write the report as one HTML page and, if a folder of `tables` is named, those too."""
        path = Path(path).expanduser()
        require(
            path.suffix.lower() in (".html", ".htm"),
            f"Cannot write the report to {path}.\nEnd its name in .html.",
        )
        check_outputs([output := report_output(path, self.inputs)])
        if tables is not None:
            self.save_tables(tables)
        self._write_page(output)

    def save_figures(self, folder: Place) -> None:
        """Write the report's figures as files for print."""
        raise NotImplementedError

    def save_tables(self, folder: Place) -> None:
        """Write the report's tables as LaTeX, and the numbers behind them as CSV."""
        folder = Path(folder).expanduser()
        if (folder / MANIFEST).exists():
            raise FolderError(
                f"{folder} is a study folder, and these tables would replace its own.\n"
                f"Name another, such as {folder / 'tables'}."
            )
        texts = {}
        for name, held in self._paper_tables().items():
            if isinstance(held, Table):
                texts[f"{name}.csv"] = as_csv_file(held)
            if tables := [held] if isinstance(held, Table) else held:
                each = (as_latex(table, period=self._period()) for table in tables)
                texts[f"{name}.tex"] = _PREAMBLE + "\n".join(each)
        for name, frame in self._paper_frames().items():
            texts[f"{name}.csv"] = guarded(frame).write_csv()
        outputs = [Output(folder / name, "exported table", self.inputs) for name in texts]
        check_outputs(outputs)
        for output, text in zip(outputs, texts.values(), strict=True):
            with output.writing() as partial:
                partial.write_text(text, encoding="utf-8", newline="")
