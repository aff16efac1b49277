"""From a source's draft to a plain panel that has passed the checks of a run."""

import operator
from functools import reduce

import numpy as np
import polars as pl

from cavb.data.companions.risk_free import with_rates
from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import Characteristics, take
from cavb.data.io.tables.dates import last_day_of
from cavb.data.preprocessing.align import pair_rows
from cavb.data.quality.audit import audit_columns, audit_rows
from cavb.data.reading import note_infinities, positive_caps
from cavb.data.schema.plain import PlainPanel
from cavb.datasets.vendors.draft import KEYS, Draft, Inputs
from cavb.datasets.vendors.settings import Selection
from cavb.errors import DataError, require
from cavb.panel.threads import in_threads

NAME = "the prepared panel"
_RESERVED = {"date", "id", "ret", "mktcap", "rf", "eligible"}


def finish(draft: Draft, inputs: Inputs, selection: Selection) -> pl.DataFrame:
    """A row for each eligible stock-month, and for each return that follows one."""
    ledger = inputs.ledger(NAME)
    ledger.read = len(draft.formation)
    columns = draft.characteristics
    if not columns:
        raise DataError("No characteristic is left.\nCheck --characteristics and --exclude.")
    if clashes := [name for name in columns if name.casefold() in _RESERVED]:
        raise DataError(
            f"A plain panel has its own use for the name {clashes[0]!r}.\n"
            "Rename that column, or drop it with --exclude."
        )
    if selection.best_covered is not None and len(draft.formation):
        _keep_best_covered(draft, selection.best_covered, selection, ledger)

    filled = count_filled(columns)[draft.formation["row"].to_numpy()]
    formation = draft.formation.select(*KEYS, "^mktcap$", "row", filled=filled)
    formation = ledger.drop(formation, pl.col("filled") == 0, "no characteristic")
    sparse = pl.col("filled") / len(columns) < selection.min_coverage
    formation = ledger.drop(formation, sparse, f"coverage under {selection.min_coverage:.0%}")
    if formation.is_empty():
        reasons = [note for book in inputs.ledgers for note in book.notes() if "Left out" in note]
        raise DataError(
            f"No stock is eligible in any month. {' '.join(reasons)}\n"
            "Check that the files cover the same stocks and months, or loosen the screens."
        )

    rows = positive_caps(_with_returns(formation, draft.returns, selection), ledger)
    if inputs.risk_free is not None:
        rows = with_rates(rows, inputs.risk_free, selection.encoding)
    rows = rows.with_columns(eligible=pl.col("row").is_not_null())
    characteristics = _gaps_as_null(take(columns, rows["row"]), ledger)
    _audit(rows, characteristics, selection, ledger)
    keys = rows.select(
        last_day_of(pl.col("month")).alias("date"), "id", "ret", "^mktcap$", "^rf$", "eligible"
    )
    return keys.hstack(characteristics)


def judged_rows(formation: pl.DataFrame, selection: Selection) -> pl.Series:
    """The rows of the first training window: a choice made on them owes nothing to later data."""
    early = pl.col("month") < pl.col("month").min() + selection.judge_months
    return formation.select("month", "row").filter(early)["row"]


def count_filled(characteristics: Characteristics) -> np.ndarray:
    """How many characteristics each row has."""
    counts = (c.is_finite().fill_null(False).cast(pl.Int16) for c in characteristics.values())
    return reduce(operator.add, counts).to_numpy()


def _keep_best_covered(draft: Draft, count: int, selection: Selection, ledger: Ledger) -> None:
    columns, judged = draft.characteristics, judged_rows(draft.formation, selection)
    require(
        count <= len(columns),
        f"The {count} best covered characteristics were asked for, but there are {len(columns)}.\n"
        "Give the file that has them all, or lower --best-covered.",
    )
    coverage = {
        n: int(c.gather(judged).is_finite().sum()) / len(judged) for n, c in columns.items()
    }
    ranked = sorted(columns, key=lambda name: (-coverage[name], name.casefold()))
    last = ranked[count - 1]
    for name in ranked[count:]:
        ledger.ignored[name] = f"not among the {count} best covered"
        del columns[name]
    ledger.remarks.append(
        f"The least covered characteristic kept, {last}, is present in {coverage[last]:.0%} of the "
        f"rows of the first {selection.judge_months} months."
    )


def _with_returns(
    formation: pl.DataFrame, returns: pl.DataFrame, selection: Selection
) -> pl.DataFrame:
    returns = returns.drop_nulls().filter(pl.col("month") < selection.months.stop)
    held = formation.select("id", pl.col("month") + 1)
    exits = returns.join(held, on=KEYS, how="semi").join(formation, on=KEYS, how="anti")
    return pl.concat([formation.join(returns, on=KEYS, how="left"), exits], how="diagonal").sort(
        KEYS
    )


def _gaps_as_null(characteristics: Characteristics, ledger: Ledger) -> pl.DataFrame:
    def blank(name: str) -> None:
        column = characteristics[name]
        characteristics[name] = pl.select(pl.when(column.is_finite()).then(column)).to_series()

    note_infinities(pl.DataFrame(characteristics), ledger)
    in_threads(blank, list(characteristics))
    return pl.DataFrame(characteristics)


def _audit(
    rows: pl.DataFrame, characteristics: pl.DataFrame, selection: Selection, ledger: Ledger
) -> None:
    plain = PlainPanel.of(NAME, rows, characteristics, rows["id"].dtype)
    audit_rows(plain, selection.data, ledger)
    pair_rows(plain, selection.data)  # Refuses a panel in which no return follows any row.
    audit_columns(plain, selection.data, ledger)
