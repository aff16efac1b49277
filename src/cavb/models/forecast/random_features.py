"""Random nonlinear features of the characteristics, and models of their managed portfolios.

A managed portfolio weights the stocks by one feature. A month adds only one return to each
portfolio, so a model that is solved from those returns can learn from every month as it passes.
"""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Float32, Float64

from cavb.errors import require
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.scaling import centred_returns, traded_months
from cavb.panel import CrossSection, Past, Window

MOST_FEATURES = 100_000
# The features are worked out for a few stocks at a time, about this many values, which stay cached.
_CHUNK_VALUES = 2**17
# Of ranks spread evenly between -1 and 1.
RANK_VARIANCE = 1 / 3


@dataclass(frozen=True, eq=False)
class RandomFeatures:
    """max(z @ `projection` + `offsets`, 0), where z has the `columns` in use.

    They are followed by z itself, times `linear`, unless that is zero.
    """

    columns: np.ndarray
    projection: Float32[np.ndarray, "used features"]
    offsets: Float32[np.ndarray, " features"]
    linear: Float32[np.ndarray, ""]

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray]) -> Self:
        linear = arrays.get("linear", np.zeros((), np.float32))
        return cls(arrays["columns"], arrays["projection"], arrays["offsets"], linear)

    @property
    def size(self) -> int:
        return len(self.offsets) + (len(self.projection) if self.linear else 0)

    def __call__(self, characteristics: Float32[np.ndarray, "N P"]) -> Float32[np.ndarray, "N D"]:
        units, used = self._units(characteristics)
        return np.hstack([units, self.linear * used]) if self.linear else units

    def combined(
        self, characteristics: Float32[np.ndarray, "N P"], coefficients: Float[np.ndarray, " D"]
    ) -> Float[np.ndarray, " N"]:
        """The features times the `coefficients`. To join the two kinds would double the time."""
        of_units, of_used = np.split(coefficients.astype(np.float32), [len(self.offsets)])
        outputs = []
        for rows in self._chunks(len(characteristics)):
            units, used = self._units(characteristics[rows])
            outputs.append(
                units @ of_units + (self.linear * (used @ of_used) if self.linear else 0)
            )
        return np.concatenate(outputs)

    def earned(self, month: CrossSection) -> Float32[np.ndarray, " D"]:
        """Each feature's sum of products with the demeaned returns. Every window asks the same."""
        if self._key not in month.moments.known:
            returns, z = centred_returns(month).astype(np.float32), month.past.characteristics
            sums = []
            for rows in self._chunks(len(returns)):
                units, used = (returns[rows] @ each for each in self._units(z[rows]))
                sums.append(np.append(units, self.linear * used)[: self.size])
            month.moments.known[self._key] = np.sum(sums, axis=0)
        return month.moments.known[self._key]

    def record(self, months: Iterable[CrossSection]) -> dict[str, np.ndarray]:
        """For each of these months that has two returns: its number, its stocks and `earned`."""
        traded = traded_months(months)
        earned = np.array([self.earned(month) for month in traded], np.float32)
        return {
            "months": np.array([month.past.month for month in traded], np.int64),
            "stocks": np.array([month.moments.count for month in traded], np.int64),
            "earned": earned.reshape(-1, self.size),
        }

    @cached_property
    def _key(self) -> bytes:
        arrays = self.columns, self.projection, self.offsets, self.linear
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()

    def _units(
        self, characteristics: Float32[np.ndarray, "N P"]
    ) -> tuple[Float32[np.ndarray, "N features"], Float32[np.ndarray, "N used"]]:
        """The rectified units, and the characteristics that are in use."""
        whole = self.columns.all()
        used = characteristics if whole else characteristics.compress(self.columns, axis=1)
        units = used @ self.projection
        units += self.offsets
        return np.maximum(units, 0, out=units), used

    def _chunks(self, stocks: int) -> list[slice]:
        step = max(_CHUNK_VALUES // self.size, 1)
        return [slice(start, start + step) for start in range(0, max(stocks, 1), step)]


@dataclass(frozen=True, kw_only=True)
class RandomFeatureModel(ForecastModel):
    """Each of the `features` is a rectified linear unit (ReLU) whose weights are drawn at random.

    Its input has a variance of about one, and its offset the standard deviation `offset_scale`.
    The larger that is, the more features are linear over most stocks. With `update`, the model
    is solved again before each month, from all the months so far.
    """

    features: int = 1024
    offset_scale: float = 0.5
    update: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("offset_scale", or_zero=True)
        require(
            1 <= self.features <= MOST_FEATURES,
            f"features = {self.features} does not work.\nMake it 1 to {MOST_FEATURES:,}.",
        )

    def _draw(self, train: Window, rng: np.random.Generator) -> dict[str, np.ndarray]:
        used = int(train.columns.sum())
        projection = rng.normal(0, (used * RANK_VARIANCE) ** -0.5, (used, self.features))
        return {
            "columns": train.columns,
            "projection": projection.astype(np.float32),
            "offsets": rng.normal(0, self.offset_scale, self.features).astype(np.float32),
        }

    def _for_updates(self, train: Window, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The months' record, and the first months after the training and after the record."""
        if not self.update:
            return {}
        stop = np.full(2, train.panel.first_month + train.months.stop)
        return RandomFeatures.of(arrays).record(train) | {"stops": stop}


class FittedRandomFeatures(FittedForecaster):
    """Its arrays are those of its `RandomFeatures`, their `coefficients`, and any record."""

    model: RandomFeatureModel

    @abstractmethod
    def _solved(
        self, earned: Float64[np.ndarray, "months D"], stocks: np.ndarray, ages: np.ndarray
    ) -> Float[np.ndarray, " D"]:
        """The coefficients, from the record of months that lie `ages` before the latest."""

    @cached_property
    def features(self) -> RandomFeatures:
        return RandomFeatures.of(self.arrays)

    def output(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.features.combined(past.characteristics, self._coefficients(past))

    def shown(self, months: Window) -> Self:
        if not self.model.update or not len(months):
            return self
        stops = self.arrays["stops"][0], months.panel.first_month + months.months.stop
        return replace(self, arrays=self.arrays | self._longer(months) | {"stops": np.array(stops)})

    def _longer(self, months: Iterable[CrossSection]) -> dict[str, np.ndarray]:
        later = self.features.record(m for m in months if m.past.month >= self.arrays["stops"][1])
        return {name: np.concatenate([self.arrays[name], rows]) for name, rows in later.items()}

    def _coefficients(self, past: Past) -> Float[np.ndarray, " D"]:
        if not self.model.update or past.month <= self.arrays["stops"][0]:
            return self.arrays["coefficients"]
        # The first months of all panels have the same empty tuple of earlier ones.
        if self._latest.get("earlier") is not past.earlier or not past.earlier:
            record = self._longer(past.earlier)
            months, stocks, earned = (
                record[name][record["months"] < past.month]
                for name in ("months", "stocks", "earned")
            )
            solved = self._solved(earned.astype(np.float64), stocks, months[-1] - months)
            self._latest.update(earlier=past.earlier, solved=solved)
        return self._latest["solved"]

    @cached_property
    def _latest(self) -> dict[str, Any]:
        """The last solution, for the diagnostics that ask about one month many times."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_latest"}
