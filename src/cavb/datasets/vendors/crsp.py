"""CRSP's monthly stock file, in the legacy form, in CIZ, or as tidyfinance saves CIZ."""

from dataclasses import dataclass

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import OUT_OF_BOUNDS, Layout
from cavb.data.io.tables import Source, Table, open_table
from cavb.data.reading import positive_caps
from cavb.datasets.vendors.delisting import PAYOFF_DATES, delist_ciz, delist_legacy
from cavb.datasets.vendors.draft import KEYS, Inputs, present, read_stocks
from cavb.datasets.vendors.settings import CrspSelection
from cavb.errors import DataError, require
from cavb.words import listed

_LEGACY_EXCHANGES = {1: "nyse", 2: "amex", 3: "nasdaq", 31: "nyse", 32: "amex", 33: "nasdaq"}
_CIZ_EXCHANGES = {"N": "nyse", "A": "amex", "Q": "nasdaq"}
_CIZ_COMMON_STOCK = {
    "ShareType": ["NS"],
    "SecurityType": ["EQTY"],
    "SecuritySubType": ["COM"],
    "USIncFlg": ["Y"],
    "IssuerType": ["ACOR", "CORP"],
    "ConditionalType": ["RW", "NW"],
    "TradingStatusFlg": ["A"],
}
_CIZ_DELISTING = ("MthDelFlg", "DelReasonType", "DelActionType")
_TIDYFINANCE = ("mktcap_lag", "listing_age", "calculation_date")
_EXPORT = "Export CRSP's monthly stock file with it."


@dataclass(frozen=True, eq=False)
class Crsp:
    """`formation` has the id, month, ret, price and mktcap ($ millions) of the stocks that pass the
    screens. `returns` is from every row, or a stock's last loss would vanish with the stock."""

    formation: pl.DataFrame
    returns: pl.DataFrame


def read_crsp(source: Source, selection: CrspSelection, inputs: Inputs) -> Crsp:
    with open_table(source, ["permno"], "the CRSP frame", selection.encoding) as table:
        ledger = inputs.ledger(table.name)
        # Only CIZ has the name PrimaryExch, which tidyfinance keeps when it renames the rest.
        renamed = table.find("PrimaryExch") is not None and table.find("DLRET") is None
        form = _ciz if renamed or table.find("MthRet") is not None else _legacy
        rows = form(table, selection, ledger)
    returns = rows.select(*KEYS, "ret").drop_nulls()
    rows = ledger.drop(rows, pl.col("month") < selection.months.start, OUT_OF_BOUNDS)
    return Crsp(_screen(rows, selection, ledger).select(*KEYS, "ret", "price", "mktcap"), returns)


def _legacy(table: Table, selection: CrspSelection, ledger: Ledger) -> pl.DataFrame:
    returns = {"ret": table.require("RET", "MthRet", remedy=_EXPORT)}
    numbers = {name: table.require(name, remedy=_EXPORT) for name in ("PRC", "SHROUT")}
    numbers |= present(table, SHRCD="SHRCD", EXCHCD="EXCHCD")
    letters = None if "EXCHCD" in numbers else table.find("PRIMEXCH", "PrimaryExch")
    labels = {} if letters is None else {"PrimaryExch": letters}
    if selection.delisting != "ignore":
        labels |= present(table, **{name: name for name in PAYOFF_DATES})
        remedy = (
            "Export it with DLRET and DLSTCD, or the losses of failed stocks go uncounted. "
            "If RET includes them already, pass --delisting ignore."
        )
        returns["DLRET"] = table.require("DLRET", remedy=remedy)
        numbers["DLSTCD"] = table.require("DLSTCD", remedy=remedy)
    layout = Layout(
        date=table.require("date", "MthCalDt", "yyyymm", remedy=_EXPORT),
        id=table.require("PERMNO", remedy=_EXPORT),
        labels=labels,
        numbers=numbers,
        returns=returns,
    )
    codes = ["SHRCD", "EXCHCD" if letters is None else "PrimaryExch"]
    rows = _read(table, layout, selection, ledger, codes)
    price = pl.col("PRC").abs()  # A negative price is the midpoint of the bid and the ask.
    rows = rows.with_columns(price=price, mktcap=price * _millions(rows["SHROUT"], table, ledger))
    if "SHRCD" in rows:
        rows = rows.with_columns(common=pl.col("SHRCD").is_in([10.0, 11.0]))
    if "EXCHCD" in rows:
        rows = rows.with_columns(exchange=legacy_exchange(pl.col("EXCHCD")))
    return rows if "DLRET" not in rows else delist_legacy(rows, selection.delisting, ledger)


def legacy_exchange(codes: pl.Expr) -> pl.Expr:
    return codes.cast(pl.Int64, strict=False).replace_strict(_LEGACY_EXCHANGES, default=None)


def _ciz(table: Table, selection: CrspSelection, ledger: Ledger) -> pl.DataFrame:
    flags = [*_CIZ_COMMON_STOCK, "PrimaryExch"]
    size = "ShrOut" if table.find("MthCap") is None else "MthCap"
    layout = Layout(
        date=table.require("MthCalDt", "date", "yyyymm", remedy=_EXPORT),
        id=table.require("PERMNO", remedy=_EXPORT),
        labels=present(table, **{name: name for name in [*flags, *_CIZ_DELISTING]}),
        numbers={
            "MthPrc": table.require("MthPrc", "prc", "altprc", remedy=_EXPORT),
            size: table.require("MthCap", "ShrOut", remedy=_EXPORT),
        },
        returns={"ret": table.require("MthRet", "ret", remedy=_EXPORT)}
        | present(table, DelRet="DelRet"),
    )
    rows = _read(table, layout, selection, ledger, codes=flags)
    price = pl.col("MthPrc").abs()
    common = [pl.col(name).is_in(good) for name, good in _CIZ_COMMON_STOCK.items() if name in rows]
    cap = pl.col(size) / 1000 if size == "MthCap" else price * _millions(rows[size], table, ledger)
    rows = rows.with_columns(price=price, mktcap=cap, common=pl.all_horizontal(True, *common))
    ledger.remarks.append("CIZ's returns include the delisting payoffs that CRSP observed.")
    if "MthDelFlg" in rows:
        return delist_ciz(rows, selection.delisting, ledger)
    require(
        selection.delisting != "flat",
        f"{ledger.name} does not say which payoffs are missing, which --delisting flat needs.\n"
        "Export it with MthDelFlg, DelReasonType and DelActionType.",
    )
    ledger.remarks.append("With no MthDelFlg, no loss is assumed for one that it did not observe.")
    return rows


def _millions(shares: pl.Series, table: Table, ledger: Ledger) -> pl.Series:
    """Shares outstanding in millions. CRSP counts thousands, and tidyfinance single shares."""
    multiplied = ((shares % 1000 == 0).all() and (shares >= 1e6).sum() > shares.count() / 2) or (
        table.find("PrimaryExch") is not None and table.find(*_TIDYFINANCE) is not None
    )
    if multiplied:
        ledger.remarks.append("Shares outstanding are read as single shares, not thousands.")
    return shares / (1e6 if multiplied else 1e3)


def _read(
    table: Table, layout: Layout, selection: CrspSelection, ledger: Ledger, codes: list[str]
) -> pl.DataFrame:
    # A year more is enough to know the last exchange of a stock that delists in the first month.
    months = range(selection.months.start - 12, selection.months.stop)
    rows, _ = read_stocks(table, layout, ledger, months)
    if absent := [name for name in codes if name not in rows]:
        ledger.remarks.append(f"With no {listed(absent, 8)}, that filter was not applied.")
    rows = rows.with_columns(pl.col(list(layout.labels)).str.to_uppercase())
    if "PrimaryExch" in rows:
        exchange = pl.col("PrimaryExch").replace_strict(_CIZ_EXCHANGES, default=None)
        rows = rows.with_columns(exchange=exchange)
    return rows


def _screen(rows: pl.DataFrame, selection: CrspSelection, ledger: Ledger) -> pl.DataFrame:
    wanted = sorted({name.lower() for name in selection.exchanges})
    if "exchange" not in rows and (selection.min_size_percentile or len(wanted) < 3):
        raise DataError(
            f"{ledger.name} does not say where stocks are listed, which the screens need.\n"
            "Export it with EXCHCD or PrimaryExch."
        )
    if "delisted" in rows:
        rows = ledger.drop(rows, pl.col("delisted"), "delisted during the month")
    if "common" in rows:
        rows = ledger.drop(rows, ~pl.col("common").fill_null(False), "not common stock")
    rows = ledger.drop(rows, pl.col("price").fill_null(0) == 0, "no price")
    rows = positive_caps(rows, ledger)
    if selection.min_size_percentile:
        # The breakpoint is that of all NYSE common stocks, whatever the other screens leave.
        nyse = pl.col("mktcap").filter(pl.col("exchange") == "nyse")
        floor = nyse.quantile(selection.min_size_percentile / 100, "linear").over("month")
        small = ~(pl.col("mktcap") > floor).fill_null(False)
        reason = f"cap not above NYSE percentile {selection.min_size_percentile:g}"
        rows = ledger.drop(rows, small, reason)
    if "exchange" in rows:
        elsewhere = ~pl.col("exchange").is_in(wanted).fill_null(False)
        rows = ledger.drop(rows, elsewhere, f"not listed on {', '.join(wanted)}")
    cheap = pl.col("price") <= selection.min_price
    return ledger.drop(rows, cheap, f"price not above ${selection.min_price:g}")
