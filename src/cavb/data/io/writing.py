"""A table as a CSV or Parquet file."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from cavb.errors import require
from cavb.files import Output


def table_output(path: str | os.PathLike[str], kind: str, inputs: tuple[Path, ...] = ()) -> Output:
    path = Path(path).expanduser()
    require(
        path.suffix.lower() in (".csv", ".parquet"),
        f"Cannot write the {kind} to {path}.\nEnd its name in .csv or .parquet.",
    )
    return Output(path, kind, inputs)


def is_csv(output: Output) -> bool:
    return output.path.suffix.lower() == ".csv"


def write_table(table: pl.DataFrame, output: Output, **parquet_options: Any) -> None:
    with output.writing() as partial, partial.open("wb") as file:
        if is_csv(output):
            table.write_csv(file)
        else:
            table.write_parquet(file, **parquet_options)
