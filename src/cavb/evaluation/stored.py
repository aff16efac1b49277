"""The files of a finished study, read back as tables: whole, or in some of the test months."""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import polars as pl

from cavb.errors import FolderError
from cavb.evaluation.period import Month, Period
from cavb.evaluation.subperiod import subperiod_manifest, subperiod_table
from cavb.panel import month_end
from cavb.storage.manifest import MANIFEST, damaged, read_manifest
from cavb.storage.migrations import FORMAT_1_TABLES
from cavb.storage.spreadsheets import parse_table
from cavb.storage.study_folder import changed_tables, has_fits, read_tables
from cavb.storage.tables import SCHEMAS, Key


@dataclass(frozen=True, eq=False, repr=False)
class StoredTables:
    """The files are held as they were when read, so a later run in the folder changes nothing.

    `inputs` are the files that the results were made from, which saving never replaces. `breaks`
    are the months that begin the user's own subperiods. A study that was cut to some of its test
    months takes its tables from the `_uncut` one.
    """

    manifest: dict[str, Any]
    _files: dict[str, bytes]
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    breaks: tuple[int, ...] = ()
    _uncut: "StoredTables | None" = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = read_manifest(folder)
        if manifest is None and has_fits(folder):
            raise damaged([MANIFEST], folder)
        if manifest is None:
            raise FolderError(
                f"There is no study in {folder}, or its {MANIFEST} is damaged.\n"
                "Give the folder that --out named."
            )
        files = read_tables(folder)
        missing = [
            name
            for name in manifest.get("checksums", FORMAT_1_TABLES)
            if name not in files and name in SCHEMAS
        ]
        if missing or not manifest["finished"]:
            cause = f"has lost {missing[0]}" if manifest["finished"] else "has not finished"
            raise FolderError(f"The study in {folder} {cause}.\nRun it again: its fits are kept.")
        if changed := changed_tables(manifest, files):
            raise damaged(changed, folder)
        return cls(manifest, files)

    def between(self, first: Month | None = None, last: Month | None = None) -> Self:
        """The same study in some of its test months. Nothing is refitted or written.

        What was stored only for the whole test period, such as `importance`, is then empty.

        Parameters
        ----------
        first, last : The first and the last month to keep, such as "2005-03". None keeps that end.
        """
        return self.during(self.period.between(first, last))

    def during(self, period: Period) -> Self:
        """What `between` does, for months that have been checked.

        Parameters
        ----------
        period : The test months to keep, such as one of `subperiods`.
        """
        whole = self.whole
        if period == whole.period:
            return whole
        manifest = subperiod_manifest(whole, period)
        return replace(whole, manifest=manifest, _tables={}, _uncut=whole)

    @property
    def whole(self) -> Self:
        """The study in all of its test months."""
        return cast(Self, self._uncut or self)

    @property
    def is_subperiod(self) -> bool:
        return self._uncut is not None

    @property
    def period(self) -> Period:
        return Period.parse(self.manifest["test_months"])

    @property
    def months(self) -> list[date]:
        """The last day of each test month."""
        return month_end(range(self.period.first, self.period.last + 1)).tolist()

    @cached_property
    def realized(self) -> pl.DataFrame:
        """Each test month's stocks and their returns, which all entries share."""
        scored = self._table("rank_correlations.csv").select("model", "k").head(1).rows()
        return self.forecasts_of(scored[0] if scored else ("", 0)).select("month", "id", "realized")

    @cached_property
    def stock_counts(self) -> pl.DataFrame:
        """Each month's number of `stocks`, and of those whose return is `missing`."""
        months = self.realized.group_by("month", maintain_order=True)
        return months.agg(stocks=pl.len(), missing=pl.col("realized").null_count())

    def forecasts_of(self, key: Key) -> pl.DataFrame:
        """One entry's rows of `forecasts`, without reading the others'.

        Parameters
        ----------
        key : The model and its K, such as ("ipca", 5).
        """
        rows = self.whole._scan("forecasts.parquet")
        return rows.filter(self.period.holds(), model=key[0], k=key[1]).collect()

    def _scan(self, name: str) -> pl.LazyFrame:
        """A Parquet table of the whole study, which can be too long to hold."""
        return (
            pl.scan_parquet(self._files[name]) if name in self._files else self._table(name).lazy()
        )

    def _table(self, name: str) -> pl.DataFrame:
        if self.is_subperiod and name not in self._tables:
            self._tables[name] = subperiod_table(self, name)
        if name not in self._files:  # The study is older than this table.
            return self._tables.get(name, pl.DataFrame(schema=SCHEMAS[name]))
        if name not in self._tables:
            try:
                self._tables[name] = parse_table(name, self._files[name])
            except pl.exceptions.PolarsError as error:  # Where no checksum was recorded.
                raise damaged([name]) from error
        return self._tables[name]
