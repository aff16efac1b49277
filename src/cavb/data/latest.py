"""A panel that runs on into the month to come, with the columns that a saved model expects."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import OUT_OF_BOUNDS
from cavb.data.io.tables import Source
from cavb.data.load import LoadedPanel, open_panel, optional_columns, with_series
from cavb.data.preprocessing.align import build_panel, pair_rows
from cavb.data.quality.audit import audit_rows
from cavb.data.quality.side_notes import describe_sides
from cavb.data.reading import read_plain
from cavb.errors import DataError
from cavb.settings.data import DataSettings
from cavb.words import counted, listed


def load_latest(
    source: Source,
    settings: DataSettings,
    names: Sequence[str],
    unused: Collection[str],
    **series: Source,
) -> LoadedPanel:
    """The panel's characteristics are `names`, in that order. Only the `unused` may be absent.

    Its last month is the one that its latest characteristics predict, and may have no returns.
    """
    with open_panel(source, settings) as (table, settings):
        places = {name: table.find(name) for name in names}
        found = {name: table.columns[at] for name, at in places.items() if at is not None}
        if missing := [name for name in names if name not in found and name not in unused]:
            raise DataError(
                f"{table.name} lacks {counted(len(missing), 'characteristic')} that the model "
                f"uses: {listed(missing, most=12)}.\nAdd them, or fit a model without them."
            )
        ledger = Ledger(table.name)
        settings = replace(settings, characteristics=tuple(found.values()), exclude=())
        plain = read_plain(table, settings, ledger, series.get("risk_free"))
    del ledger.dropped[OUT_OF_BOUNDS]  # The model has those months already.
    if plain.keys["ret"].count():
        audit_rows(plain, settings, ledger)
    gaps = np.full(len(plain.keys), np.nan, np.float32)
    columns = {
        name: plain.characteristics[found[name]] if name in found else gaps for name in names
    }
    plain = replace(plain, characteristics=pl.DataFrame(columns))
    pairs, months = pair_rows(plain, settings, ahead=True)
    panel = build_panel(plain, pairs, months, settings.rank_within_sectors)
    panel, named = with_series(panel, settings, series, ledger, ahead=True)
    checks: dict[str, Any] = {"series": named, "columns": optional_columns(table, settings)}
    checks["sides"] = describe_sides(pairs, settings, ledger)
    return LoadedPanel(panel, plain.name, plain.id_type, tuple(ledger.notes()), checks)
