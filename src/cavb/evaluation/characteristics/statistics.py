"""Summary statistics and rank correlations: each month's, averaged over the months."""

import numpy as np
import polars as pl
from jaxtyping import Float, Float64

from cavb.evaluation.characteristics.columns import Ranks, centred, quantiles
from cavb.evaluation.characteristics.means import time_mean
from cavb.evaluation.characteristics.months import Months
from cavb.panel import month_end

RETURN, CAP = "(excess return)", "(market cap)"
PERCENTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}
MOMENTS = ("mean", "sd", "skewness", "kurtosis")
# The months between the two rankings that persistence compares.
PERSISTENCE = (1, 12)


def sample_size(months: Months) -> pl.DataFrame:
    """Each return month's stocks, those of them with a return, and whether the month is used."""
    panel, every = months.panel, np.arange(len(months.panel))
    return pl.DataFrame(
        {
            "month": month_end(panel.first_month + every),
            "stocks": np.diff(panel.offsets),
            "returns": panel.moments.count,
            "used": np.isin(every, months.used),
        }
    )


def summary_and_correlations(months: Months) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first has a row for the return, for any market cap and for each characteristic. The
    second has one for each pair of characteristics, both ways round."""
    panel, names = months.panel, months.panel.names
    others = {RETURN: panel.returns} | ({CAP: panel.caps} if panel.has("caps") else {})

    def month(t: int) -> tuple[np.ndarray, ...]:
        values = np.vstack([*(each[months.rows(t)] for each in others.values()), months.values(t)])
        ranks = months.ranks(t)
        ready = Ranks.of(ranks)
        persistence = [_persistence(months, ready, t, t - lag) for lag in PERSISTENCE]
        crossed = ready.crossed(ready, months.fewest)
        return _statistics(values, months.fewest), np.array(persistence), crossed

    statistics, persistence, crossed = map(np.array, zip(*months.each(month), strict=True))
    lasting = np.pad(time_mean(persistence), [(0, 0), (len(others), 0)], constant_values=np.nan)
    columns = *MOMENTS, *PERCENTILES, "stocks", "coverage"
    summary = (
        {"characteristic": [*others, *names]}
        | dict(zip(columns, time_mean(statistics), strict=True))
        | {"months": np.count_nonzero(~np.isnan(statistics[:, 0]), axis=0)}
        | {f"persistence_{lag}": each for lag, each in zip(PERSISTENCE, lasting, strict=True)}
        | {"is_dummy": np.pad(months.is_dummy, (len(others), 0))}
    )
    correlations = {
        "characteristic": np.repeat(names, len(names)),
        "other": np.tile(names, len(names)),
        "correlation": time_mean(crossed).ravel(),
        "months": np.count_nonzero(~np.isnan(crossed), axis=0).ravel(),
    }
    return pl.DataFrame(summary, nan_to_null=True), pl.DataFrame(correlations, nan_to_null=True)


@np.errstate(divide="ignore", invalid="ignore")
def _statistics(values: Float[np.ndarray, "P N"], fewest: int) -> Float64[np.ndarray, "13 P"]:
    """The `MOMENTS`, the `PERCENTILES`, the number of values and their share of the stocks."""
    deviations, means, counts = centred(values)
    percentiles = quantiles(values, list(PERCENTILES.values()))
    squares = deviations * deviations
    variances = np.where(percentiles[0] < percentiles[-1], squares.sum(axis=1) / counts, np.nan)
    skewness = np.vecdot(squares, deviations) / counts / variances**1.5
    kurtosis = np.vecdot(squares, squares) / counts / variances**2 - 3
    deviation = np.sqrt(np.nan_to_num(variances) * counts / (counts - 1))
    found = np.vstack([means, deviation, skewness, kurtosis, percentiles, counts])
    return np.vstack([np.where(counts >= fewest, found, np.nan), counts / values.shape[1]])


def _persistence(months: Months, ranks: Ranks, now: int, then: int) -> Float[np.ndarray, " P"]:
    """The correlation of the `ranks` of month `now` with the same stocks' ranks `then`."""
    if then < 0 or not len(earlier := months.panel.stocks[months.rows(then)]):
        return np.full(len(ranks.values), np.nan)
    stocks = months.panel.stocks[months.rows(now)]
    places = np.minimum(earlier.searchsorted(stocks), len(earlier) - 1)
    before = months.ranks(then).take(places, axis=1)
    before[:, earlier[places] != stocks] = np.nan
    return ranks.paired(Ranks.of(before), months.fewest)
