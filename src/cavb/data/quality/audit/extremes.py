"""Single returns that no stock can have, or that are codes for a missing one."""

import polars as pl

from cavb.errors import DataError
from cavb.months import month_label
from cavb.words import counted

HIGHEST = 100.0
# An excess return may pass -100% by the month's risk-free rate, which has never reached 2% in
# the US.
LOWEST_TOTAL, LOWEST_EXCESS = -1.0, -1.02
# Codes for a missing return that could also be a return, and how often each may occur as one.
_DOUBTFUL_CODES = {99.0: 0, 99.9: 0, 99.99: 0, 9.99: 2, 9.999: 2, -0.9999: 9}
_RET = pl.col("ret")


def refuse_extremes(rows: pl.DataFrame, name: str) -> None:
    """`rows` has month, id, ret and rf."""
    lowest = LOWEST_EXCESS if rows["rf"].is_null().all() else LOWEST_TOTAL
    _refuse_any(
        rows.filter(lowest - 1e-6 > _RET),
        f"{name} has {{}} below -100%",
        "A holder cannot lose more than everything. Blank any missing-value code, convert log or "
        "percent returns to simple decimals, and compound a delisting return instead of adding it.",
    )
    _refuse_any(
        rows.filter(_RET > HIGHEST),
        f"{name} has {{}} above {HIGHEST:,.0%}",
        "That is a bad price or a missing-value code. Correct it or leave it blank.",
    )
    for code, allowed in _DOUBTFUL_CODES.items():
        if len(coded := rows.filter(pl.lit(code, pl.Float32) == _RET)) > allowed:
            cause = f"{name} has {{}} of exactly {code:g}"
            _refuse_any(coded, cause, "That is a code for a missing value. Leave it blank.")
    _refuse_survived_ruin(rows, name)


def _refuse_survived_ruin(rows: pl.DataFrame, name: str) -> None:
    """A stock that truly loses 99% or more in a month seldom trades in the next."""
    ruin = _RET < -0.9899
    traded = rows.filter(~ruin, _RET.abs() > 0.02).select("id", month=pl.col("month") - 1)
    survived = rows.filter(ruin).join(traded, ["id", "month"], how="semi")
    if len(survived) > 2 + len(rows) / 10_000:
        _refuse_any(
            survived,
            f"{name} has {{}} of -99% or worse after which the stock trades on",
            "That is a code for a missing value, such as -1 or -0.999. Leave it blank, and keep "
            "only the true losses.",
        )


def _refuse_any(rows: pl.DataFrame, cause: str, remedy: str) -> None:
    if len(rows):
        cause = cause.replace("{}", counted(len(rows), "return"))
        raise DataError(f"{cause} (first: {described(rows.sort('month', 'id'))}).\n{remedy}")


def described(rows: pl.DataFrame) -> str:
    stock, month, ret = rows.select("id", "month", "ret").row(0)
    return f"id {stock}, {month_label(month)}, {ret:+,.0%}"
