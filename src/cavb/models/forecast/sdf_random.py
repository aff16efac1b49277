"""The discount factor of Didisheim, Ke, Kelly and Malamud: many random features, and a ridge."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.models.base import Fitted
from cavb.models.forecast.random_features import (
    FittedRandomFeatures,
    RandomFeatureModel,
    RandomFeatures,
)
from cavb.models.forecast.sdf import FittedSDF
from cavb.models.forecast.sdf_ridge import RidgeSDF, ridge_coefficients
from cavb.panel import Past, Window


class FittedSDFRandom(FittedRandomFeatures, FittedSDF):
    def signal(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.output(past)

    def _solved(
        self, earned: Float64[np.ndarray, "months D"], stocks: np.ndarray, ages: np.ndarray
    ) -> Float[np.ndarray, " D"]:
        return ridge_coefficients(earned / np.sqrt(stocks)[:, None], [self.info["penalty"]])[0]


@dataclass(frozen=True, kw_only=True)
class SDFRandom(RandomFeatureModel, RidgeSDF):
    """b = (Σ + λI)⁻¹μ, over the managed portfolios of `features` random rectified linear units."""

    description = "A discount factor whose stock weights combine many random nonlinear features"

    @property
    def caveat(self) -> str:
        return f"has {self.features:,} rectified linear features, not the paper's sines and cosines"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedSDFRandom

    def _portfolios(
        self, train: Window, seed: int
    ) -> tuple[Float64[np.ndarray, "T features"], dict[str, np.ndarray]]:
        arrays = self._draw(train, np.random.default_rng(seed))
        record = RandomFeatures.of(arrays).record(train)
        returns = record["earned"] / np.sqrt(record["stocks"])[:, None]
        return returns, arrays | self._for_updates(train, arrays)
