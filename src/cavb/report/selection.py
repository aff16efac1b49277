"""Picks the rows that a table or figure shows, or says why there are none."""

import polars as pl

from cavb.errors import CavbError
from cavb.evaluation.analysis import Analysis
from cavb.report.words import TOO_SHORT
from cavb.storage.tables import NO_K, TRUTH, Key


class LeftOut(CavbError):
    """A table or figure cannot be made for this study. The message is the reason."""


def rows_of(table: pl.DataFrame, key: Key, reason: str = "", **equal: object) -> pl.DataFrame:
    """One entry's rows. If it has none, whatever wanted them is left out for this `reason`."""
    rows = table.filter(model=key[0], k=key[1], **equal)
    if rows.is_empty():
        raise LeftOut(reason or "this model has no scores, because a fit failed")
    return rows


def learned(table: pl.DataFrame, key: Key) -> pl.DataFrame:
    return rows_of(table, key, "it needs a model that this study has fitted in every window")


def at_k(table: pl.DataFrame, k: int) -> pl.DataFrame:
    """The entries that race at this K, which include those that have none."""
    return table.filter(pl.col("k").is_in([k, NO_K]) | (pl.col("model") == TRUTH))


def require_months(study: Analysis) -> None:
    if study.intervals.is_empty():
        raise LeftOut(TOO_SHORT)
