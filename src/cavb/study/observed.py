"""A file of observed factors, such as Fama and French's, to measure alphas against."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from cavb.data import Source, read_series
from cavb.data.audit.returns import audit_series_returns
from cavb.data.words import among, counted
from cavb.errors import DataError
from cavb.panel import month_end
from cavb.study.schemas import SCHEMAS

_WHAT = "the factor file"
SPARE_MONTHS = 12


def observed_factors(source: Source, months: Sequence[date]) -> pl.DataFrame:
    """Each factor's return in those of `months` that have all of them. `rf` is not a factor."""
    month, *series = read_series(source, _WHAT)
    dates = pl.Series(month_end(month.to_numpy()))
    factors = [each for each in series if not among(each.name, ["rf"]) and each.count()]
    if not factors:
        raise DataError("The factor file has no factor.\nGive a column of returns for each.")
    kept = dates.is_in(list(months))
    for values in factors:
        audit_series_returns(values, month, f"column {values.name!r} of {_WHAT}")
        kept &= values.is_not_null()
    if (shared := int(kept.sum())) < (needed := len(factors) + SPARE_MONTHS):
        raise DataError(
            f"The factor file has all of its {counted(len(factors), 'factor')} in {shared} of the "
            f"test months ({months[0]:%Y-%m} to {months[-1]:%Y-%m}), and alphas need {needed}.\n"
            "Give a file that covers them, or leave out --factor-file."
        )
    tables = [
        pl.DataFrame({"factor": values.name, "month": dates, "value": values}).filter(kept)
        for values in factors
    ]
    return pl.concat(tables).cast(SCHEMAS["observed_factors.csv"])  # type: ignore[arg-type]
