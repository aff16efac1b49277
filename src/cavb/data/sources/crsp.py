"""CRSP's monthly stock file, in the legacy form or in CIZ."""

from dataclasses import dataclass

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.reading import positive_caps
from cavb.data.rows import OUT_OF_BOUNDS, Layout
from cavb.data.sources.draft import KEYS, Inputs, present, read_stocks
from cavb.data.sources.settings import CrspSelection, Delisting
from cavb.data.tables import Source, Table, open_table
from cavb.data.words import counted, listed
from cavb.errors import DataError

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
_EXPORT = "Export CRSP's monthly stock file with it."


@dataclass(frozen=True, eq=False)
class Crsp:
    """`formation` has the id, month, ret, price and mktcap ($ millions) of the stocks that pass the
    screens. `returns` is from every row, or a stock's last loss would vanish with the stock."""

    formation: pl.DataFrame
    returns: pl.DataFrame


def read_crsp(source: Source, selection: CrspSelection, inputs: Inputs) -> Crsp:
    with open_table(source, ["permno"], "the CRSP frame") as table:
        ledger = inputs.ledger(table.name)
        form = _legacy if table.find("MthRet") is None else _ciz
        rows = form(table, selection, ledger)
    returns = rows.select(*KEYS, "ret").drop_nulls()
    rows = ledger.drop(rows, pl.col("month") < selection.months.start, OUT_OF_BOUNDS)
    return Crsp(_screen(rows, selection, ledger).select(*KEYS, "ret", "price", "mktcap"), returns)


def _legacy(table: Table, selection: CrspSelection, ledger: Ledger) -> pl.DataFrame:
    returns = {"ret": table.require("RET", "MthRet", remedy=_EXPORT)}
    numbers = {name: table.require(name, remedy=_EXPORT) for name in ("PRC", "SHROUT")}
    numbers |= present(table, SHRCD="SHRCD", EXCHCD="EXCHCD")
    if selection.delisting != "ignore":
        remedy = (
            "Export it with DLRET and DLSTCD, or the losses of failed stocks go uncounted. "
            "If RET includes them already, pass --delisting ignore."
        )
        returns["DLRET"] = table.require("DLRET", remedy=remedy)
        numbers["DLSTCD"] = table.require("DLSTCD", remedy=remedy)
    layout = Layout(
        date=table.require("date", "MthCalDt", "yyyymm", remedy=_EXPORT),
        id=table.require("PERMNO", remedy=_EXPORT),
        numbers=numbers,
        returns=returns,
    )
    rows = _read(table, layout, selection, ledger, codes=["SHRCD", "EXCHCD"])
    price = pl.col("PRC").abs()  # A negative price is the midpoint of the bid and the ask.
    rows = rows.with_columns(price=price, mktcap=price * pl.col("SHROUT") / 1000)
    if "SHRCD" in rows:
        rows = rows.with_columns(common=pl.col("SHRCD").is_in([10.0, 11.0]))
    if "EXCHCD" in rows:
        codes = pl.col("EXCHCD").cast(pl.Int64, strict=False)
        rows = rows.with_columns(exchange=codes.replace_strict(_LEGACY_EXCHANGES, default=None))
    return rows if "DLRET" not in rows else _delist(rows, selection.delisting, ledger)


def _delist(rows: pl.DataFrame, rule: Delisting, ledger: Ledger) -> pl.DataFrame:
    """Compound the delisting return with the month's, and assume one where a failure has none."""
    code, ret, delisting = pl.col("DLSTCD"), pl.col("ret"), pl.col("DLRET")
    delisted = code >= 200  # The 100s are stocks that still trade when the data end.
    if len(again := rows.filter(delisted).filter(pl.len().over("id") > 2)):
        raise DataError(
            f"{ledger.name} has permno {again['id'][0]} delisting in month after month.\n"
            "Merge DLSTCD and DLRET on permno and the month of DLSTDT, not on permno alone."
        )
    reason = "delisting returns that RET repeats, counted once"
    rows = ledger.blank(rows, "ret", (ret == delisting) & (ret != 0), reason)
    unreported = delisting.is_null() & ((code == 500) | code.is_between(520, 584))
    loss = pl.lit(-0.30)
    if rule == "exchange":
        # A delisting row often has no exchange of its own.
        exchange = (
            pl.col("exchange").forward_fill().over("id") if "exchange" in rows else pl.lit("")
        )
        loss = pl.when(exchange == "nasdaq").then(-0.55).otherwise(-0.35)
    if rule != "reported":
        assumed = f"missing delisting returns of failed stocks, assumed by the rule {rule!r}"
        ledger.recoded[assumed] += rows.select(unreported.sum()).item()
        rows = rows.with_columns(DLRET=pl.when(unreported).then(loss).otherwise(delisting))
    ledger.remarks.append(f"Compounded {counted(rows['DLRET'].count(), 'delisting return')}.")
    return rows.with_columns(
        ret=pl.coalesce((1 + ret) * (1 + delisting) - 1, ret, delisting),
        delisted=delisted,
    )


def _ciz(table: Table, selection: CrspSelection, ledger: Ledger) -> pl.DataFrame:
    flags = [*_CIZ_COMMON_STOCK, "PrimaryExch"]
    size = "ShrOut" if table.find("MthCap") is None else "MthCap"
    layout = Layout(
        date=table.require("MthCalDt", "date", "yyyymm", remedy=_EXPORT),
        id=table.require("PERMNO", remedy=_EXPORT),
        labels=present(table, **{name: name for name in [*flags, "MthDelFlg"]}),
        numbers={
            "MthPrc": table.require("MthPrc", remedy=_EXPORT),
            size: table.require("MthCap", "ShrOut", remedy=_EXPORT),
        },
        returns={"ret": table.require("MthRet", remedy=_EXPORT)},
    )
    rows = _read(table, layout, selection, ledger, codes=flags)
    rows = rows.with_columns(pl.col(list(layout.labels)).str.to_uppercase())
    ledger.remarks.append("MthRet includes delisting returns, so none was added.")
    price = pl.col("MthPrc").abs()
    common = [pl.col(name).is_in(good) for name, good in _CIZ_COMMON_STOCK.items() if name in rows]
    rows = rows.with_columns(
        price=price,
        mktcap=(pl.col(size) if size == "MthCap" else price * pl.col(size)) / 1000,
        common=pl.all_horizontal(True, *common),
    )
    if "PrimaryExch" in rows:
        exchange = pl.col("PrimaryExch").replace_strict(_CIZ_EXCHANGES, default=None)
        rows = rows.with_columns(exchange=exchange)
    return rows.with_columns(delisted=pl.col("MthDelFlg") != "N") if "MthDelFlg" in rows else rows


def _read(
    table: Table, layout: Layout, selection: CrspSelection, ledger: Ledger, codes: list[str]
) -> pl.DataFrame:
    # A year more is enough to know the last exchange of a stock that delists in the first month.
    months = range(selection.months.start - 12, selection.months.stop)
    rows, _ = read_stocks(table, layout, ledger, months)
    if absent := [name for name in codes if name not in rows]:
        ledger.remarks.append(f"With no {listed(absent, 8)}, that filter was not applied.")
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
