"""All the checks, in the order that gives the most useful message."""

from typing import Any

import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.quality.audit.cutoffs import ROWS
from cavb.data.quality.audit.exits import refuse_longer_periods, refuse_padding
from cavb.data.quality.audit.leaks import audit_leaks
from cavb.data.quality.audit.rates import audit_rates
from cavb.data.quality.audit.returns import audit_returns
from cavb.data.schema.plain import PlainPanel
from cavb.errors import require
from cavb.settings.data import DataSettings
from cavb.words import among, listed


def audit_rows(plain: PlainPanel, settings: DataSettings, ledger: Ledger) -> dict[str, Any]:
    """Check the calendar, the returns and the risk-free rate. Returns what was found, as JSON."""
    if plain.keys.is_empty():
        return {}
    refuse_longer_periods(plain)
    if not settings.check_returns:
        return {}
    gains = audit_returns(plain, settings.bounds[0], ledger)
    if not among(rate := settings.rf_column or "rf", settings.trust):
        audit_rates(plain.keys.filter(pl.col("month") >= settings.bounds[0]), rate, ledger)
    refuse_padding(plain)
    return {"large_gains": gains}


def audit_columns(plain: PlainPanel, settings: DataSettings, ledger: Ledger) -> dict[str, Any]:
    """Check the characteristics, the caps and the screen. Returns what was found, as JSON."""
    roles = settings.cap_column, settings.rf_column or "rf", settings.eligible_column, ROWS
    for name in settings.trust:
        require(
            among(name, [*plain.characteristics.columns, *roles, *settings.side_columns.values()]),
            f"{name!r} is not a characteristic of {plain.name}.\nCorrect --trust.",
        )
    if settings.trust:
        ledger.remarks.append(f"Not checked for leaks, as asked: {listed(settings.trust)}.")
    return audit_leaks(plain, settings, ledger)
