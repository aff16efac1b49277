"""What was found in each side column: as JSON data and as sentences."""

from typing import Any

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.preprocessing.ranks import FEWEST_IN_SECTOR
from cavb.data.quality.sides import WIDE_MEDIAN
from cavb.settings.data import DataSettings
from cavb.words import counted, month_spans

_VALUE = pl.col("value")


def describe_sides(pairs: pl.DataFrame, settings: DataSettings, ledger: Ledger) -> dict[str, Any]:
    """By side column, over the `pairs` that `pair_rows` found. Months are dated as in the file."""
    found: dict[str, Any] = {}
    for side, column in settings.side_columns.items():
        rows = pairs.select(pl.col("month") - settings.lag, value=side)
        known = rows.drop_nulls()
        found[side] = {"column": column, "coverage": round(len(known) / len(rows), 4)}
        note = f"{side.capitalize()} ({column}): in {len(known) / len(rows):.1%} of the rows."
        if len(known):
            figures, words = _SUMMARIES[side](known)
            found[side] |= figures
            note += f" {words}"
        if blank := set(rows["month"].unique()) - set(known["month"].unique()):
            note += f" No stock has a value in {month_spans(blank)}."
        ledger.remarks.append(note)
    if settings.rank_within_sectors:
        ledger.remarks.append(_sector_ranks(pairs))
    return found


def _sector_ranks(pairs: pl.DataFrame) -> str:
    few = pl.len().over("month", "sectors") < FEWEST_IN_SECTOR
    share = pairs.select((few | pl.col("sectors").is_null()).mean()).item()
    others = (
        f" {share:.1%} of the rows have no sector, or one of under {FEWEST_IN_SECTOR} stocks, and "
        "are ranked among all stocks."
    )
    return f"The characteristics are ranked within sectors.{others if share else ''}"


def _sectors(known: pl.DataFrame) -> tuple[dict[str, Any], str]:
    count = known["value"].n_unique()
    size = known.group_by("month", "value").len().select(pl.median("len")).item()
    return {"sectors": count}, f"{counted(count, 'sector')}, with a median size of {size:,.0f}."


def _spreads(known: pl.DataFrame) -> tuple[dict[str, Any], str]:
    median = known.select(_VALUE.median()).item()
    words = f"The median is {10_000 * median:,.1f} bps."
    if median > WIDE_MEDIAN:
        words += " That is very wide. If the column is in percent, divide it by 100."
    return {"median": median}, words


def _volumes(known: pl.DataFrame) -> tuple[dict[str, Any], str]:
    median = known.select(_VALUE.median()).item()
    return {"median": median}, f"The median is {median:,.0f} a day."


def _benchmark(known: pl.DataFrame) -> tuple[dict[str, Any], str]:
    months = known.group_by("month").agg(pl.len(), _VALUE.cast(pl.Float64).sum())
    members, low, high = months.select(pl.median("len"), low=_VALUE.min(), high=_VALUE.max()).row(0)
    sums = " to ".join(dict.fromkeys(f"{total:,.3g}" for total in (low, high)))
    words = f"About {members:,.0f} members, whose weights summed to {sums} and now sum to 1."
    return {"members": members}, words


_SUMMARIES = {
    "sectors": _sectors,
    "spreads": _spreads,
    "volumes": _volumes,
    "benchmark": _benchmark,
}
