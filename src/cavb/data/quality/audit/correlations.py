"""Correlations across stocks, month by month, and how far their mean can be believed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Float32

FEWEST_MONTHS = 10
# Thousands of columns may be tried, so a correlation counts only this far out from chance.
STANDARD_ERRORS = 5.5
# Stocks that are alike move together, so however many there are, one period's correlation of a
# characteristic with returns strays by about this much.
FACTOR_LUCK = 0.12


@dataclass(frozen=True, eq=False)
class Variables:
    """Values with a mean of zero in each month, and zero where they are not `present`."""

    values: Float32[np.ndarray, "months variables stocks"]
    present: Float32[np.ndarray, "months variables stocks"]

    @classmethod
    def of(cls, values: Float[np.ndarray, "variables months stocks"]) -> Self:
        """From values that are NaN where they are missing."""
        values = np.ascontiguousarray(values.transpose(1, 0, 2), np.float32)
        missing = np.isnan(values)
        present = (~missing).astype(np.float32)
        values = np.where(missing, 0, values)
        values -= present * (values.sum(axis=-1) / present.sum(axis=-1).clip(1))[..., None]
        return cls(values, present)

    def __getitem__(self, index: Any) -> Self:
        return replace(self, values=self.values[index], present=self.present[index])

    def spread_over(self, others: "Variables", index: int) -> Self:
        """One of these variables, once for each of the `others` and where that is present."""
        return replace(
            self, values=self.values[:, [index]] * others.present, present=others.present
        )

    def beyond(self, control: "Variables") -> Self:
        """What is left after each month's regression of each on its own `control`."""
        along = control.values * self.present
        slopes = np.vecdot(self.values, along) / np.vecdot(along, along).clip(1e-9)
        return replace(self, values=self.values - slopes[..., None] * along)

    @cached_property
    def squares(self) -> Float32[np.ndarray, "months variables stocks"]:
        return self.values**2


@dataclass(frozen=True, eq=False)
class Correlations:
    """Each month's correlations, and their weights: the stocks in common, less one.

    `overlap` is the number of months that share one independent observation.
    """

    monthly: Float[np.ndarray, "months *pairs"]
    weights: Float[np.ndarray, "months *pairs"]
    overlap: float = 1

    @classmethod
    def between(cls, left: Variables, right: Variables) -> Self:
        """Of each variable on the `left` with each on the `right`."""
        counts = left.present @ right.present.mT
        variances = (left.squares @ right.present.mT) * (left.present @ right.squares.mT)
        defined = (counts > 2) & (variances > 1e-9)
        correlations = left.values @ right.values.mT / np.sqrt(np.where(defined, variances, np.inf))
        return cls(correlations, np.where(defined, counts - 1, 0))

    def __getitem__(self, index: Any) -> Self:
        return replace(self, monthly=self.monthly[index], weights=self.weights[index])

    @cached_property
    def mean(self) -> Float[np.ndarray, " *pairs"]:
        return self._average(self.monthly)

    @property
    def chance(self) -> Float[np.ndarray, " *pairs"]:
        """The mean's standard error on Fisher's scale, if stocks were independent."""
        return 1 / np.sqrt(np.maximum(self.weights.sum(axis=0) / self.overlap, 1))

    @property
    def spread(self) -> Float[np.ndarray, " *pairs"]:
        """The standard deviation over months, less what sampling alone would give."""
        sampling = (1 - self.mean**2) ** 2 / np.maximum(self.weights, 1)
        return np.sqrt(np.maximum(self._average((self.monthly - self.mean) ** 2 - sampling), 0))

    @property
    def z_scores(self) -> Float[np.ndarray, "months *pairs"]:
        """How many standard errors each month's correlation is from zero."""
        return np.arctanh(abs(self.monthly).clip(max=0.9999)) * np.sqrt((self.weights - 2).clip(0))

    def above(self, level: float | np.ndarray) -> Bool[np.ndarray, " *pairs"]:
        """Whether the mean is larger in size than `level`, and than chance would make it."""
        # Fisher's scale alone would believe a perfect correlation among a handful of stocks.
        chance = np.maximum(np.tanh(STANDARD_ERRORS * self.chance), 4.5 * self.chance)
        return abs(self.mean) > np.maximum(level, chance)

    def steadily_above(
        self, level: float | np.ndarray, wobble: float = 1 / 3, fewest: int = FEWEST_MONTHS
    ) -> Bool[np.ndarray, " *pairs"]:
        """A loading's correlation with returns swings with its factor. A leak's does not."""
        periods = (self.weights > 0).sum(axis=0) / self.overlap
        error = np.hypot(self.chance, FACTOR_LUCK / np.sqrt(np.maximum(periods, 1)))
        above = self.above(np.maximum(level, np.tanh(STANDARD_ERRORS * error)))
        above &= periods >= fewest
        return above & (self.spread < wobble * abs(self.mean)) if above.any() else above

    def overlapping(self, months: float) -> Self:
        return replace(self, overlap=max(months, 1))

    def _average(self, values: np.ndarray) -> Float[np.ndarray, " *pairs"]:
        return (values * self.weights).sum(axis=0) / np.maximum(self.weights.sum(axis=0), 1)
