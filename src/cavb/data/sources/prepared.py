"""A prepared panel, and how it is saved."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cavb.data.load import PREPARED
from cavb.data.words import counted
from cavb.errors import require
from cavb.files import write_atomically


@dataclass(frozen=True, eq=False)
class Prepared:
    """`panel` is a plain panel for the default timing, and `notes` say how it was made."""

    panel: pl.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        eligible = self.panel.select("date", "id", "eligible").filter("eligible")
        first, last = eligible.select(pl.min("date"), last=pl.max("date")).row(0)
        characteristics = self.panel.width - self.panel.get_column_index("eligible") - 1
        summary = (
            f"Prepared {counted(len(eligible), 'eligible row')} of "
            f"{counted(eligible['id'].n_unique(), 'stock')}, {first:%Y-%m} to {last:%Y-%m}, with "
            f"{counted(characteristics, 'characteristic')}, and "
            f"{counted(len(self.panel) - len(eligible), 'row')} with only a return."
        )
        return "\n".join([*self.notes, summary])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write Parquet, which also keeps the notes, or CSV."""
        path = refuse_target(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as partial, partial.open("wb") as file:
            if path.suffix.lower() == ".csv":
                self.panel.write_csv(file)
            else:
                metadata = {PREPARED: "\n".join(self.notes)}
                self.panel.write_parquet(
                    file, compression="lz4", statistics=False, metadata=metadata
                )
        return path


def refuse_target(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Path:
    """The place to write to. The only file ever replaced is an earlier prepared panel."""
    path = Path(path).expanduser()
    require(
        path.suffix.lower() in (".parquet", ".csv"),
        f"Cannot write a panel to {path}.\nEnd its name in .parquet or .csv.",
    )
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            require(
                not path.resolve().is_relative_to(Path(source).expanduser().resolve()),
                f"Writing {path} would change the input {source}.\nChoose another place for it.",
            )
    require(
        not path.exists() or _was_prepared(path),
        f"{path} already exists.\nDelete it or choose another name.",
    )
    return path


def _was_prepared(path: Path) -> bool:
    with suppress(pl.exceptions.PolarsError, OSError), path.open("rb") as file:
        return PREPARED in pl.read_parquet_metadata(file)
    return False
