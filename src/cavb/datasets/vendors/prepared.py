"""A prepared panel, and how it is saved."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cavb.data.io.writing import table_output, write_table
from cavb.data.load import PREPARED
from cavb.files import check_outputs
from cavb.settings.data import side_option
from cavb.words import counted

_KIND = "prepared panel"
# Vendors' columns that can serve as side columns, the best of each kind first. Those named
# baspread, dolvol and BidAskSpread cannot: they may be a day's range, a log, or a signed signal.
_SIDES = {
    "sectors": ("gsector", "ff49", "sic2"),
    "spreads": ("bidaskhl_21d",),
    "volumes": ("dolvol_126d",),
}


@dataclass(frozen=True, eq=False)
class Prepared:
    """A panel that was built from vendors' files.

    Attributes
    ----------
    panel : A plain panel for the default timing.
    notes : How it was made.
    inputs : The files and folders that it was made from, which saving never changes.
    """

    panel: pl.DataFrame
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()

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
        options = " ".join(self._side_options())
        advice = [f"For risk and trading costs, give the study: {options}"] if options else []
        return "\n".join([*self.notes, summary, *advice])

    def _side_options(self) -> Iterator[str]:
        columns = {name.casefold(): name for name in self.panel.columns}
        for side, names in _SIDES.items():
            if found := [columns[name] for name in names if name in columns]:
                yield f"{side_option(side)} {found[0]}"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the panel.

        Parameters
        ----------
        path : A file of Parquet, which also keeps the notes, or of CSV.
        """
        output, notes = table_output(path, _KIND, self.inputs), {PREPARED: "\n".join(self.notes)}
        write_table(self.panel, output, compression="lz4", statistics=False, metadata=notes)
        return output.path


def refuse_target(path: str | os.PathLike[str], inputs: tuple[Path, ...]) -> None:
    """Refuse, before the work, a place where the panel could not be saved."""
    check_outputs([table_output(path, _KIND, inputs)])
