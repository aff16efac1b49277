"""From a file or a frame to a panel and the record of what was done to it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from cavb.data.align import build_panel
from cavb.data.ledger import Ledger
from cavb.data.reading import read_plain
from cavb.data.settings import DataSettings
from cavb.data.tables import Source, open_table
from cavb.panel import Panel


@dataclass(frozen=True, eq=False)
class LoadedPanel:
    """`notes` are sentences for the user, and `checks` is the same account as plain JSON data."""

    panel: Panel
    name: str
    id_type: pl.DataType
    notes: tuple[str, ...]
    checks: dict[str, Any]


def load_panel(source: Source, settings: DataSettings) -> LoadedPanel:
    with open_table(source, [settings.date_column, settings.id_column]) as table:
        ledger = Ledger(table.name)
        plain = read_plain(table, settings, ledger)
    panel = build_panel(plain, settings)
    return LoadedPanel(panel, plain.name, plain.id_type, tuple(ledger.notes()), ledger.as_json())
