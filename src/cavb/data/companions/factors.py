"""A file of observed factors, such as Fama and French's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cavb.data.companions.series import read_series
from cavb.data.io.tables import Source
from cavb.data.load import LoadedPanel
from cavb.data.quality.audit.returns import audit_series_returns
from cavb.errors import DataError
from cavb.words import among

RATE = "rf"
# The names that show a table to be in excess of the rate: RF, Mkt-RF and their other spellings.
MARKET_OR_RATE = r"(?i)^(m(ar)?ke?t|rm)?[-_. ]?rf$"
_WHAT = "the factor file"


class FactorFile(NamedTuple):
    """Its months, its factors, and the risk-free rate if it has one, which is no factor."""

    month: pl.Series
    factors: list[pl.Series]
    rates: list[pl.Series]


def read_factors(source: Source | FactorFile, encoding: str) -> FactorFile:
    """One that has been read already is not read again."""
    if isinstance(source, FactorFile):
        return source
    month, *series = read_series(source, _WHAT, encoding)
    factors = [each for each in series if not among(each.name, [RATE]) and each.count()]
    if not factors:
        raise DataError("The factor file has no factor.\nGive a column of returns for each.")
    for values in factors:
        audit_series_returns(values, month, f"column {values.name!r} of {_WHAT}")
    rates = [each.alias(RATE) for each in series if among(each.name, [RATE]) and each.sum()]
    return FactorFile(month, factors, rates)


def with_observed_factors(
    loaded: LoadedPanel, source: Source | FactorFile, encoding: str
) -> LoadedPanel:
    """For the models that read them. A month that the file lacks is NaN."""
    month, factors, _ = read_factors(source, encoding)
    places = month.to_numpy() - loaded.panel.first_month
    inside = (places >= 0) & (places < len(loaded.panel))
    table = np.full((len(loaded.panel), len(factors)), np.nan, np.float32)
    table[places[inside]] = np.column_stack([each.to_numpy() for each in factors])[inside]
    series = loaded.checks["series"] | {"factor_file": [each.name for each in factors]}
    panel = replace(loaded.panel, observed_factors=table)
    return replace(loaded, panel=panel, checks=loaded.checks | {"series": series})
