"""Are these monthly, decimal, simple returns?"""

from typing import Any

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.words import counted
from cavb.errors import DataError
from cavb.panel import month_label

HIGHEST = 100.0
LARGE_GAIN = 3.0
# An excess return may pass -100% by the month's risk-free rate, which has never reached 2% in
# the US.
LOWEST_TOTAL, LOWEST_EXCESS = -1.0, -1.02
# The typical size of a monthly return is 0.02 to 0.15 as a decimal, and 2 to 15 in percent.
TYPICAL_SIZE = 0.7
HIGHEST_RATE, HIGH_RATE = 0.1, 0.02
LISTED_GAINS = 20


def audit_returns(rows: pl.DataFrame, ledger: Ledger) -> dict[str, Any]:
    """Refuse what cannot be a return, and list large gains. `rows` has id, month, ret and rf."""
    rows = rows.filter(pl.col("ret").is_not_null())
    refuse_wrong_unit(rows["ret"], ledger.name)
    audit_rates(rows["rf"], ledger)
    lowest = LOWEST_EXCESS if rows["rf"].is_null().all() else LOWEST_TOTAL
    _refuse_any(
        rows.filter(pl.col("ret") < lowest - 1e-6),
        f"{ledger.name} has {{}} below -100%",
        "A holder cannot lose more than everything. Blank any missing-value code, convert log or "
        "percent returns to simple decimals, and compound a delisting return instead of adding it.",
    )
    _refuse_any(
        rows.filter(pl.col("ret") > HIGHEST),
        f"{ledger.name} has {{}} above {HIGHEST:,.0%}",
        "That is a bad price or a missing-value code. Correct it or leave it blank.",
    )
    gains = rows.filter(pl.col("ret") > LARGE_GAIN).sort(-pl.col("ret"), "month", "id")
    largest = [
        {"id": stock, "month": month_label(month), "ret": round(ret, 4)}
        for stock, month, ret in gains.select("id", "month", "ret").head(LISTED_GAINS).rows()
    ]
    if largest:
        ledger.remarks.append(
            f"Kept {counted(len(gains), 'gain')} above {LARGE_GAIN:.0%} in a month "
            f"(largest: {_described(gains)})."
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
            f"median is {typical!s:.6}.\nGive net returns, such as 0.05 for a gain of 5%."
        )
    raise DataError(
        f"The returns in {name} look like percent: their median size is {typical!s:.6}.\n"
        "Divide them by 100."
    )


def audit_rates(rates: pl.Series, ledger: Ledger) -> None:
    known = rates.drop_nulls().to_numpy()
    if len(known) and abs(known).max() > HIGHEST_RATE:
        raise DataError(
            f"The risk-free rate in {ledger.name} looks like percent: it reaches "
            f"{abs(known).max():.3g}.\nGive a decimal rate for one month, such as 0.004."
        )
    if len(known) and known.max() > HIGH_RATE:
        ledger.remarks.append(
            f"The risk-free rate reaches {known.max():.1%} a month. Check that it is not annual."
        )


def _refuse_any(rows: pl.DataFrame, cause: str, remedy: str) -> None:
    if len(rows):
        cause = cause.replace("{}", counted(len(rows), "return"))
        raise DataError(f"{cause} (first: {_described(rows.sort('month', 'id'))}).\n{remedy}")


def _described(rows: pl.DataFrame) -> str:
    stock, month, ret = rows.select("id", "month", "ret").row(0)
    return f"id {stock}, {month_label(month)}, {ret:+,.0%}"
