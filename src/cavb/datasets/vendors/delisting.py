"""Delisting returns in CRSP's files, and the loss assumed where a failed stock has none."""

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.tables.dates import to_dates
from cavb.datasets.vendors.settings import Delisting
from cavb.errors import DataError
from cavb.words import counted

# Legacy columns that tell a payoff from a part-month return.
PAYOFF_DATES = ("DLPDT", "DLSTDT", "ALTPRCDT", "NEXTDT")
# CIZ's reasons for the legacy codes 520 to 584, as Jensen, Kelly and Pedersen map them.
_FAILURES = """
    MVOT MTMK SHLD LP INSC INSF CORQ DERE BKPY OFFRE DELQ FARG EQRQ DEEX FING
""".split()  # noqa: SIM905


def delist_legacy(rows: pl.DataFrame, rule: Delisting, ledger: Ledger) -> pl.DataFrame:
    """Compound `DLRET` with `ret`, and mark the rows that are `delisted`."""
    code, ret, payoff = pl.col("DLSTCD"), pl.col("ret"), pl.col("DLRET")
    delisted = code >= 200  # The 100s are stocks that still trade when the data end.
    if len(again := rows.filter(delisted).filter(pl.len().over("id") > 2)):
        raise DataError(
            f"{ledger.name} has permno {again['id'][0]} delisting in month after month.\n"
            "Merge DLSTCD and DLRET on permno and the month of DLSTDT, not on permno alone."
        )
    reason = "delisting returns that RET repeats, counted once"
    rows = ledger.blank(rows, "ret", (ret == payoff) & (ret != 0), reason)
    failed = (code == 500) | code.is_between(520, 584)
    if "DLPDT" in rows:
        partial = (failed & _no_later_value(rows, ledger) & (payoff > -1)).fill_null(False)
        rows = rows.with_columns(
            ret=pl.when(partial).then(_compounded(ret, payoff)).otherwise(ret), partial=partial
        )
        reason = "values of DLRET that cover only the part of the month before delisting"
        rows = ledger.blank(rows, "DLRET", pl.col("partial"), reason)
    return _with_payoffs(rows, failed, rule, ledger).with_columns(delisted=delisted)


def delist_ciz(rows: pl.DataFrame, rule: Delisting, ledger: Ledger) -> pl.DataFrame:
    """`ret` holds the payoff already, except where `MthDelFlg` says that none was observed."""
    unobserved = pl.col("MthDelFlg") == "M"
    rows = rows.with_columns(delisted=pl.col("MthDelFlg") != "N")
    if rule == "ignore" or not rows.select(unobserved.any()).item():
        return rows
    payoff = pl.when(unobserved).then("DelRet") if "DelRet" in rows else pl.lit(None, pl.Float64)
    rows = rows.with_columns(DLRET=payoff)
    explained = [name for name in ("DelReasonType", "DelActionType") if name in rows]
    unexplained = rows.filter(
        unobserved, *(pl.col(name).is_null() for name in ("DLRET", *explained))
    )
    if len(unexplained) and rule != "reported":
        raise DataError(
            f"{ledger.name} has {counted(len(unexplained), 'delisting')} with no observed payoff "
            f"and no reason (first: permno {unexplained['id'][0]}, {unexplained['date'][0]}).\n"
            "Export it with DelReasonType and DelActionType, so that failed stocks get a loss."
        )
    reason, action = (
        pl.col(name) if name in rows else pl.lit(None, pl.String)
        for name in ("DelReasonType", "DelActionType")
    )
    # Mergers too have the reason "unavailable", so it counts only if the exchange dropped a stock.
    dropped = (action == "GDR") & (reason.fill_null("UNAV") == "UNAV")
    return _with_payoffs(rows, unobserved & (reason.is_in(_FAILURES) | dropped), rule, ledger)


def _no_later_value(rows: pl.DataFrame, ledger: Ledger) -> pl.Expr:
    """Whether the delisting amount is dated no later than the last trade, so is only its price."""
    paid, delisted, last_priced, next_priced = (
        pl.lit(to_dates(rows[name], f"{ledger.name}, in column {name!r},", monthly=False))
        if name in rows
        else pl.lit(None, pl.Date)
        for name in PAYOFF_DATES
    )
    # A stock with no return of its own stopped trading at some time before the row's date.
    at_latest = pl.when(pl.col("ret").is_null()).then(pl.col("date").dt.month_end())
    return (paid <= pl.coalesce(delisted, last_priced, at_latest)) & next_priced.is_null()


def _with_payoffs(
    rows: pl.DataFrame, failed: pl.Expr, rule: Delisting, ledger: Ledger
) -> pl.DataFrame:
    payoff = pl.col("DLRET")
    loss = pl.lit(-0.30)
    if rule == "exchange":
        # A delisting row often has no exchange of its own.
        exchange = (
            pl.col("exchange").forward_fill().over("id") if "exchange" in rows else pl.lit("")
        )
        loss = pl.when(exchange == "nasdaq").then(-0.55).otherwise(-0.35)
    if rule != "reported":
        unreported = payoff.is_null() & failed
        assumed = f"missing delisting returns of failed stocks, assumed by the rule {rule!r}"
        ledger.recoded[assumed] += rows.select(unreported.sum()).item()
        rows = rows.with_columns(DLRET=pl.when(unreported).then(loss).otherwise(payoff))
    ledger.remarks.append(f"Compounded {counted(rows['DLRET'].count(), 'delisting return')}.")
    return rows.with_columns(ret=_compounded(pl.col("ret"), payoff))


def _compounded(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return pl.coalesce((1 + first) * (1 + second) - 1, first, second)
