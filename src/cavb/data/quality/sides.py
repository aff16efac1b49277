"""Refuse a side column that cannot mean what its option says. docs/data.md lists the rules.

Ranking forgives a characteristic its unit, but a spread or a volume is used as it stands.
"""

import re
from collections.abc import Iterator
from typing import TypeAlias

import polars as pl

from cavb.errors import DataError
from cavb.months import month_label
from cavb.settings.data import DataSettings, side_option
from cavb.words import among

# A month with fewer values than this says little about their unit.
FEWEST = 10
# As a fraction, a market's median spread is about 0.0002 to 0.03. In percent it is 0.02 to 3.
NARROWEST_MEDIAN, WIDE_MEDIAN, WIDEST_MEDIAN = 1e-5, 0.02, 0.05
LEAST_MEDIAN_VOLUME = 100
LONGEST_LABEL = 150
_NAMES_A_UNIT = re.compile(r"%|pct|percent|basis|(?<![a-z])bps?(?![a-z])", re.IGNORECASE)

_VALUE = pl.col("value")
_FRACTION = "Give (ask − bid) / midpoint, such as 0.005"
_DIVIDE = f"{_FRACTION}: divide percent by 100, and basis points by 10,000"
_MONEY = "Give the mean value traded in a day, in the currency of your capital, such as 2500000"
_WEIGHTS = "Give each member's weight or market value, and leave the other stocks blank"

# What is wrong with a column, and the remedy.
Faults: TypeAlias = Iterator[tuple[str, str]]


def refuse_odd_side(rows: pl.DataFrame, side: str, settings: DataSettings, panel: str) -> None:
    """`rows` have a `month` and the column `side`. `panel` is what messages call their source."""
    column = settings.side_columns[side]
    known = rows.select("month", value=side).drop_nulls()
    for fault, remedy in _unusable(known, side):
        raise DataError(
            f"In {panel}, {column} {fault}.\n{remedy}, or leave out {side_option(side)}."
        )
    if not among(column, settings.trust):
        for fault, remedy in _DOUBTS[side](known, column):
            raise DataError(
                f"In {panel}, {column} {fault}.\n{remedy}. If you have checked that it is right, "
                f"pass --trust {column}."
            )


def _unusable(known: pl.DataFrame, side: str) -> Faults:
    if known.is_empty():
        yield "is blank in every row that is read", "Fill it in"
    elif side == "sectors":
        labels = known["value"].unique().cast(pl.String)
        if (labels.str.len_chars() > LONGEST_LABEL).any():
            yield f"has a label of over {LONGEST_LABEL} characters", "Give short names or codes"
    elif not (known["value"] != 0).any():
        yield "is zero wherever it is not blank", "Fill it in"
    elif side == "benchmark" and len(short := known.filter(_VALUE < -1e-9).sort("month", "value")):
        month, weight = short.row(0)
        fault = f"is negative, as no index weight is (first: {weight:.3g} in {month_label(month)})"
        yield fault, f"{_WEIGHTS}, with no ranks, scores or active weights"


def _sector_doubts(known: pl.DataFrame, _: str) -> Faults:
    groups = known.group_by("month", "value").len()
    months = known["month"].n_unique()
    if len(known) >= FEWEST * months and len(groups) > 0.8 * len(known):
        sizes = f"{len(groups) / months:,.0f} labels for {len(known) / months:,.0f} stocks a month"
        yield (
            f"has nearly one label for each stock ({sizes})",
            "Name a column of broad groups, such as the first two digits of a SIC or GICS code",
        )
    earlier = groups.select(pl.col("month") + 1, "value", old="len")
    stocks, new = pl.sum("len"), pl.col("len").filter(pl.col("old").is_null()).sum()
    joined = groups.join(earlier, ["month", "value"], how="left")
    shares = joined.group_by("month").agg(stocks=stocks, new=new / stocks).sort("month")
    # Labels are also new where the column, or a whole market, has only just begun.
    alike = pl.col("stocks").shift() >= (pl.col("stocks") / 2).clip(FEWEST)
    for month in shares.filter(alike, pl.col("month").diff() == 1, pl.col("new") > 0.5)["month"]:
        yield (
            f"gives most stocks in {month_label(month)} a label that none had a month earlier",
            "Use the same names or codes in every month, not their ranks or scores",
        )


def _spread_doubts(known: pl.DataFrame, column: str) -> Faults:
    yield from _often_negative(known, f"{_FRACTION}, and leave crossed quotes blank")
    spreads = known.filter(_VALUE > 0)
    median, wide = spreads.select(_VALUE.median().fill_null(0), wide=(_VALUE > 0.5).mean()).row(0)
    yield from _changes_unit(spreads, 20, _DIVIDE)
    if median > (WIDE_MEDIAN / 4 if _NAMES_A_UNIT.search(column) else WIDEST_MEDIAN):
        yield f"looks like percent, basis points or ranks: its median is {median:.3g}", _DIVIDE
    if median < NARROWEST_MEDIAN:
        yield f"is too small for a spread: its median is {median:.3g}", _FRACTION
    if wide > 0.02:
        yield f"is over half the price in {wide:.0%} of its cells, as if some are percent", _DIVIDE


def _volume_doubts(known: pl.DataFrame, _: str) -> Faults:
    yield from _often_negative(known, _MONEY)
    volumes = known.filter(_VALUE > 0)
    median, most = volumes.select(_VALUE.median(), most=_VALUE.max()).fill_null(0).row(0)
    yield from _changes_unit(volumes, 100, _MONEY)
    if median < LEAST_MEDIAN_VOLUME:
        yield f"looks like logs, ranks, turnover or millions: its median is {median:.3g}", _MONEY
    if most < 100_000 and _typical(volumes, _IS_SYMMETRIC):
        yield "looks like ranks: its mean is near its median, where volumes are skewed", _MONEY


def _benchmark_doubts(known: pl.DataFrame, _: str) -> Faults:
    total = _VALUE.sum()
    # The ranks of 200 stocks, between 0 and 1, also sum to 100.
    unit_ranks = _VALUE.max().is_between(0.98, 1) & _VALUE.mean().is_between(0.49, 0.51)
    are_weights = (total <= 1.05) | (total.is_between(95, 105) & ~unit_ranks)
    if _typical(known.filter(_VALUE > 0), _IS_SYMMETRIC & ~are_weights):
        yield (
            "looks like ranks or logs: it sums to neither 1 nor 100, and is not skewed as market "
            "values are",
            _WEIGHTS,
        )


_DOUBTS = {
    "sectors": _sector_doubts,
    "spreads": _spread_doubts,
    "volumes": _volume_doubts,
    "benchmark": _benchmark_doubts,
}
_IS_SYMMETRIC = (_VALUE.n_unique() >= 5) & (_VALUE.mean() < 1.1 * _VALUE.median())


def _by_month(known: pl.DataFrame, statistic: pl.Expr) -> pl.DataFrame:
    """The `month` and the statistic's `value`, for each month with enough values to judge."""
    months = known.group_by("month").agg(pl.len(), value=statistic)
    return months.filter(pl.col("len") >= FEWEST).select("month", "value").sort("month")


def _typical(known: pl.DataFrame, test: pl.Expr) -> bool:
    """Whether most months pass the `test`."""
    passed = _by_month(known, test)["value"]
    return 2 * passed.sum() > len(passed)


def _often_negative(known: pl.DataFrame, remedy: str) -> Faults:
    like = "like logs, ranks or scores"
    if (share := known.select((_VALUE < 0).mean()).item()) > 0.1:
        yield f"is negative in {share:.0%} of its cells, {like}", remedy
    for month in _by_month(known, (_VALUE < 0).mean()).filter(_VALUE > 0.4)["month"]:
        yield f"is negative for many stocks in {month_label(month)}, {like}", remedy


def _changes_unit(known: pl.DataFrame, factor: float, remedy: str) -> Faults:
    medians = _by_month(known, _VALUE.median()).with_columns(before=_VALUE.shift())
    steady = (_VALUE / pl.col("before")).is_between(1 / factor, factor)
    for month, median, before in medians.filter(~steady).iter_rows():
        step = f"its median goes from {before:.3g} to {median:.3g}"
        yield f"seems to change its unit in {month_label(month)}: {step}", remedy
