"""The table of how fast an entry's forecasts lose their value."""

import numpy as np
import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.decay import half_life
from cavb.evaluation.significance import FEWEST_MONTHS, critical_value
from cavb.report.selection import decay_rows
from cavb.report.tables.table import Table
from cavb.report.words import entry_name, number, percent
from cavb.storage.tables import Key
from cavb.words import counted


def decay_table(study: Analysis, key: Key) -> Table:
    horizons = decay_rows(study, key)
    rows = [
        (
            str(row["horizon"]),
            *(number(row[name], 3) for name in ("correlation", "correlation_error")),
            *(percent(row[name]) for name in ("spread", "spread_error")),
            number(row["autocorrelation"]),
        )
        for row in horizons.rows(named=True)
    ]
    groups = "Rank correlation", "Decile spread (%)"
    return Table.of(
        f"What the forecasts of {entry_name(key)} say of later months",
        ["Month"],
        [f"{group}/{part}" for group in groups for part in ("Mean", "Error")] + ["Autocorrelation"],
        rows,
        "Month 1 is the one that was forecast. The spread is the top decile's return in that month "
        "less the bottom's, equal-weighted and before costs; a stock that has left earns zero. "
        "The autocorrelation is of the forecasts' ranks, so many months apart. Errors are "
        "standard errors.",
    )


def half_life_words(horizons: pl.DataFrame) -> str:
    """A sentence on the rank correlation with returns, and one on the forecasts themselves."""
    first = horizons.row(0, named=True)
    if first["correlation_error"] is None:
        skill = f"A half-life needs {FEWEST_MONTHS} test months or more."
    elif first["correlation"] <= critical_value(first["months"]) * first["correlation_error"]:
        skill = "The first month shows no clear skill, so there is no half-life to measure."
    else:
        skill = f"The skill has a half-life of {_span(horizons['correlation'].to_numpy())}."
    own = np.r_[1, horizons["autocorrelation"].drop_nulls()]
    if len(own) == 1:
        return skill
    return f"{skill} The ranking itself has a half-life of {_span(own)}."


def _span(path: np.ndarray) -> str:
    months = half_life(path)
    if np.isinf(months):
        return f"over {counted(len(path) - 1, 'month')}"
    return "under a month" if months < 1 else f"about {counted(round(months), 'month')}"
