"""A discount factor that combines managed portfolios, by a ridge regression of 1 on their returns.

A managed portfolio weights the stocks by one feature of their characteristics.
"""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from jaxtyping import Float64

from cavb.models.base import TrainingStage
from cavb.models.forecast.sdf import FittedSDF, SDFModel
from cavb.panel import Window


def ridge_coefficients(
    returns: Float64[np.ndarray, "T portfolios"], penalties: Sequence[float]
) -> Float64[np.ndarray, "penalties portfolios"]:
    """The b that minimises mean (1 − b'F)² + λ b'b, for λ = penalty × trace E[FF'] / T.

    It is a multiple of (Σ + λI)⁻¹μ. As a prior, a penalty expects the best monthly Sharpe ratio
    to be about 1 / √penalty. It is solved in the months or in the portfolios, whichever are fewer.
    """
    is_wide = returns.shape[1] > len(returns)
    gram = returns @ returns.T if is_wide else returns.T @ returns
    if not gram.any():
        return np.zeros((len(penalties), returns.shape[1]))
    target = np.ones(len(returns)) if is_wide else returns.sum(axis=0)
    ridge = np.eye(len(gram)) * np.trace(gram) / len(returns)
    solutions = np.array([np.linalg.solve(gram + each * ridge, target) for each in penalties])
    return solutions @ returns if is_wide else solutions


@dataclass(frozen=True, kw_only=True)
class RidgeSDF(SDFModel):
    """Its fit has the array `coefficients`, with one for each managed portfolio."""

    penalties: tuple[float, ...] = (0.03, 0.1, 0.3, 1.0, 3.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("penalties")

    @abstractmethod
    def _portfolios(
        self, train: Window, seed: int
    ) -> tuple[Float64[np.ndarray, "T portfolios"], dict[str, np.ndarray]]:
        """The managed portfolios' returns, and any arrays that define their features."""

    def _candidates(self, train: Window, held_out: Window, seed: int) -> list[FittedSDF]:
        return self._solve("penalties", train, seed, self.penalties)

    def _repeat(self, train: Window, seed: int, tuned: dict[str, Any]) -> FittedSDF:
        return self._solve("weights", train, seed, [tuned["penalty"]])[0]

    def _solve(
        self, name: str, train: Window, seed: int, penalties: Sequence[float]
    ) -> list[FittedSDF]:
        began = time.perf_counter()
        returns, arrays = self._portfolios(train, seed)
        solutions = ridge_coefficients(returns, penalties)
        stage = TrainingStage(name, "converged", 1, 1, 1, time.perf_counter() - began, [], [])
        kind = cast(type[FittedSDF], self.fitted_class)
        return [
            kind(self, arrays | {"coefficients": solution}, (stage,), {"penalty": penalty})
            for penalty, solution in zip(penalties, solutions, strict=True)
        ]
