"""From a file or a frame to a panel and the record of what was done to it."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data.companions.series import macro_rows, portfolio_rows, read_series
from cavb.data.io.ledger import Ledger
from cavb.data.io.tables import Source, Table
from cavb.data.io.tables.folders import open_stacked
from cavb.data.preprocessing.align import build_panel, pair_rows, raw_values
from cavb.data.preprocessing.raw import RawValues
from cavb.data.quality.account import account
from cavb.data.quality.audit import audit_columns, audit_rows
from cavb.data.quality.audit.leaks import refuse_leaking_macro
from cavb.data.quality.side_notes import describe_sides
from cavb.data.reading import read_plain
from cavb.panel import Panel
from cavb.settings.data import DataSettings

# Keys in a Parquet file's metadata.
SIMULATED, PREPARED = "cavb.simulated", "cavb.prepared"
# Among the notes of a prepared panel whose source has taken the risk-free rate off.
EXCESS = "The returns are excess returns already."


@dataclass(frozen=True, eq=False)
class LoadedPanel:
    """`notes` are sentences for the user, and `checks` is the same account as plain JSON data."""

    panel: Panel
    name: str
    id_type: pl.DataType
    notes: tuple[str, ...]
    checks: dict[str, Any]
    raw: RawValues | None = None


def load_panel(
    source: Source, settings: DataSettings, keep_raw: bool = False, /, **series: Source
) -> LoadedPanel:
    """Read, audit, align and rank. The tables in `series` stand in for the settings' paths.

    With `keep_raw`, the characteristics are also kept in their own units.
    """
    with open_panel(source, settings) as (table, settings):
        ledger = Ledger(table.name)
        plain = read_plain(table, settings, ledger, series.get("risk_free", settings.risk_free))

    checks: dict[str, Any] = {"prepared": table.metadata.get(PREPARED, "").splitlines()}
    checks["columns"] = optional_columns(table, settings)
    checks["simulated"] = SIMULATED in table.metadata
    if checks["simulated"]:
        ledger.remarks.append("The panel is simulated, so its returns were not checked.")
    checks |= audit_rows(plain, settings, ledger)
    pairs, months = pair_rows(plain, settings)
    # This audit uses one core, so ranking goes on beside it. Each limits BLAS to one thread, and
    # without the outer limit the first to end would lift the other's.
    with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
        audit = pool.submit(audit_columns, plain, settings, ledger)
        panel = build_panel(plain, pairs, months, settings.rank_within_sectors)
        checks |= audit.result()
    panel, checks["series"] = with_series(panel, settings, series, ledger)
    checks["sides"] = describe_sides(pairs, settings, ledger)
    checks |= account(plain, pairs, panel, settings, ledger) | ledger.as_json()
    raw = raw_values(plain, pairs) if keep_raw else None
    return LoadedPanel(panel, plain.name, plain.id_type, tuple(ledger.notes()), checks, raw)


@contextmanager
def open_panel(source: Source, settings: DataSettings) -> Iterator[tuple[Table, DataSettings]]:
    """The table, and the settings with what a file that cavb wrote says of its own returns."""
    keys = [settings.date_column, settings.id_column]
    with open_stacked(source, keys, settings.encoding) as table:
        if SIMULATED in table.metadata:
            settings = replace(settings, check_returns=False)
        if settings.excess_returns is None and EXCESS in table.metadata.get(PREPARED, ""):
            settings = replace(settings, excess_returns=True)
        yield table, settings


def optional_columns(table: Table, settings: DataSettings) -> list[str]:
    """Which of the columns that change what returns and stocks mean are there."""
    names = {"rf": settings.rf_column, "eligible": settings.eligible_column}
    found = {role for role, name in names.items() if name and table.find(name) is not None}
    if settings.returns_are_excess:
        found.discard("rf")
    elif settings.risk_free is not None:
        found.add("rf")
    return [*(role for role in names if role in found), *settings.side_columns]


def with_series(
    panel: Panel,
    settings: DataSettings,
    given: Mapping[str, Source | None],
    ledger: Ledger,
    ahead: bool = False,
) -> tuple[Panel, dict[str, list[str]]]:
    """The panel with its macro and portfolio series, and their names.

    If it runs `ahead`, its last month is still to come, and has no portfolio returns.
    """
    months, names = range(panel.first_month, panel.first_month + len(panel)), {}
    for kind, what in (("macro", "the macro table"), ("portfolios", "the table of portfolios")):
        source = getattr(settings, kind) if given.get(kind) is None else given[kind]
        if source is None:
            continue
        table = read_series(source, what, settings.encoding)
        names[kind] = table.columns[1:]
        if kind == "macro":
            panel = replace(panel, macro=macro_rows(table, months, ledger))
            refuse_leaking_macro(panel, names[kind])
        else:
            earned = portfolio_rows(table, months[: len(months) - ahead], settings.check_returns)
            panel = replace(panel, portfolios=np.pad(earned, ((0, int(ahead)), (0, 0))))
    return panel, names
