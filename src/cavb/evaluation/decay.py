"""How long a forecast keeps its value: what one month's ranking says of each later month."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float

from cavb.evaluation.ranks import correlation
from cavb.evaluation.sample import Sample
from cavb.evaluation.significance import FEWEST_MONTHS, mean_variance
from cavb.panel.ranks import centred_ranks
from cavb.storage.tables import Part, floats, from_rows, schema

# Horizon 1 is the month that was forecast.
HORIZONS = 12
MEASURES = ("correlation", "spread", "autocorrelation")


def monthly_decay(sample: Sample, forecast: Float[np.ndarray, " rows"]) -> Part:
    """The rows of decay.parquet: each of the `MEASURES`, for each ranking month and horizon.

    The ranks and deciles are those of all the ranking month's stocks, whichever of them leave
    later. One that has left earns zero in the spread, as in a backtest.
    """
    stocks = sample.by_month(sample.stocks)
    returns = sample.by_month(sample.realized)
    ranks = sample.each_month(centred_ranks, forecast)
    weights = sample.by_month(sample.ends(forecast, np.ones(len(forecast)))[1])
    found = np.full((len(MEASURES), HORIZONS, len(stocks)), np.nan)
    correlations, spreads, autocorrelations = found
    for now, present in enumerate(stocks):
        by_stock = np.full((3, len(sample.panel.ids)), np.nan)
        by_stock[:, present] = returns[now], centred_ranks(returns[now]), ranks[now]
        for then in range(max(now - HORIZONS, 0), now + 1):
            age, (earned, return_ranks, forecast_ranks) = now - then, by_stock[:, stocks[then]]
            if age > 0:
                autocorrelations[age - 1, then] = correlation(ranks[then], forecast_ranks)
            if age < HORIZONS:
                correlations[age, then] = correlation(ranks[then], return_ranks)
                if weights[then].any() and not np.isnan(earned).all():
                    spreads[age, then] = weights[then] @ np.nan_to_num(earned)
    horizons, months = np.nonzero(np.add.outer(range(HORIZONS), range(len(stocks))) < len(stocks))
    measures = dict(zip(MEASURES, found[:, horizons, months], strict=True))
    return "decay.parquet", {"horizon": horizons + 1, "month": sample.dates[months], **measures}


def mean_decay(monthly: pl.DataFrame) -> pl.DataFrame:
    """Each entry's means at each horizon, with their standard errors."""
    labels = schema(horizon=pl.Int64)
    rows = [
        dict(zip(labels, key, strict=True))
        | {"months": own["correlation"].count()}
        | dict(_means(own))
        for key, own in monthly.group_by(list(labels), maintain_order=True)
    ]
    measures = floats(*(f"{name}{end}" for name in MEASURES for end in ("", "_error")))
    return from_rows(rows, labels | {"months": pl.Int64} | measures)


def _means(monthly: pl.DataFrame) -> Iterator[tuple[str, Any]]:
    for name in MEASURES:
        yield from zip((name, f"{name}_error"), mean_and_error(monthly[name]), strict=True)


def mean_and_error(monthly: pl.Series) -> tuple[float | None, float | None]:
    """Over the months that have a value. Too few of them have no standard error."""
    known = monthly.drop_nulls().to_numpy()
    if len(known) < FEWEST_MONTHS:
        return float(known.mean()) if len(known) else None, None
    return float(known.mean()), float(np.sqrt(mean_variance(known[:, None])[0]))


def half_life(path: Float[np.ndarray, " months"]) -> float:
    """The months until a path that starts above zero first falls to half; infinite if it does not.

    It is taken to be straight between months.
    """
    below = np.flatnonzero(path <= path[0] / 2)
    if not len(below):
        return np.inf
    before, after = path[below[0] - 1], path[below[0]]
    return float(below[0] - 1 + (before - path[0] / 2) / (before - after))
