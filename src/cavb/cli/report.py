"""`cavb report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cavb
from cavb.cli.app import app
from cavb.cli.options import given, option, with_settings
from cavb.errors import require
from cavb.report.render.sizes import WIDTH


def _month(name: str, end: str) -> Any:
    text = f"The {end} test month to report on.  [default: the study's {end}]"
    return typer.Option(name, help=text, metavar="YYYY-MM", show_default=False)


@app.command()
@with_settings
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")],
    out: Annotated[Path | None, option("The report's file.", "FILE", "DIR/report.html")] = None,
    tables: Annotated[Path | None, option("Also export LaTeX and CSV tables.", "FOLDER")] = None,
    figures: Annotated[Path | None, option("Also export figures for print.", "FOLDER")] = None,
    figure: Annotated[
        str | None, option("Export only these figures, such as deciles,decay.", "NAMES")
    ] = None,
    figure_format: Annotated[
        str | None, option("The figures' files.", "pdf|svg|png", "pdf")
    ] = None,
    figure_width: Annotated[float | None, option("The figures' width.", "INCHES", WIDTH)] = None,
    model: Annotated[
        str | None, option("The model of the exported figures, and of one-model tables.", "NAME")
    ] = None,
    k: Annotated[int | None, option("That model's number of factors.", "K")] = None,
    label: Annotated[
        str | None, option("Makes LaTeX labels such as tab:LABEL:r2.", "LABEL", "from the folder")
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Print the paper's tables and every finding.")
    ] = False,
    first: Annotated[str | None, _month("--from", "first")] = None,
    last: Annotated[str | None, _month("--to", "last")] = None,
    breaks: Annotated[
        str | None,
        option("The months in which subperiods begin.", "YYYY-MM,...", "halves or thirds"),
    ] = None,
    **settings: Any,
) -> None:
    """Rebuild a study's report without refitting. What is not given stays as it was run."""
    from cavb.report.render.export import checked_report  # Not for --help, as it is slow.

    drawing = given(only=figure, format=figure_format, width=figure_width)
    choice = given(model=model, k=k, label=label)
    require(figures or not drawing, "No figures were asked for.\nName their folder with --figures.")
    require(
        tables or figures or not choice,
        "--model, --k and --label apply only to what is exported.\nAdd --tables or --figures.",
    )
    study = cavb.load(folder).rescore(**given(**settings)).between(first, last)
    if breaks is not None:
        study = study.split_at(breaks)
    checked_report(out := out or folder / "report.html", study.inputs)
    if figures is not None:
        study.save_figures(figures, **drawing, **choice)
    if tables is not None:
        study.save_tables(tables, **choice)
    study.save_report(out)
    study.show(brief=not full)
    print(f"\nThe report is {out}" + (f", and the tables are in {tables}" if tables else ""))
    if figures is not None:
        print(f"The figures are in {figures}")
