"""An entry's portfolios, attributed month by month as rows of the study's tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.evaluation.sample import Sample
from cavb.portfolio.attribution import NAMED_GROUPS, SOURCES, Attribution
from cavb.portfolio.limits import investable
from cavb.risk.full import full_risk, realised_returns, with_forecast
from cavb.storage.tables import Part

_NO_STOCKS = Covariance(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))


class Positions(NamedTuple):
    """A portfolio's weights in the test months. A decile's `variant` is its weighting."""

    portfolio: str
    weights: Float64[np.ndarray, " rows"]
    benchmark: Float64[np.ndarray, " rows"] | None = None
    variant: Mapping[str, Any] = {}


def attributed(
    sample: Sample,
    portfolios: Sequence[Positions],
    forecasts: Float[np.ndarray, " rows"],
    microcap_share: float | None,
) -> Iterator[Part]:
    """Their rows of attribution.parquet and exposures.parquet. This walks the risk model.

    The risk includes that of the `forecasts`, as it did for the optimiser.
    """
    portfolios = [each for each in portfolios if each.weights.any()]
    risk, places = full_risk(sample.panel), sample.by_month(np.arange(len(forecasts)))
    found: list[list[Attribution]] = [[] for _ in portfolios]
    factors: list[tuple[str, str]] = []
    for month, rows in zip(sample.whole, places, strict=True):
        covariance, factor_returns = _NO_STOCKS, np.zeros(0)
        if len(rows):
            views = np.where(investable(month.past, microcap_share), forecasts[rows], np.nan)
            covariance = with_forecast(risk.covariance(month.past), views.astype(np.float64))
            factor_returns = realised_returns(covariance, month.returns)[0]
        factors += zip(covariance.groups, covariance.names, strict=True)
        for (_, weights, benchmark, _), own in zip(portfolios, found, strict=True):
            held = weights[rows], None if benchmark is None else benchmark[rows]
            own.append(Attribution.of(*held, covariance, month.returns, factor_returns))
    names = pl.DataFrame(factors, {"group": pl.String, "factor": pl.String}, orient="row")
    for positions, months in zip(portfolios, found, strict=True):
        labels = {"portfolio": positions.portfolio, **positions.variant}
        yield "attribution.parquet", labels | {"month": sample.dates} | _by_source(months)
        yield "exposures.parquet", labels | _by_factor(months, names).to_dict()


def _by_source(months: list[Attribution]) -> dict[str, list[float]]:
    columns = {"beta": [month.beta for month in months]}
    for source in SOURCES:
        columns[source] = [month.returns[source] for month in months]
        columns[f"{source}_risk"] = [month.risks[source] for month in months]
    return columns


def _by_factor(months: list[Attribution], names: pl.DataFrame) -> pl.DataFrame:
    """Each factor's mean exposure, yearly return and share of the mean forecast variance.

    `names` has the factors of all months, end to end, since a sector may come in a later one.
    """
    variance = sum(month.risk**2 for month in months) or np.nan
    terms = {
        "exposure": [month.exposures / len(months) for month in months],
        "mean": [12 * month.factor_returns / len(months) for month in months],
        "risk_share": [month.factor_risks * month.risk / variance for month in months],
    }
    factors = names.unique(maintain_order=True).with_row_index()
    places = names.join(factors, names.columns, maintain_order="left")["index"].to_numpy()
    totals = {name: np.bincount(places, np.concatenate(each)) for name, each in terms.items()}
    return factors.drop("index").with_columns(**totals).filter(pl.col("group").is_in(NAMED_GROUPS))
