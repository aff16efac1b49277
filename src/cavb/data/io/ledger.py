"""The running account of what was done to a file, so that no row or cell vanishes uncounted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cavb.words import counted, listed


@dataclass(eq=False)
class Ledger:
    """`dropped` counts rows and `recoded` counts cells, by reason. `ignored` is for columns."""

    name: str
    read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    recoded: Counter[str] = field(default_factory=Counter)
    ignored: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def total(cls, name: str, ledgers: Iterable["Ledger"]) -> "Ledger":
        total = cls(name)
        for ledger in ledgers:
            total.read += ledger.read
            total.dropped += ledger.dropped
            total.recoded += ledger.recoded
            total.ignored |= ledger.ignored
            total.remarks += ledger.remarks
        return total

    def drop(self, rows: pl.DataFrame, unwanted: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
        mask = rows.select(unwanted.fill_null(False)).to_series()
        self.dropped[reason] += int(mask.sum())
        return rows.filter(~mask) if mask.any() else rows

    def blank(self, rows: pl.DataFrame, column: str, wrong: pl.Expr, reason: str) -> pl.DataFrame:
        """Make the cells of `column` missing where they are `wrong`."""
        wrong = (wrong & pl.col(column).is_not_null()).fill_null(False)
        self.recoded[reason] += rows.select(wrong.sum()).item()
        return rows.with_columns(pl.when(~wrong).then(pl.col(column)).alias(column))

    def notes(self) -> list[str]:
        """The account in sentences."""
        columns: dict[str, list[str]] = {}
        for column, reason in self.ignored.items():
            columns.setdefault(reason, []).append(column)
        return [
            *(f"Left out {counted(n, 'row')}: {why}." for why, n in (+self.dropped).items()),
            *(f"Recoded {counted(n, 'cell')}: {how}." for how, n in (+self.recoded).items()),
            *(f"Not used, as {why}: {listed(names)}." for why, names in columns.items()),
            *self.remarks,
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "rows_read": self.read,
            "rows_dropped": dict(+self.dropped),
            "cells_recoded": dict(+self.recoded),
            "columns_ignored": self.ignored,
        }
