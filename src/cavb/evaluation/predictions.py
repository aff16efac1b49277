"""What a model predicted in the test months, which is all that it is scored on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float32, Float64, Int

from cavb.panel import Window
from cavb.panel.moments import has_enough_stocks


@dataclass(frozen=True, eq=False)
class Predictions:
    """A value for each row of the test months; NaN where there is none.

    Attributes
    ----------
    fitted : β'f, with the month's own factors.
    cross_fitted : The same for each half of a month's stocks, with the other half's factors.
    forecast : The expected return, made before the month.
    levels, below : How many returns fell under the model's quantile at each probability.
    weights : The holdings of any portfolios beyond the deciles, by name.
    choices : A row of tuning.csv for each setting that was tried for those.
    """

    fitted: Float32[np.ndarray, " rows"]
    cross_fitted: Float32[np.ndarray, " rows"]
    forecast: Float32[np.ndarray, " rows"]
    levels: tuple[float, ...] = ()
    below: Int[np.ndarray, " J"] = field(default_factory=lambda: np.zeros(0, int))
    weights: dict[str, Float64[np.ndarray, " rows"]] = field(default_factory=dict)
    choices: list[dict[str, Any]] = field(default_factory=list)


def past_market_mean(test: Window) -> Float64[np.ndarray, " rows"]:
    """The benchmark that gives every stock the equal-weighted market's mean in all past months."""
    totals, counts = test.panel.moments.zr[:, -1], test.panel.moments.count
    means = [market_mean(totals[:t], counts[:t]) for t in test.months]
    return np.repeat(means, [len(section.ids) for section in test])


def market_mean(totals: Float64[np.ndarray, " months"], counts: np.ndarray) -> float:
    """From each month's sum of returns and number of stocks."""
    market = (totals / counts.clip(min=1))[has_enough_stocks(counts, 1)]
    return float(market.sum() / max(len(market), 1))
