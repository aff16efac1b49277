"""The assets that factors are tested on, as excess returns in the test months."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cavb.data import Source
from cavb.data.companions.assets import AssetFile, read_assets
from cavb.data.companions.factors import RATE
from cavb.data.quality.audit.returns import audit_series_returns
from cavb.errors import DataError, require
from cavb.evaluation.r2 import managed_returns
from cavb.evaluation.sample import Sample
from cavb.evaluation.significance import SPARE_MONTHS
from cavb.panel import month_end
from cavb.settings.study import AssetReturns
from cavb.storage.tables import CONSTANT, SCHEMAS
from cavb.words import month_spans

# No monthly risk-free rate of a market with usable data has been this high.
HIGHEST_RATE = 0.05


class OwnAssets(NamedTuple):
    """The rows of test_assets.parquet, and the manifest's record of how they were read."""

    table: pl.DataFrame
    record: dict[str, Any]


def managed_portfolios(sample: Sample) -> pl.DataFrame:
    """Each characteristic's slope in a month's regression of returns on all and a constant."""
    (returns,) = managed_returns(sample.windows, [])
    names = [*sample.panel.names, CONSTANT]
    columns = {
        "asset": np.repeat(names, len(returns)),
        "month": np.tile(sample.dates, len(names)),
        "value": returns.T.ravel(),
    }
    return pl.DataFrame(columns, SCHEMAS["managed_portfolios.parquet"]).drop_nans("value")


def panel_rates(sample: Sample) -> pl.DataFrame:
    """The risk-free rate that was taken from the panel's returns; no rows if there was none."""
    rates = sample.panel.risk_free[sample.whole.months.start : sample.whole.months.stop]
    table = pl.DataFrame({"month": sample.dates, "value": rates}, SCHEMAS["risk_free.parquet"])
    return table if rates.any() else table.clear()


def own_assets(
    source: Source | None,
    returns: AssetReturns,
    encoding: str,
    months: Sequence[date],
    observed: pl.DataFrame | None,
    rates: pl.DataFrame,
) -> OwnAssets | None:
    """A user's test assets in those of `months` that they have.

    Total returns lose the file's own risk-free rate, or else that of the `observed` factors, or
    else the panel's `rates`.
    """
    if source is None:
        require(
            returns == "auto",
            "--test-asset-returns describes a file of test assets, and none was given.\n"
            "Give --test-assets with it.",
        )
        return None
    file = read_assets(source, returns, encoding)
    dates = pl.Series(month_end(file.month.to_numpy()))
    inside = dates.is_in(list(months))
    assets = [each.filter(inside) for each in file.assets]
    if (longest := max(each.count() for each in assets)) <= SPARE_MONTHS:
        raise DataError(
            f"The test assets have returns in {longest} of the test months ({months[0]:%Y-%m} to "
            f"{months[-1]:%Y-%m}), and alphas need more than {SPARE_MONTHS}.\n"
            "Give a file that covers them, or leave out --test-assets."
        )
    for values in assets:
        where = f"column {values.name!r} of the test assets"
        audit_series_returns(values, file.month.filter(inside), where)
    rate, origin = pl.zeros(len(dates), eager=True), None
    if file.total:
        needed = inside & pl.select(pl.any_horizontal(a.is_not_null() for a in file.assets))[:, 0]
        rate, origin = _rate(file, dates, needed, observed, rates)
    dates, rate = dates.filter(inside), rate.filter(inside)
    table = pl.concat(
        pl.DataFrame({"asset": values.name, "month": dates, "value": values - rate})
        for values in assets
    )
    return OwnAssets(table.drop_nulls(), {"rate": origin, "table": file.table})


def _rate(
    file: AssetFile,
    dates: pl.Series,
    needed: pl.Series,
    observed: pl.DataFrame | None,
    rates: pl.DataFrame,
) -> tuple[pl.Series, str]:
    """The rate in each of the file's months, from the first source that has all the `needed`."""
    tables = {"the panel": rates}
    if observed is not None:
        tables = {"the factor file": observed.filter(factor=RATE)} | tables
    sources = {} if file.rate is None else {"their own file": file.rate}
    for origin, table in tables.items():
        found = dates.to_frame("month").join(table, on="month", how="left", maintain_order="left")
        sources[origin] = found["value"]
    for origin, rate in sources.items():
        if (rate.filter(needed).abs() > HIGHEST_RATE).any():
            raise DataError(
                f"The risk-free rate for the test assets, from {origin}, is above "
                f"{HIGHEST_RATE:.0%} a month.\nGive a monthly decimal, such as 0.003 for 0.3%."
            )
        if not rate.filter(needed).null_count():
            return rate, origin
    gaps = min((file.month.filter(needed & rate.is_null()) for rate in sources.values()), key=len)
    raise DataError(
        "The test assets are total returns, and there is no risk-free rate to take from them in "
        f"{month_spans(gaps)}.\n"
        "Give a --factor-file that has RF, or run the study with --risk-free. If they are excess "
        "returns, pass --test-asset-returns excess."
    )
