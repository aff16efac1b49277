"""A ridge regression of returns on random features, which allows for months that move as one."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Float64
from scipy.linalg import solve

from cavb.errors import require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.forecast.random_features import (
    RANK_VARIANCE,
    FittedRandomFeatures,
    RandomFeatureModel,
    RandomFeatures,
)
from cavb.models.forecast.scaling import (
    demeaned_returns,
    mean_return,
    require_traded_months,
    traded_months,
)
from cavb.panel import Past, Window

# The features' covariance is estimated on about this many rows. Their returns use all rows.
COVARIANCE_ROWS = 30_000


class FittedRidgeRandom(FittedRandomFeatures):
    """The features' covariance has the eigenvectors `axes`, with these `variances`."""

    model: "RidgeRandom"

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        output = self.output(past).astype(np.float64)
        return self.info["level"] + output - (output.mean() if len(output) else 0)

    def _solved(
        self, earned: Float64[np.ndarray, "months D"], stocks: np.ndarray, ages: np.ndarray
    ) -> Float[np.ndarray, " D"]:
        """(X'X + λI + the portfolios' own covariance)⁻¹X'r, by the Woodbury identity."""
        model, axes, variances = self.model, self.arrays["axes"], self.arrays["variances"]
        weights = 0.5 ** (ages / model.half_life)
        rows = weights @ stocks
        diagonal = rows * variances + (variances.sum() + 1e-12) / model.prior_r2
        if not model.factor_risk:
            total = (weights @ earned).astype(np.float32) @ axes
            return axes @ (total / diagonal).astype(np.float32)
        earned = earned.astype(np.float32) @ axes
        total = weights @ earned
        sizes = np.sqrt(weights * model.factor_risk / self.info["variance"])
        shocks = (earned - np.outer(stocks, total / rows)) * sizes[:, None] / np.sqrt(diagonal)
        plain = total / np.sqrt(diagonal)
        dual = solve(np.eye(len(shocks)) + shocks @ shocks.T, shocks @ plain, assume_a="pos")
        return axes @ ((plain - dual @ shocks) / np.sqrt(diagonal)).astype(np.float32)


@dataclass(frozen=True, kw_only=True)
class RidgeRandom(RandomFeatureModel):
    """Regresses demeaned returns on random rectified linear units and on the characteristics.

    The penalty expects the features to explain the share `prior_r2` of the returns' variance, and
    `linear` is the size of the characteristics beside that of the units. Stocks with like features
    earn alike in a month, so a month's rows are not independent: `factor_risk` is the weight given
    to the covariance of the features' portfolios. A month counts half after `half_life` months.
    """

    description = "Pooled ridge regression on many random nonlinear features"

    features: int = 512
    offset_scale: float = 0.4
    linear: float = 0.6
    prior_r2: float = 0.02
    factor_risk: float = 0.15
    half_life: float = 96.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("prior_r2", "half_life")
        self._require_positive("linear", "factor_risk", or_zero=True)
        require(
            self.features <= 8192,
            f"features = {self.features} would need too much memory.\nMake it at most 8,192.",
        )

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedRidgeRandom

    def check(self, train: Window, validation: Window) -> None:
        require_traded_months(train)

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began, rng = time.perf_counter(), np.random.default_rng(seed)
        arrays = self._draw(train, rng)
        linear = self.linear * np.sqrt(self.features / (train.columns.sum() * RANK_VARIANCE))
        arrays["linear"] = np.array(linear, np.float32)
        features = RandomFeatures.of(arrays)
        variances, axes = np.linalg.eigh(_covariance(features, train, rng))
        arrays |= {"variances": variances.clip(0), "axes": axes.astype(np.float32)}
        variance = max(float(np.mean(demeaned_returns(train) ** 2)), 1e-30)
        info: dict[str, Any] = {"level": mean_return(train), "variance": variance}
        record = features.record(train)
        arrays["coefficients"] = FittedRidgeRandom(self, arrays, (), info)._solved(
            record["earned"], record["stocks"], record["months"][-1] - record["months"]
        )
        stage = TrainingStage("ridge", "converged", 1, 1, 1, time.perf_counter() - began, [], [])
        return FittedRidgeRandom(self, arrays | self._for_updates(train, arrays), (stage,), info)


def _covariance(
    features: RandomFeatures, train: Window, rng: np.random.Generator
) -> Float64[np.ndarray, "D D"]:
    """Among a month's stocks, from a sample of each month's."""
    months = traded_months(train)
    share = min(COVARIANCE_ROWS / sum(len(month.ids) for month in months), 1)
    gram, rows = np.zeros((features.size,) * 2), 0
    for group in np.array_split(np.arange(len(months)), -(-len(months) // 24)):
        centred = []
        for z in (months[t].past.characteristics for t in group):
            values = features(z[rng.permutation(len(z))[: max(round(share * len(z)), 2)]])
            centred.append(values - values.mean(axis=0))
        stacked = np.concatenate(centred)
        gram, rows = gram + stacked.T @ stacked, rows + len(stacked) - len(group)
    return gram / rows
