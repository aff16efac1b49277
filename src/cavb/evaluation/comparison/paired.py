"""Paired tests of two entries' scores, over the months that both have."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Int

from cavb.evaluation.estimates import mean_intervals
from cavb.evaluation.intervals import Ratios
from cavb.evaluation.significance import DIGITS, FEWEST_MONTHS, Series, by_history, diebold_mariano

MEASURES = ("low", "high", "p_value", "dm")
Pairs = Int[np.ndarray, " pairs"]


def paired_tests(
    score: str, series: Sequence[Series], first: Pairs, second: Pairs
) -> dict[str, np.ndarray]:
    """The 95% interval and p-value of each `first` column's score less that of its `second`.

    Parameters
    ----------
    score : An R², a Sharpe ratio or the rank correlation, by its name in `metrics`.
    series : For an R² the monthly errors and squares; else the returns or the correlations.
        A month that a column lacks is NaN.
    """
    found = {name: np.full(len(first), np.nan) for name in MEASURES}
    known = ~np.isnan(series[0])
    for months, pairs in by_history(known[:, first] & known[:, second]):
        if months.sum() >= FEWEST_MONTHS:
            columns, places = np.unique(np.r_[first[pairs], second[pairs]], return_inverse=True)
            own = [each[months][:, columns] for each in series]
            for name, values in _test(score, own, *np.split(places, 2)).items():
                found[name][pairs] = values
    return found


def _test(score: str, series: list[Series], first: Pairs, second: Pairs) -> dict[str, np.ndarray]:
    """The tests are those that a study makes of its own models."""
    if score == "rank_correlation":
        found = mean_intervals((series[0][:, first] - series[0][:, second]).round(DIGITS))[0]
    elif score.startswith("sharpe"):
        found = Ratios.sharpe(*series).differences(first, second).informative(r2=False)
    else:
        ratios = Ratios.r2(*series)
        found = ratios.differences(first, second).informative(r2=True)
        dm, p_value = diebold_mariano(-ratios.terms, first, second)
        return {"low": found.low, "high": found.high, "p_value": p_value, "dm": dm}
    return {"low": found.low, "high": found.high, "p_value": found.p_value}


def by_month(table: pl.DataFrame, entries: pl.DataFrame, months: pl.Series, column: str) -> Series:
    """A column of a monthly table, with the `entries` across. NaN where an entry lacks a month."""
    rows = table.join(entries.with_row_index(), entries.columns)
    values = np.full((len(months), len(entries)), np.nan)
    values[months.search_sorted(rows["month"]), rows["index"]] = rows[column].to_numpy()
    return values
