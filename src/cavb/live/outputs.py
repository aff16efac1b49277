"""Writing a forecast's tables, without replacing anything but an earlier forecast."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from cavb.errors import require
from cavb.files import write_atomically
from cavb.study.spreadsheets import guarded

# The columns that each table begins with, by which an earlier one is known.
_OPENINGS = {
    "stocks": ["id", "month", "forecast", "weight"],
    "factors": ["month", "factor_1"],
    "covariance": ["factor", "premium", "factor_1"],
}


def refuse_output(path: Path, table: str, inputs: Iterable[object]) -> None:
    require(
        path.suffix.lower() in (".csv", ".parquet"),
        f"Cannot write a table to {path}.\nEnd its name in .csv or .parquet.",
    )
    others = [Path(x).expanduser().resolve() for x in inputs if isinstance(x, str | os.PathLike)]
    require(
        path.resolve() not in others,
        f"{path} is named for two purposes, and would be overwritten.\nChoose another name.",
    )
    require(
        not path.exists() or _columns(path)[: len(_OPENINGS[table])] == _OPENINGS[table],
        f"{path} exists, and is not an earlier forecast.\nDelete it or choose another name.",
    )


def write_table(table: pl.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".csv":
            guarded(table).write_csv(file)
        else:
            table.write_parquet(file)


def _columns(path: Path) -> list[str]:
    with suppress(pl.exceptions.PolarsError, OSError), path.open("rb") as file:
        if path.suffix.lower() == ".csv":
            return file.readline(1000).decode(errors="replace").strip().split(",")
        return list(pl.read_parquet_schema(file))
    return []
