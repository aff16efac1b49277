"""Open Source Asset Pricing's SignalDoc, and which files still need its signs."""

import re
from dataclasses import dataclass

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Characteristics
from cavb.data.io.tables import Source, Table, open_table
from cavb.data.io.tables.numbers import to_text
from cavb.data.io.tables.table import slot
from cavb.datasets.vendors.settings import Signs
from cavb.words import among, listed

# Only the signed wide file has this many of the 209 signals.
_WHOLE_RELEASE = 200


@dataclass(frozen=True)
class SignalDoc:
    """In lower case, the `continuous` predictors and the signals whose sign is `negative`."""

    continuous: frozenset[str]
    negative: frozenset[str]


def read_signal_doc(source: Source, encoding: str) -> SignalDoc:
    with open_table(source, ["acronym"], "the SignalDoc frame", encoding) as table:
        remedy = "Give SignalDoc.csv as it is published."
        names = ("Acronym", "Cat.Signal", "Cat.Form", "Sign")
        positions = [table.require(name, remedy=remedy) for name in names]
        rows = [
            row
            for batch in table.batches(positions, {})
            for row in zip(
                *(to_text(batch[slot(i)]).str.to_lowercase() for i in positions), strict=True
            )
        ]
    return SignalDoc(
        frozenset(name for name, *kind, _ in rows if kind == ["predictor", "continuous"]),
        frozenset(name for name, *_, sign in rows if (sign or "").startswith(("-", "−"))),
    )


def with_signs(
    signals: Characteristics,
    table: Table,
    doc: SignalDoc | None,
    signs: Signs | None,
    ledger: Ledger,
) -> Characteristics:
    """Flip the negative signals of a file that is known to be unsigned, and say what was done."""
    signs = signs or _published_signs(table)
    if signs == "signed":
        return signals
    if doc is None:
        ledger.remarks.append("With no --signal-doc, each signal keeps the sign that it came with.")
        return signals
    negative = [name for name in signals if name.casefold() in doc.negative]
    if negative and signs is None:
        ledger.remarks.append(
            f"Kept the sign of {listed(negative)}, as the file does not tell whether it is signed. "
            "If it is not, --signs unsigned applies SignalDoc's sign of -1."
        )
    elif negative:
        ledger.recoded["unsigned signals, given SignalDoc's sign of -1"] += sum(
            int(signals[name].is_finite().sum()) for name in negative
        )
        return signals | {name: -signals[name] for name in negative}
    return signals


def _published_signs(table: Table) -> Signs | None:
    """What a file's name says. A few columns may be cut from the wide file, or be raw signals."""
    if said := re.search(r"(?<![a-z])(un|not|non)?[-_ ]?signed", table.name.lower()):
        return "unsigned" if said[1] else "signed"
    if len(table.columns) == 3 and among(table.name.partition(".")[0], table.columns):
        return "unsigned"
    return "signed" if len(table.columns) > _WHOLE_RELEASE else None
