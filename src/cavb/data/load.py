"""From a file or a frame to a panel and the record of what was done to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cavb.data.account import account
from cavb.data.align import build_panel, pair_rows
from cavb.data.audit import audit_leaks, audit_returns
from cavb.data.ledger import Ledger
from cavb.data.reading import read_plain
from cavb.data.series import macro_rows, portfolio_rows, read_series
from cavb.data.settings import DataSettings
from cavb.data.tables import Source, Table, open_table
from cavb.panel import Panel

# Keys in a Parquet file's metadata.
SIMULATED, PREPARED = "cavb.simulated", "cavb.prepared"


@dataclass(frozen=True, eq=False)
class LoadedPanel:
    """`notes` are sentences for the user, and `checks` is the same account as plain JSON data."""

    panel: Panel
    name: str
    id_type: pl.DataType
    notes: tuple[str, ...]
    checks: dict[str, Any]


def load_panel(
    source: Source,
    settings: DataSettings,
    *,
    macro: Source | None = None,
    portfolios: Source | None = None,
) -> LoadedPanel:
    """Read, audit, align and rank. `macro` and `portfolios` stand in for the settings' paths."""
    with open_table(
        source, [settings.date_column, settings.id_column], encoding=settings.encoding
    ) as table:
        ledger = Ledger(table.name)
        plain = read_plain(table, settings, ledger)

    checks: dict[str, Any] = {"prepared": table.metadata.get(PREPARED, "").splitlines()}
    checks["columns"] = optional_columns(table, settings)
    if SIMULATED in table.metadata:
        ledger.remarks.append("The panel is simulated, so its returns were not checked.")
    check_returns = checks_returns(table, settings)
    if check_returns:
        earned = plain.keys.filter(pl.col("month") >= settings.bounds[0])
        checks["large_gains"] = audit_returns(earned, ledger)
    pairs, months = pair_rows(plain, settings)
    checks["strongest_predictors"] = audit_leaks(plain, pairs, settings, ledger)

    panel = build_panel(plain, pairs, months)
    given = {"macro": macro, "portfolios": portfolios}
    panel, checks["series"] = with_series(panel, settings, given, ledger, check_returns)
    checks |= account(plain, pairs, panel, settings, ledger) | ledger.as_json()
    return LoadedPanel(panel, plain.name, plain.id_type, tuple(ledger.notes()), checks)


def optional_columns(table: Table, settings: DataSettings) -> list[str]:
    """Which of the columns that change what returns and stocks mean are there."""
    names = {"rf": settings.rf_column, "eligible": settings.eligible_column}
    return [role for role, name in names.items() if name and table.find(name) is not None]


def checks_returns(table: Table, settings: DataSettings) -> bool:
    return settings.check_returns and SIMULATED not in table.metadata


def with_series(
    panel: Panel,
    settings: DataSettings,
    given: Mapping[str, Source | None],
    ledger: Ledger,
    check_returns: bool,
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
        else:
            earned = portfolio_rows(table, months[: len(months) - ahead], check_returns)
            panel = replace(panel, portfolios=np.pad(earned, ((0, int(ahead)), (0, 0))))
    return panel, names
