"""A folder of a paper's tables or figures, with a file that inputs them all."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cavb.errors import FolderError, require
from cavb.files import Output, check_outputs
from cavb.report.figures.style import Figure
from cavb.report.render.latex import as_latex
from cavb.report.render.printed import HERE, check_format, drawn, figure_latex
from cavb.report.render.spreadsheet import as_csv_file
from cavb.report.tables.table import Table
from cavb.storage.manifest import MANIFEST
from cavb.storage.spreadsheets import guarded

_FOR_TABLES = "% Needs \\usepackage{booktabs,longtable}\n"
_UNFIT_FOR_A_LABEL = re.compile(r"[^A-Za-z0-9_.:-]")
# LaTeX gives up when too many floats are waiting for a page.
_FLOATS_AT_ONCE = 12


@dataclass(frozen=True)
class PaperFolder:
    """`period` goes in each caption and `label` in each label. `inputs` are never replaced."""

    path: Path
    period: str
    inputs: tuple[Path, ...] = ()
    label: str | None = None

    def save_tables(
        self, tables: Mapping[str, Table], numbers: Mapping[str, pl.DataFrame | Table]
    ) -> None:
        """NAME.tex and NAME.csv for each table. Any `numbers` of that name are the CSV instead."""
        if (self.path / MANIFEST).exists():
            raise FolderError(
                f"{self.path} is a study folder, and these tables would replace its own.\n"
                f"Name another, such as {self.path / 'tables'}."
            )
        texts = {"tables.tex": _FOR_TABLES + _inputs(tables)}
        for name, table in tables.items():
            latex = as_latex(table, f"tab:{self._prefix}:{name}", self.period)
            texts[f"{name}.tex"] = _FOR_TABLES + latex
        for name, each in {**tables, **numbers}.items():
            text = as_csv_file(each) if isinstance(each, Table) else guarded(each).write_csv()
            texts[f"{name}.csv"] = text
        self._write({name: text.encode() for name, text in texts.items()}, "exported table")

    def save_figures(self, figures: Mapping[str, Figure], format: str, width: float) -> None:
        """NAME.pdf, or the like, for each figure, and its float in NAME_figure.tex."""
        check_format(format, width)
        require(figures, "These results have no figure.\nSave their tables instead.")
        pictures = {f"{name}.{format}": figure for name, figure in figures.items()}
        texts = {"figures.tex": _inputs(f"{name}_figure" for name in figures)} | {
            f"{name}_figure.tex": figure_latex(
                figure, f"{name}.{format}", width, f"fig:{self._prefix}:{name}", self.period
            )
            for name, figure in figures.items()
        }
        kind = "exported figure"
        check_outputs(Output(self.path / name, kind, self.inputs) for name in (*pictures, *texts))
        encoded = {name: text.encode() for name, text in texts.items()}
        self._write(drawn(pictures, format, width) | encoded, kind)

    @property
    def _prefix(self) -> str:
        if self.label is None:
            names = "-".join(self.path.resolve().parts[1:][-2:])
            return _UNFIT_FOR_A_LABEL.sub(lambda found: f"{ord(found[0]):X}", names)
        require(
            isinstance(self.label, str)
            and self.label
            and not _UNFIT_FOR_A_LABEL.search(self.label),
            f"LaTeX cannot take {self.label!r} in a label.\nUse only a-z, A-Z, digits and _ . : -",
        )
        return self.label

    def _write(self, files: Mapping[str, bytes], kind: str) -> None:
        outputs = [Output(self.path / name, kind, self.inputs) for name in files]
        check_outputs(outputs)
        for output, content in zip(outputs, files.values(), strict=True):
            with output.writing() as partial:
                partial.write_bytes(content)


def _inputs(names: Iterable[str]) -> str:
    """LaTeX that inputs these files from the folder that it is in itself."""
    lines = [rf"\edef\cavbfolder{{{HERE}}}"]
    for place, name in enumerate(names, 1):
        lines += [rf"\input{{\cavbfolder {name}.tex}}"]
        lines += [] if place % _FLOATS_AT_ONCE else [r"\clearpage"]
    return "\n".join(lines) + "\n"
