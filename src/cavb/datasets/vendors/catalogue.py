"""The sources that `cavb prepare` knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cavb.data.io.ledger import Ledger
from cavb.data.load import EXCESS
from cavb.datasets.vendors.daily import draft_daily
from cavb.datasets.vendors.draft import Draft, Inputs
from cavb.datasets.vendors.finish import finish
from cavb.datasets.vendors.osap import draft_osap
from cavb.datasets.vendors.prepared import Prepared
from cavb.datasets.vendors.research import draft_data_ml, draft_gkx, draft_jkp
from cavb.datasets.vendors.settings import (
    CrspSelection,
    DailySelection,
    JkpSelection,
    OsapSelection,
    Selection,
)
from cavb.errors import require
from cavb.words import counted

# Past this many files of one source, their notes are summed.
_FILES_NOTED = 4


@dataclass(frozen=True)
class Vendor:
    """`companions` are the files that may go with its own, of which it may have `several`."""

    draft: Callable[[Inputs, Any], Draft]
    defaults: Selection
    companions: tuple[str, ...]
    several: bool = False


SOURCES = {
    "osap": Vendor(draft_osap, OsapSelection(), ("crsp", "risk_free", "signal_doc"), several=True),
    "gkx": Vendor(draft_gkx, CrspSelection(), ("crsp", "risk_free")),
    "jkp": Vendor(draft_jkp, JkpSelection(), ()),
    "data-ml": Vendor(draft_data_ml, Selection(), ("risk_free",)),
    "daily": Vendor(draft_daily, DailySelection(), ("risk_free",), several=True),
}


def prepare_panel(source: str, inputs: Inputs, selection: Selection) -> Prepared:
    vendor = SOURCES[source]
    require(
        len(inputs.files) == 1 or (inputs.files and vendor.several),
        f"The source {source} takes one file{' or more' if vendor.several else ''}.",
    )
    for name in ("crsp", "risk_free", "signal_doc"):
        unwanted = getattr(inputs, name) is not None and name not in vendor.companions
        require(not unwanted, f"The source {source} has no use for {name}.\nLeave it out.")
    panel = finish(vendor.draft(inputs, selection), inputs, selection)

    *read, last = inputs.ledgers
    if len(read) > _FILES_NOTED:
        read = [read[0], Ledger.total(f"{len(read) - 1} files of signals", read[1:])]
    if "risk_free" not in vendor.companions:
        last.remarks.append(EXCESS)
    elif inputs.risk_free is None:
        last.remarks.append(
            "The returns are total returns. Give --risk-free, here or to the study."
        )
    notes = []
    for ledger in (*read, last):
        notes.append(
            f"{counted(ledger.read, 'row')} went into {ledger.name}."
            if ledger is last
            else f"Read {counted(ledger.read, 'row')} from {ledger.name}."
        )
        notes.extend(f"  {note}" for note in ledger.notes())
    return Prepared(panel, tuple(notes))
