"""From a file or a frame to a panel and the record of what was done to it."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from cavb.data.account import account
from cavb.data.align import build_panel, pair_rows
from cavb.data.audit import audit_leaks, audit_returns
from cavb.data.ledger import Ledger
from cavb.data.reading import read_plain
from cavb.data.series import macro_rows, portfolio_rows
from cavb.data.settings import DataSettings
from cavb.data.tables import Source, open_table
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
    with open_table(source, [settings.date_column, settings.id_column]) as table:
        ledger = Ledger(table.name)
        plain = read_plain(table, settings, ledger)

    checks: dict[str, Any] = {"prepared": table.metadata.get(PREPARED, "").splitlines()}
    if SIMULATED in table.metadata:
        ledger.remarks.append("The panel is simulated, so its returns were not checked.")
    check_returns = settings.check_returns and SIMULATED not in table.metadata
    if check_returns:
        earned = plain.keys.filter(pl.col("month") >= settings.bounds[0])
        checks["large_gains"] = audit_returns(earned, ledger)
    pairs, months = pair_rows(plain, settings)
    checks["strongest_predictors"] = audit_leaks(plain, pairs, settings, ledger)

    series = {}
    if (macro := settings.macro if macro is None else macro) is not None:
        series["macro"] = macro_rows(macro, months, ledger)
    if (portfolios := settings.portfolios if portfolios is None else portfolios) is not None:
        series["portfolios"] = portfolio_rows(portfolios, months, check_returns)
    panel = replace(build_panel(plain, pairs, months), **series)  # type: ignore[arg-type]
    checks |= account(plain, pairs, panel, settings, ledger) | ledger.as_json()
    return LoadedPanel(panel, plain.name, plain.id_type, tuple(ledger.notes()), checks)
