"""One entry's monthly sums within each group of stocks, as rows of the study's tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Float64

from cavb.evaluation.groups.grouping import Grouping, groupings
from cavb.evaluation.groups.ranking import Ranking, ascending, long_short
from cavb.evaluation.groups.trading import GroupBooks, Market
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.r2 import squares
from cavb.evaluation.sample import Sample
from cavb.storage.tables import Part

Sizes = Mapping[tuple[str, bool], Float[np.ndarray, " rows"]]


def group_parts(
    sample: Sample,
    found: Predictions,
    predictions: Mapping[str, Float[np.ndarray, " rows"]],
    sizes: Sizes,
    every: int,
) -> Iterator[Part]:
    """The rows of group_scores.parquet and group_backtests.parquet.

    Parameters
    ----------
    predictions : What each R² scores.
    sizes : For each weighting, with microcaps and without, each row's size; zero leaves it out.
    every : The months between trades.
    """
    if not (each_way := groupings(sample)):
        return
    market, series = Market(sample), (found.forecast, sample.realized)
    orders = [ascending(sample, values) for values in series]
    for grouping in each_way:
        forecasts, returns = map(Ranking.of, [grouping] * 2, orders, series)
        scores = {
            "stocks": np.bincount(grouping.cells, minlength=grouping.count),
            "correlation": _correlations(forecasts, returns, ~np.isnan(np.add(*series))),
            **dict(_squares(grouping, predictions)),
        }
        yield "group_scores.parquet", grouping.labels | scores
        records = list(_sorts(GroupBooks(market, grouping, separate=True), forecasts, sizes, every))
        if "chosen" in found.weights:
            parts = GroupBooks(market, grouping, separate=False).backtest(found.weights["chosen"])
            records.append({"portfolio": "chosen", **parts})
        yield from (("group_backtests.parquet", grouping.labels | each) for each in records)


def _squares(
    grouping: Grouping, predictions: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """A row that has no prediction is left out."""
    for score, predicted in predictions.items():
        realized = np.where(np.isnan(predicted), np.nan, grouping.sample.realized)
        demean = score.endswith("demeaned")
        sums = squares(realized, predicted, grouping.cells, grouping.count, demean)
        yield from zip((f"{score}_errors", f"{score}_squares"), sums, strict=True)


@np.errstate(divide="ignore", invalid="ignore")
def _correlations(
    forecasts: Ranking, returns: Ranking, both: np.ndarray
) -> Float64[np.ndarray, " cells"]:
    """Spearman's, over the stocks that have `both`. NaN if either side does not vary."""
    grouping = forecasts.grouping
    x, y = forecasts.among(both).ranks(), returns.among(both).ranks()
    xy, xx, yy = (np.bincount(grouping.cells, p, grouping.count) for p in (x * y, x * x, y * y))
    return xy / np.sqrt(xx * yy)


def _sorts(
    books: GroupBooks, forecasts: Ranking, sizes: Sizes, every: int
) -> Iterator[dict[str, Any]]:
    """Each group's own long-short deciles, in every weighting."""
    ends = {}
    for (weighting, microcaps), size in sizes.items():
        if (stocks := (ranked := size > 0).tobytes()) not in ends:  # Weightings often share them.
            ends[stocks] = forecasts.among(ranked).ends()
        holders, weights = books.rebalanced(long_short(books.grouping, *ends[stocks], size), every)
        labels = {"portfolio": "long_short", "weighting": weighting, "microcaps": microcaps}
        yield labels | holders.backtest(weights)
