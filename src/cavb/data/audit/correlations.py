"""Rank correlations of each column with the returns around it, on a sample of the panel."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Float64, Int64
from threadpoolctl import threadpool_limits

from cavb.data.plain import PlainPanel
from cavb.data.ranks import rank_rows

MONTHS, STOCKS = 48, 200
FEWEST_MONTHS = 10
# Thousands of columns may be tried, so a correlation counts only this far out from chance.
STANDARD_ERRORS = 6

# The forms that a column is tried in: as it is, less its value a month before, less its value a
# month later, and that later value.
LEVEL, CHANGE, COMING_CHANGE, LATER = range(4)
# The returns that it is tried against: its target, the target's size, and the returns of its own
# row and of the row before.
TARGET, SIZE, OWN, PREVIOUS = range(4)


@dataclass(frozen=True, eq=False)
class Correlations:
    """Each sampled month's correlations, and their weights: the stocks in common, less one."""

    monthly: Float64[np.ndarray, "months columns"]
    weights: Float64[np.ndarray, "months columns"]

    @property
    def mean(self) -> Float64[np.ndarray, " columns"]:
        return self._average(self.monthly)

    @property
    def spread(self) -> Float64[np.ndarray, " columns"]:
        """The standard deviation over months, less what sampling alone would give."""
        sampling = (1 - self.mean**2) ** 2 / np.maximum(self.weights, 1)
        return np.sqrt(np.maximum(self._average((self.monthly - self.mean) ** 2 - sampling), 0))

    def above(self, level: float) -> Bool[np.ndarray, " columns"]:
        """Whether the mean is larger in size than `level`, and than chance would make it."""
        chance = STANDARD_ERRORS / np.sqrt(np.maximum(self.weights.sum(axis=0), 1))
        return abs(self.mean) > np.maximum(level, chance)

    def steadily_above(self, level: float, wobble: float = 1 / 3) -> Bool[np.ndarray, " columns"]:
        """A loading's correlation with returns swings with its factor. A leak's does not."""
        lasting = (self.weights > 0).sum(axis=0) >= FEWEST_MONTHS
        return self.above(level) & lasting & (self.spread < wobble * abs(self.mean))

    def _average(self, values: np.ndarray) -> Float64[np.ndarray, " columns"]:
        return (values * self.weights).sum(axis=0) / np.maximum(self.weights.sum(axis=0), 1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Indexed by form and return. The columns are the characteristics, then the log market cap.

    `market` is the rank correlation, over months, of a column's mean with the target's mean.
    """

    by_form: dict[tuple[int, int], Correlations]
    market: Correlations

    def __getitem__(self, index: tuple[int, int]) -> Correlations:
        return self.by_form[index]


def gather_evidence(plain: PlainPanel, pairs: pl.DataFrame, lag: int) -> Evidence:
    sample = _sample(pairs)
    rows = _neighbours(plain, sample, lag)
    picked = pl.Series(rows.clip(0).ravel(), dtype=pl.UInt32)
    columns = [column.to_numpy().reshape(rows.shape) for column in plain.characteristics[picked]]
    values = np.array([*columns, np.log(plain.keys["mktcap"].to_numpy()[rows])], np.float64)
    values = np.where((rows >= 0) & np.isfinite(values), values, np.nan)
    before, now, after = values.transpose(1, 0, 2)
    forms = np.concatenate([now, now - before, now - after, after])
    earned = np.where(rows >= 0, plain.keys["ret"].to_numpy()[rows], np.nan).astype(np.float64)
    returns = np.array([earned[1 + lag], abs(earned[1 + lag]), earned[1], earned[0]])

    edges = np.flatnonzero(np.diff(sample["month"].to_numpy())) + 1
    months = zip(np.split(forms, edges, axis=1), np.split(returns, edges, axis=1), strict=True)
    with threadpool_limits(1):  # These products are too small to share out.
        found = np.array([_rank_correlations(*month) for month in months])
    monthly, weights = found.reshape(len(found), 2, 4, len(values), 4).transpose(1, 2, 4, 0, 3)
    by_form = {index: Correlations(monthly[index], weights[index]) for index in np.ndindex(4, 4)}
    means = _monthly_means(np.vstack([now, returns[TARGET]]), edges)
    return Evidence(by_form, Correlations(*_rank_correlations(means[-1:], means[:-1])))


def _monthly_means(values: np.ndarray, edges: np.ndarray) -> Float64[np.ndarray, "rows months"]:
    starts, present = np.append(0, edges), np.isfinite(values)
    counts = np.add.reduceat(present, starts, axis=1)
    sums = np.add.reduceat(np.where(present, values, 0), starts, axis=1)
    return sums / np.where(counts, counts, np.nan)


def _sample(pairs: pl.DataFrame) -> pl.DataFrame:
    """Evenly spaced stocks of evenly spaced months, whatever the order of the rows."""
    observed = pairs.filter(pl.col("excess").is_not_null()).select("month", "id")
    months, counts = np.unique(observed["month"].to_numpy(), return_counts=True)
    if len(months) > MONTHS:  # A thin month takes up less of the sample.
        reach = np.minimum(counts, STOCKS).cumsum()
        months = months[np.searchsorted(reach, np.linspace(0, reach[-1], MONTHS))]
    chosen = observed.filter(pl.col("month").is_in(months.tolist())).sort("month", "id")
    place = pl.int_range(pl.len()) * STOCKS % pl.len()
    return chosen.filter((place < STOCKS).over("month"))


def _neighbours(plain: PlainPanel, sample: pl.DataFrame, lag: int) -> Int64[np.ndarray, "3 sample"]:
    """The rows of the month before, of, and after each pair's characteristics; -1 if absent."""
    wanted = pl.concat(sample.with_columns(pl.col("month") - lag + step) for step in (-1, 0, 1))
    near = (
        plain.keys.select("month", "id")
        .with_row_index("row")
        .filter(pl.col("month").is_in(wanted["month"].unique().to_list()))
    )
    found = wanted.join(near, on=["month", "id"], how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy().reshape(3, -1)


def _rank_correlations(
    left: Float64[np.ndarray, "A N"], right: Float64[np.ndarray, "B N"]
) -> Float64[np.ndarray, "2 A B"]:
    """Correlations over the stocks that both rows have, and their weights."""
    has_x, has_y = np.isfinite(left).astype(float), np.isfinite(right).astype(float)
    x, y = (rank_rows(each.astype(np.float32))[0] for each in (left, right))
    x, y = x * has_x, y * has_y
    count, sum_x, sum_y = has_x @ has_y.T, x @ has_y.T, has_x @ y.T
    covariance = count * (x @ y.T) - sum_x * sum_y
    variances = (count * (x**2 @ has_y.T) - sum_x**2) * (count * (has_x @ y.T**2) - sum_y**2)
    defined = (count > 2) & (variances > 1e-9)
    correlations = covariance / np.sqrt(np.where(defined, variances, np.inf))
    return np.array([correlations, np.where(defined, count - 1, 0)])
