"""The discount factor of Didisheim, Ke, Kelly and Malamud: many random features, and a ridge."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Float64

from cavb.errors import require
from cavb.models.base import Fitted
from cavb.models.forecast.sdf import FittedSDF, centred_returns, traded_months
from cavb.models.forecast.sdf_ridge import RidgeSDF
from cavb.panel import Window

MOST_FEATURES = 100_000
# The features are worked out for a few stocks at a time, about this many values, which stay cached.
_CHUNK_VALUES = 2**17
# Of ranks spread evenly between -1 and 1.
_RANK_VARIANCE = 1 / 3


def _features(
    characteristics: Float32[np.ndarray, "N P"], arrays: dict[str, np.ndarray]
) -> Float32[np.ndarray, "N features"]:
    values = characteristics[:, arrays["columns"]] @ arrays["projection"]
    values += arrays["offsets"]
    return np.maximum(values, 0, out=values)


def _chunks(stocks: int, features: int) -> list[slice]:
    step = max(_CHUNK_VALUES // features, 1)
    return [slice(start, start + step) for start in range(0, max(stocks, 1), step)]


class FittedSDFRandom(FittedSDF):
    """The features are max(z @ `projection` + `offsets`, 0), where z has the `columns` in use."""

    def signal(self, characteristics: Float32[np.ndarray, "N P"]) -> Float64[np.ndarray, " N"]:
        coefficients = self.arrays["coefficients"]
        chunks = _chunks(len(characteristics), len(coefficients))
        return np.concatenate(
            [_features(characteristics[rows], self.arrays) @ coefficients for rows in chunks]
        )


@dataclass(frozen=True, kw_only=True)
class SDFRandom(RidgeSDF):
    """Each of the `features` is a rectified linear unit (ReLU) whose weights are drawn at random.

    Its input has a variance of about one, and its offset the standard deviation `offset_scale`.
    The larger that is, the more features are linear over most stocks.
    """

    description = "A discount factor whose stock weights combine many random nonlinear features"

    features: int = 1024
    offset_scale: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("offset_scale", or_zero=True)
        require(
            1 <= self.features <= MOST_FEATURES,
            f"features = {self.features} does not work.\nMake it 1 to {MOST_FEATURES:,}.",
        )

    @property
    def caveat(self) -> str:
        return f"has {self.features:,} rectified linear features, not the paper's sines and cosines"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedSDFRandom

    def _portfolios(
        self, train: Window, seed: int
    ) -> tuple[Float64[np.ndarray, "T features"], dict[str, np.ndarray]]:
        rng, used = np.random.default_rng(seed), int(train.columns.sum())
        projection = rng.normal(0, (used * _RANK_VARIANCE) ** -0.5, (used, self.features))
        arrays = {
            "columns": train.columns,
            "projection": projection.astype(np.float32),
            "offsets": rng.normal(0, self.offset_scale, self.features).astype(np.float32),
        }
        months = traded_months(train)
        earned = np.zeros((len(months), self.features))
        for row, month in zip(earned, months, strict=True):
            returns = (centred_returns(month) / np.sqrt(month.moments.count)).astype(np.float32)
            for rows in _chunks(len(returns), self.features):
                row += returns[rows] @ _features(month.past.characteristics[rows], arrays)
        return earned, arrays
