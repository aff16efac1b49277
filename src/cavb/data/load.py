"""From a file or a frame to a panel and the record of what was done to it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from cavb.data.align import build_panel
from cavb.data.plain import PlainPanel
from cavb.data.settings import DataSettings
from cavb.panel import Panel

Source: TypeAlias = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame


@dataclass(frozen=True, eq=False)
class LoadedPanel:
    """`notes` are sentences for the user, and `checks` is the same account as plain JSON data."""

    panel: Panel
    name: str
    id_type: pl.DataType
    notes: tuple[str, ...]
    checks: dict[str, Any]


def load_panel(source: Source, settings: DataSettings) -> LoadedPanel:
    plain = _read_plain(source, settings)
    return LoadedPanel(build_panel(plain, settings), plain.name, plain.id_type, (), {})


def _read_plain(source: Source, settings: DataSettings) -> PlainPanel:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        name, frame = "the frame", source.lazy().collect()
    else:
        name, frame = Path(source).name, pl.read_parquet(Path(source))
    date = pl.col(settings.date_column)
    optional = {"mktcap": settings.cap_column, "rf": settings.rf_column}
    keys = frame.select(
        month=(date.dt.year() * 12 + date.dt.month() - 1).cast(pl.Int32),
        id=pl.col(settings.id_column).cast(pl.String),
        ret=pl.col(settings.return_column).cast(pl.Float32).fill_nan(None),
        eligible=pl.col(settings.eligible_column) if settings.eligible_column in frame else True,
        **{
            key: (pl.col(column) if column in frame else pl.lit(None)).cast(pl.Float32)
            for key, column in optional.items()
        },
    )
    roles = [value for key, value in vars(settings).items() if key.endswith("_column")]
    return PlainPanel(name, keys, frame.drop(roles, strict=False), frame[settings.id_column].dtype)
