"""Open Source Asset Pricing: signals known at a month's end, joined to CRSP."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Characteristics, Layout, take
from cavb.data.io.tables import Table, is_frame, open_table
from cavb.data.io.tables.opening import open_files
from cavb.datasets.vendors.crsp import read_crsp
from cavb.datasets.vendors.draft import KEYS, Draft, Inputs, chosen_columns, read_stocks
from cavb.datasets.vendors.finish import count_filled, judged_rows
from cavb.datasets.vendors.settings import OsapSelection
from cavb.datasets.vendors.signs import SignalDoc, read_signal_doc, with_signs
from cavb.errors import DataError, SettingsError, require
from cavb.words import among

# CRSP's licence keeps these three out of the published files.
REBUILT = {
    "Price": -pl.col("price").log(),
    "Size": -pl.col("mktcap").log(),
    "STreversal": -pl.col("ret"),
}
# Without SignalDoc.csv, a signal with no more values than this is taken for a score or a dummy.
MOST_CATEGORIES = 20
_REMEDY = "Give Open Source Asset Pricing's files as they are published."


def draft_osap(inputs: Inputs, selection: OsapSelection) -> Draft:
    if inputs.crsp is None:
        raise SettingsError("These signals come with no returns.\nGive CRSP's file with --crsp.")
    require(
        inputs.signal_doc is not None or selection.signs != "unsigned",
        "The signs to give these signals are in SignalDoc.csv.\nGive that file with --signal-doc.",
    )
    doc = None
    if inputs.signal_doc is not None:
        doc = read_signal_doc(inputs.signal_doc, selection.encoding)
    crsp = read_crsp(inputs.crsp, selection, inputs)
    crsp_ledger, formation = inputs.ledgers[-1], crsp.formation.with_row_index("row")

    signals: Characteristics = {}
    seen = {name.casefold() for name in REBUILT}
    for table in _tables(inputs, selection.encoding):
        seen.update(name.casefold() for name in table.columns)
        ledger = inputs.ledger(table.name)
        for name, values in _read_signals(table, formation, doc, selection, ledger).items():
            if among(name, signals):
                raise DataError(f"The signal {name} is in two files.\nGive each signal once.")
            signals[name] = values
    for name in (*selection.characteristics, *selection.exclude):
        require(name.casefold() in seen, f"No file has a signal {name!r}.\nCheck its spelling.")
    if doc is None and not selection.characteristics:
        _drop_discrete(signals, judged_rows(formation, selection), inputs.ledgers[-1])

    # The rebuilt signals are there for every stock, so they do not show that one is covered.
    if signals:
        formation = crsp_ledger.drop(formation, pl.Series(count_filled(signals) == 0), "no signal")
    for name, formula in REBUILT.items():
        if selection.wants(name):
            signals[name] = crsp.formation.select(formula.cast(pl.Float32)).to_series()
    # In order of name, so that a wide file and a folder of signals give the same panel.
    signals = {name: signals[name] for name in sorted(signals, key=str.casefold)}
    return Draft(formation, signals, crsp.returns)


def _tables(inputs: Inputs, encoding: str) -> Iterator[Table]:
    for source in inputs.files:
        if is_frame(source):
            with open_table(source, ["permno"], "the frame of signals") as table:
                yield table
            continue
        with open_files(source) as files:
            for file in files:
                if not file.name.lower().startswith("signaldoc"):
                    with open_table(file, ["permno"], encoding=encoding) as table:
                        yield table


def _read_signals(
    table: Table,
    formation: pl.DataFrame,
    doc: SignalDoc | None,
    selection: OsapSelection,
    ledger: Ledger,
) -> Characteristics:
    """The file's wanted signals, row for row with `formation`."""
    date = table.require("yyyymm", "date", remedy=_REMEDY)
    permno = table.require("permno", remedy=_REMEDY)
    everything = replace(selection, characteristics=(), exclude=())
    positions = []
    for position in chosen_columns(table, {"permno", "yyyymm", "date"}, everything, ledger):
        name = table.columns[position]
        if among(name, REBUILT):
            ledger.ignored[name] = "rebuilt from CRSP"
        elif doc and name.casefold() not in doc.continuous and not selection.characteristics:
            ledger.ignored[name] = "not continuous predictors in SignalDoc"
        elif selection.wants(name):
            positions.append(position)
    if not positions:
        return {}

    layout = Layout(date=date, id=permno, characteristics=positions)
    rows, signals = read_stocks(table, layout, ledger, selection.months)
    matched = formation.select(KEYS).join(rows, on=KEYS, how="left", maintain_order="left")["row"]
    ledger.dropped["no eligible CRSP row"] += len(rows) - matched.count()
    return with_signs(take(signals, matched), table, doc, selection.signs, ledger)


def _drop_discrete(signals: Characteristics, judged: pl.Series, ledger: Ledger) -> None:
    for name in list(signals):
        values = signals[name].gather(judged).drop_nulls().drop_nans()
        # The first few values clear nearly every signal without a count of them all.
        if values.head(2_000).n_unique() <= MOST_CATEGORIES:
            distinct = values.n_unique()
            if 0 < distinct <= min(MOST_CATEGORIES, len(values) / 5):
                ledger.ignored[name] = f"discrete (at most {MOST_CATEGORIES} values)"
                del signals[name]
