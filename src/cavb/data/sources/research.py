"""Ready-made research panels, each with a timing of its own and columns that look ahead."""

import re
from collections.abc import Iterable

import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.rows import Layout, read_rows
from cavb.data.sources.crsp import read_crsp
from cavb.data.sources.draft import KEYS, Draft, Inputs, chosen_columns, present, read_stocks
from cavb.data.sources.settings import CrspSelection, JkpSelection, Selection
from cavb.data.stocks import as_ids, one_row_each
from cavb.data.tables import Table, open_table
from cavb.data.words import listed
from cavb.errors import require

_GKX_SAME_MONTH = ("ret", "retx", "dlret", "prc", "shrout", "mve0")
_JKP_FLAGS = ("obs_main", "common", "exch_main", "primary_sec")
_JKP_RECORDS = """
    source source_crsp size_grp excntry curcd fx comp_tpci comp_exchg crsp_shrcd
    crsp_exchcd adjfct shares me me_lag1 me_company prc_local prc_high prc_low bidask dolvol tvol
    ret ret_local ret_exc ret_lag_dif
""".split()  # noqa: SIM905
_NEXT_MONTH = pl.col("month") + 1


def draft_gkx(inputs: Inputs, selection: CrspSelection) -> Draft:
    """Gu, Kelly and Xiu date characteristics by the month of the return that they predict."""
    require(
        inputs.crsp is not None or selection.screens == CrspSelection().screens,
        "The screens and the delisting rule work on CRSP's rows.\nGive that file with --crsp.",
    )
    with open_table(inputs.files[0], ["permno"]) as table:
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
    with open_table(inputs.files[0], ["eom"]) as table:
        ledger = inputs.ledger(table.name)
        remedy = "Export it with the other columns."
        leads = [name.casefold() for name in table.columns if re.search(r"_lead\d", name.lower())]
        others = {*_keep_out(table, leads, "forward returns", ledger), *_JKP_FLAGS}
        others.update(_keep_out(table, _JKP_RECORDS, "records, not characteristics", ledger))
        screens = {"excntry": selection.countries, "size_grp": selection.size_groups}
        labels = present(table, excntry="excntry", **{flag: flag for flag in _JKP_FLAGS})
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
        passes = pl.col(flag).str.contains(r"(?i)^(1([.,]0+)?|true)$").fill_null(False)
        rows = ledger.drop(rows, ~passes, f"{flag} is not 1")
    if absent := [flag for flag in _JKP_FLAGS if flag not in rows]:
        ledger.remarks.append(f"With no {listed(absent)}, that filter was not applied.")
    for column, wanted in screens.items():
        if wanted:
            among = pl.col(column).str.to_lowercase().is_in([name.lower() for name in wanted])
            rows = ledger.drop(rows, ~among.fill_null(False), f"{column} is not {listed(wanted)}")
    if "excntry" in rows and rows["excntry"].n_unique() > 1:
        ledger.remarks.append("Several countries are ranked together. Choose with --countries.")
    rows = rows.with_columns(id=as_ids(rows["id"], table.typed))
    rows = one_row_each(rows, characteristics, ledger).sort(KEYS)
    return Draft(rows, characteristics, rows.select("id", _NEXT_MONTH, "ret"))


def draft_data_ml(inputs: Inputs, selection: Selection) -> Draft:
    """Coqueret and Guida put the total returns of the next 1 to 12 months on each row."""
    with open_table(inputs.files[0], ["stock_id"]) as table:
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
