"""A file of observed factors, such as Fama and French's, to measure alphas against."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from cavb.data import Source
from cavb.data.companions.factors import MARKET_OR_RATE, FactorFile, read_factors
from cavb.errors import DataError
from cavb.evaluation.significance import SPARE_MONTHS
from cavb.panel import month_end
from cavb.storage.tables import SCHEMAS
from cavb.words import counted

# The portfolios that are not long and short in equal parts, and so earn the risk-free rate too.
NET_LONG = ("long_only", "tangency")


def observed_factors(
    source: Source | FactorFile, months: Sequence[date], encoding: str, called: str = "test months"
) -> pl.DataFrame:
    """Each factor's return in those of `months` that have all of them.

    The risk-free rate is no factor, but it is kept beside them as `RATE`.
    """
    month, factors, rates = read_factors(source, encoding)
    dates = pl.Series(month_end(month.to_numpy()))
    kept = dates.is_in(list(months))
    for values in factors:
        kept &= values.is_not_null()
    if (shared := int(kept.sum())) < (needed := len(factors) + SPARE_MONTHS):
        raise DataError(
            f"The factor file has all of its {counted(len(factors), 'factor')} in {shared} of the "
            f"{called} ({months[0]:%Y-%m} to {months[-1]:%Y-%m}), and alphas need {needed}.\n"
            "Give a file that covers them, or leave out --factor-file."
        )
    tables = [
        pl.DataFrame({"factor": values.name, "month": dates, "value": values}).filter(kept)
        for values in (*factors, *rates)
    ]
    return pl.concat(tables).cast(SCHEMAS["observed_factors.csv"])  # type: ignore[arg-type]


def rate_in_doubt(manifest: Mapping[str, Any], observed: pl.DataFrame) -> bool:
    """Whether the factors are in excess of a rate that may still be in the panel's returns."""
    return observed["factor"].str.contains(MARKET_OR_RATE).any() and not is_excess(manifest)


def is_excess(manifest: Mapping[str, Any]) -> bool:
    """Whether the panel's returns are known to hold no risk-free rate."""
    data = manifest["data"]
    checks = data["checks"]
    excess = "rf" in checks["columns"] or checks.get("known_excess") or checks.get("simulated")
    return bool(excess or data["simulated"])
