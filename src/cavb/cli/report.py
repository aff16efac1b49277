"""`cavb report`."""

from pathlib import Path
from typing import Annotated

import typer

import cavb
from cavb.cli import options
from cavb.cli.app import app
from cavb.cli.options import flag, option

Weighting = Annotated[str | None, option("The weights within each decile.", "equal|value")]
Microcaps = Annotated[
    bool | None, flag("--microcaps/--no-microcaps", "Whether portfolios may hold microcaps.")
]
FactorFile = Annotated[
    Path | None, option("Monthly factor returns, such as Kenneth French's, for alphas.", "FILE")
]


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder.")],
    cost_bps: Annotated[float | None, option("The cost of each dollar traded.", "BPS")] = None,
    weighting: Weighting = None,
    microcaps: Microcaps = None,
    factor_file: FactorFile = None,
    encoding: options.Encoding = None,
    out: Annotated[Path | None, option("The report's file.", "FILE", "DIR/report.html")] = None,
    tables: Annotated[Path | None, option("Also export LaTeX and CSV tables.", "FOLDER")] = None,
) -> None:
    """Rebuild a study's report without refitting. What is not given stays as it was run."""
    study = cavb.load(folder).rescore(
        cost_bps=cost_bps,
        weighting=weighting,
        microcaps=microcaps,
        factor_file=factor_file,
        encoding=encoding or "utf-8",
    )
    study.save_report(out := out or folder / "report.html", tables=tables)
    study.show()
    print(f"\nThe report is {out}" + (f", and the tables are in {tables}" if tables else ""))
