"""Ready-made research panels, each with a timing of its own and columns that look ahead."""

import re
from collections.abc import Iterable

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Layout, read_rows
from cavb.data.io.stocks import as_ids, one_row_each
from cavb.data.io.tables import Table, open_table
from cavb.datasets.vendors.crsp import read_crsp
from cavb.datasets.vendors.draft import KEYS, Draft, Inputs, chosen_columns, present, read_stocks
from cavb.datasets.vendors.settings import CrspSelection, JkpSelection, Selection
from cavb.errors import require
from cavb.words import listed

_GKX_SAME_MONTH = ("ret", "retx", "dlret", "prc", "shrout", "mve0")
_JKP_FLAGS = ("obs_main", "common", "exch_main", "primary_sec")
_JKP_RECORDS = """
    source source_crsp size_grp excntry curcd fx comp_tpci comp_exchg crsp_shrcd
    crsp_exchcd adjfct shares me me_lag1 me_company prc_local prc_high prc_low bidask dolvol tvol
    ret_lag_dif
""".split()  # noqa: SIM905
# The row's own return in its many forms. Characteristics such as ret_12_1 have numbers in them.
_JKP_RETURN = re.compile(r"ret(_(exc|local|usd|wins\w*|intraday|overnight))*")
_JKP_TAIL = 0.001
# A month of under 1,000 stocks has no such tail. The authors' percentiles are those of all the
# world's stocks, so returns within these bounds are left alone there.
_JKP_ORDINARY = (-0.9, 2.0)
_NEXT_MONTH = pl.col("month") + 1


def draft_gkx(inputs: Inputs, selection: CrspSelection) -> Draft:
    """Gu, Kelly and Xiu date characteristics by the month of the return that they predict."""
    require(
        inputs.crsp is not None or selection.screens == CrspSelection().screens,
        "The screens and the delisting rule work on CRSP's rows.\nGive that file with --crsp.",
    )
    with open_table(inputs.files[0], ["permno"], encoding=selection.encoding) as table:
        ledger = inputs.ledger(table.name)
        remedy = "Give datashare.csv as it is published."
        returns = {}
        if inputs.crsp is None:
            returns["ret"] = table.require("RET", remedy="Give CRSP's monthly file with --crsp.")
        ahead = _keep_out(table, _GKX_SAME_MONTH, "known only with the return", ledger)
        chosen = chosen_columns(table, {"permno", "date", *ahead}, selection, ledger)
        layout = Layout(
            date=table.require("DATE", remedy=remedy),
            id=table.require("permno", remedy=remedy),
            numbers=present(table, mktcap="mvel1"),
            returns=returns,
            characteristics=chosen,
            optional=() if selection.characteristics else chosen,
        )
        months = range(selection.months.start + 1, selection.months.stop)
        rows, characteristics = read_stocks(table, layout, ledger, months)
    formation = rows.with_columns(pl.col("month") - 1)
    if inputs.crsp is None:
        earned = rows.select(*KEYS, "ret")
    else:
        crsp = read_crsp(inputs.crsp, selection, inputs)
        earned = crsp.returns
        formation = crsp.formation.join(formation.select(*KEYS, "row"), on=KEYS).sort(KEYS)
        ledger.dropped["no eligible CRSP row in the month before"] += len(rows) - len(formation)
        inputs.ledgers[-1].dropped["no characteristics"] += len(crsp.formation) - len(formation)
    return Draft(formation, characteristics, earned)


def draft_jkp(inputs: Inputs, selection: JkpSelection) -> Draft:
    """Jensen, Kelly and Pedersen put next month's excess return on each row."""
    with open_table(inputs.files[0], ["eom"], encoding=selection.encoding) as table:
        ledger = inputs.ledger(table.name)
        remedy = "Export it with the other columns."
        leads = [name.casefold() for name in table.columns if re.search(r"_lead\d", name.lower())]
        others = {*_keep_out(table, leads, "forward returns", ledger), *_JKP_FLAGS}
        others.update(_keep_out(table, _JKP_RECORDS, "records, not characteristics", ledger))
        own = filter(_JKP_RETURN.fullmatch, map(str.casefold, table.columns))
        others.update(_keep_out(table, own, "the row's own return", ledger))
        screens = {"excntry": selection.countries, "size_grp": selection.size_groups}
        labels = present(table, **{name: name for name in ("excntry", "source_crsp", *_JKP_FLAGS)})
        labels |= {name: table.require(name, remedy=remedy) for name in screens if screens[name]}
        chosen = chosen_columns(table, {"id", "date", "eom", *others}, selection, ledger)
        layout = Layout(
            date=table.require("eom", remedy=remedy),
            id=table.require("id", "permno", remedy=remedy),
            labels=labels,
            numbers=present(table, mktcap="me"),
            returns={"ret": table.require("ret_exc_lead1m", remedy=remedy)},
            characteristics=chosen,
            optional=() if selection.characteristics else chosen,
        )
        rows, characteristics = read_rows(table, layout, ledger, selection.months)

    # A stock-month may have several rows, of which the flags leave one.
    for flag in (flag for flag in _JKP_FLAGS if flag in rows):
        rows = ledger.drop(rows, ~_is_one(flag).fill_null(False), f"{flag} is not 1")
    if absent := [flag for flag in _JKP_FLAGS if flag not in rows]:
        ledger.remarks.append(f"With no {listed(absent)}, that filter was not applied.")
    rows = _clip_compustat_returns(rows, ledger)
    for column, wanted in screens.items():
        if wanted:
            among = pl.col(column).str.to_lowercase().is_in([name.lower() for name in wanted])
            rows = ledger.drop(rows, ~among.fill_null(False), f"{column} is not {listed(wanted)}")
    if "excntry" in rows and rows["excntry"].n_unique() > 1:
        ledger.remarks.append("Several countries are ranked together. Choose with --countries.")
    rows = rows.with_columns(id=as_ids(rows["id"], table.typed))
    rows = one_row_each(rows, characteristics, ledger).sort(KEYS)
    return Draft(rows, characteristics, rows.select("id", _NEXT_MONTH, "ret"))


def _is_one(flag: str) -> pl.Expr:
    return pl.col(flag).str.contains(r"(?i)^(1([.,]0+)?|true)$")


def _clip_compustat_returns(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """Clip the returns that are not CRSP's at their month's extreme percentiles, as the authors do.

    This comes before the screens on country and size, so that those do not move the percentiles.
    """
    ret = pl.col("ret")
    # The authors' ids have five digits for CRSP's stocks and nine for Compustat's.
    compustat = pl.col("id").cast(pl.Float64, strict=False) >= 1e8
    if "source_crsp" in rows:
        compustat = pl.coalesce(~_is_one("source_crsp"), compustat)
    low, high = (ret.quantile(q, "linear").over("month") for q in (_JKP_TAIL, 1 - _JKP_TAIL))
    ordinary = pl.when(ret.is_between(*_JKP_ORDINARY)).then(ret)
    lowest = ordinary.min().over("month").fill_null(_JKP_ORDINARY[0]).clip(upper_bound=0)
    highest = ordinary.max().over("month").fill_null(_JKP_ORDINARY[1]).clip(lower_bound=0)
    many = ret.count().over("month") >= 1 / _JKP_TAIL
    clipped = pl.when(many).then(ret.clip(low, high)).otherwise(ret.clip(lowest, highest))
    after = rows.select(pl.when(compustat).then(clipped).otherwise(ret)).to_series()
    reason = "returns not from CRSP, clipped at 0.1% and 99.9% of their month"
    ledger.recoded[reason] += int((after != rows["ret"]).sum())
    return rows.with_columns(ret=after)


def draft_data_ml(inputs: Inputs, selection: Selection) -> Draft:
    """Coqueret and Guida put the total returns of the next 1 to 12 months on each row."""
    with open_table(inputs.files[0], ["stock_id"], encoding=selection.encoding) as table:
        ledger = inputs.ledger(table.name)
        remedy = "Give data_ml as it is published."
        labels = [name.lower() for name in table.columns if re.match(r"r\d+m_usd", name.lower())]
        others = {"stock_id", "date", *_keep_out(table, labels, "forward returns", ledger)}
        chosen = chosen_columns(table, others, selection, ledger)
        layout = Layout(
            date=table.require("date", remedy=remedy),
            id=table.require("stock_id", remedy=remedy),
            returns={"ret": table.require("R1M_Usd", remedy=remedy)},
            characteristics=chosen,
            optional=() if selection.characteristics else chosen,
        )
        rows, characteristics = read_stocks(table, layout, ledger, selection.months, permno=False)
    return Draft(rows, characteristics, rows.select("id", _NEXT_MONTH, "ret"))


def _keep_out(table: Table, names: Iterable[str], reason: str, ledger: Ledger) -> set[str]:
    """Record why these columns are not characteristics, and return their names."""
    names = set(names)
    ledger.ignored |= {column: reason for column in table.columns if column.casefold() in names}
    return names
