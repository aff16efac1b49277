"""Are these monthly, decimal, simple returns, in every month and for every stock?"""

from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.quality.audit.extremes import described, refuse_extremes
from cavb.data.schema.histories import runs
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.months import month_label
from cavb.words import counted, listed, month_spans

LARGE_GAIN, LISTED_GAINS = 3.0, 20
# The typical size of a monthly return is 0.02 to 0.15 as a decimal, and 2 to 15 in percent.
TYPICAL_SIZE = 0.7
# Returns that were divided by 100 once too often are nearly all smaller than this.
TINY_SIZE = 0.002
_NET = "Give net returns, such as 0.05 for a gain of 5%"
_TOO_SMALL = "Multiply them by 100 if they were divided by 100 twice"
_RET = pl.col("ret")


def audit_returns(plain: PlainPanel, first_month: int, ledger: Ledger) -> dict[str, Any]:
    """Refuse what cannot be a return, from `first_month` on, and list large gains."""
    rows = plain.keys.filter(_RET.is_not_null(), pl.col("month") >= first_month)
    refuse_wrong_unit(rows["ret"], ledger.name)
    _refuse_odd_months(rows, ledger.name)
    _refuse_tiny_returns(rows, ledger.name)
    _refuse_odd_stocks(plain, first_month, ledger.name)
    refuse_extremes(rows, ledger.name)
    gains = rows.filter(_RET > LARGE_GAIN).sort(-_RET, "month", "id")
    largest = [
        {"id": stock, "month": month_label(month), "ret": round(ret, 4)}
        for stock, month, ret in gains.select("id", "month", "ret").head(LISTED_GAINS).rows()
    ]
    if largest:
        ledger.remarks.append(
            f"Kept {counted(len(gains), 'gain')} above {LARGE_GAIN:.0%} in a month "
            f"(largest: {described(gains)})."
        )
    return {"count": len(gains), "largest": largest}


def refuse_wrong_unit(returns: pl.Series, name: str) -> None:
    moved = returns.filter(returns != 0).to_numpy()
    if len(moved) < 3 or (abs(moved) > TYPICAL_SIZE).sum() <= len(moved) / 2:
        return
    typical = pl.Series(abs(moved)).median()
    if len(moved) > 10 and moved.min() > 0:
        raise DataError(
            f"The returns in {name} look like prices or gross returns: none is negative, and the "
            f"median is {typical!s:.6}.\n{_NET}."
        )
    raise DataError(
        f"The returns in {name} look like percent: their median size is {typical!s:.6}.\n"
        "Divide them by 100."
    )


def audit_series_returns(returns: pl.Series, months: pl.Series, name: str) -> None:
    """Refuse a portfolio's or factor's monthly series that is, anywhere, not a decimal return."""
    refuse_wrong_unit(returns.drop_nulls(), name)
    # A calm factor in percent can pass that test. Few real ones have ever doubled in a month.
    odd = (returns.abs() >= 0.9999).fill_null(False)
    if (odd & (returns < 0)).any() or odd.sum() > 2:
        raise DataError(
            f"The returns in {name} reach 100% or more in size in "
            f"{month_spans(months.filter(odd))}.\n"
            f"{_NET}, in every month, and leave a missing one blank."
        )


def _refuse_odd_months(rows: pl.DataFrame, name: str) -> None:
    """Files that were joined end to end often change their unit where they meet."""
    count, near_one, spread = pl.col("count"), pl.col("near_one"), pl.col("spread")
    months = rows.group_by("month").agg(
        count=pl.len(),
        near_one=((_RET - 1).abs() < 0.25).sum(),
        between=_RET.is_between(0.25, 0.75).sum(),
        large=(_RET.abs() > TYPICAL_SIZE).sum(),
        losses=(_RET < -1.02).sum(),
        spread=_RET.std(),
        middle=_RET.quantile(0.75) - _RET.quantile(0.25),
    )
    # Among net returns, gains of about 100% are far rarer than those of 25% to 75%.
    gross = ((near_one >= 3) & (near_one > count / 2)) | (near_one >= 6 + 2 * pl.col("between"))
    percent = (count >= 5) & (pl.col("large") > count / 2) & (pl.col("losses") > 0)
    # Against the usual month's middle half, which no bad price can widen.
    usual = pl.col("middle").filter(pl.col("middle") > 0).median()
    faults = {
        "look like percent": (percent, "Divide them by 100"),
        "look like gross returns, near 1, for some or all stocks": (gross, _NET),
        "are the same for every stock": (
            (count >= 10) & (spread == 0) & (usual > 0),
            "Leave a missing return blank",
        ),
        "vary under a twentieth as much as in other months": (
            (count >= 10) & (spread < usual / 20),
            "Check that they were not divided by 100 twice, and that they cover the whole month",
        ),
    }
    for fault, (wrong, remedy) in faults.items():
        if len(odd := months.filter(wrong)):
            raise DataError(
                f"In {name}, the returns of {month_spans(odd['month'])} {fault}.\n"
                f"{remedy}, or leave those months out with --start and --end."
            )


def _refuse_tiny_returns(rows: pl.DataFrame, name: str) -> None:
    """By the year, so that a few stocks are enough to tell, and then by the month."""
    sizes = rows.filter(_RET.abs() > 1e-9).select("month", _RET.abs())
    for period in (pl.col("month") // 12, pl.col("month")):
        tiny = (pl.len() >= 20) & ((_RET < TINY_SIZE).mean() > 0.8)
        if len(odd := sizes.filter(tiny.over(period))):
            raise DataError(
                f"In {name}, the returns of {month_spans(odd['month'].unique())} are too small for "
                f"stocks: their median size is {odd['ret'].to_frame().median().item():.3%}.\n"
                f"{_TOO_SMALL}. If they are right, pass --no-check-returns."
            )


def _refuse_odd_stocks(plain: PlainPanel, first_month: int, name: str) -> None:
    histories = plain.histories
    returns = np.where(
        histories.months >= first_month, histories.ordered(plain.keys["ret"]), np.nan
    )
    follows = histories.steps == 1
    # No stock gains 60% to 140% in each of five months running.
    near_one = abs(returns - 1) < 0.4
    first, last = runs(follows & near_one & np.roll(near_one, 1))
    known, large = (
        np.bincount(histories.stocks, x) for x in (~np.isnan(returns), abs(returns) > 0.7)
    )
    repeated = follows & (returns == np.roll(returns, 1)) & (returns != 0)
    moved, copies = (np.bincount(histories.stocks, x) for x in (abs(returns) > 0, repeated))
    copied = (moved >= 12) & (copies >= 0.6 * moved)
    # A few funds in a panel can be this calm.
    tiny = (moved >= 12) & (np.bincount(histories.stocks, abs(returns) > TINY_SIZE) < 0.2 * moved)
    buyable = histories.ordered(plain.keys["eligible"] & plain.described)
    shared = plain.share_a_return & buyable & (abs(returns) > 0)
    since, until = runs(follows & shared & np.roll(shared, 1))
    filled = (until - since >= 11) & (np.append(histories.steps, 0)[until + 1] == 0)
    faults = {
        "look like gross returns, near 1, for months on end": (
            np.unique(histories.stocks[last - first >= 4]),
            _NET,
        ),
        "look like percent": (
            np.flatnonzero((known >= 8) & (large > 0.7 * known)),
            "Divide them by 100",
        ),
        "repeat from month to month, as a quarter's or a year's return would": (
            np.flatnonzero(copied & (copied.mean() > 0.05)),
            "Give each month its own return, and delete the rows after a stock's last trade",
        ),
        "end with a year or more in which they equal other stocks', as padding less the risk-free "
        "rate would": (
            np.unique(histories.stocks[filled & (filled.mean() > 0.01)]),
            "Delete the rows after a stock's last trade, or mark them false in a column `eligible`",
        ),
        "are too small for stocks": (
            np.flatnonzero(tiny & (tiny.sum() > 3 + 0.05 * len(tiny))),
            f"{_TOO_SMALL}. If they are right, pass --no-check-returns",
        ),
    }
    for fault, (stocks, remedy) in faults.items():
        if len(stocks):
            raise DataError(
                f"In {name}, the returns of {counted(len(stocks), 'stock')} {fault} "
                f"(id {listed(plain.ids(stocks), most=3)}).\n{remedy}."
            )
