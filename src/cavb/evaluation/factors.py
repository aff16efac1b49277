"""Latent factors, whose rotation is arbitrary, in forms that do not depend on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import TANGENCY_VOLATILITY
from cavb.panel.moments import RANK_TOLERANCE, pseudo_inverse
from cavb.portfolio.backtest import FEWEST_HELD


def tangency_weights(
    loadings: Float[np.ndarray, "N K"], past: Float[np.ndarray, "months K"], own_variance: float
) -> Float64[np.ndarray, " N"]:
    """The factors' mean-variance portfolio, held through the stocks: (βΣβ' + σ²I)⁻¹βμ.

    A network's factor is not itself a return that anyone can earn, and one that barely moves
    would have an endless Sharpe ratio. The stocks' own variance σ² prices that in.
    """
    if len(past) < 2 or len(loadings) < FEWEST_HELD or not own_variance > 0:
        return np.zeros(len(loadings))
    mean, covariance = past.mean(axis=0), np.atleast_2d(np.cov(past.T))
    system = covariance @ (loadings.T @ loadings) + own_variance * np.eye(len(mean))
    weights = loadings @ np.linalg.solve(system, mean)
    # At this scale the expected return equals the variance.
    variance = weights @ loadings @ mean
    return weights * (TANGENCY_VOLATILITY / np.sqrt(variance) if variance > 0 else 0)


@dataclass(frozen=True, eq=False)
class Basis:
    """`factors @ of_factors` and `loadings @ of_loadings` are the same model in this basis.

    Its loadings are orthogonal with a mean square of one, so its factors are in units of return.
    """

    of_factors: Float64[np.ndarray, "columns K"]
    of_loadings: Float64[np.ndarray, "columns K"]

    @classmethod
    def principal(
        cls,
        loadings: Float[np.ndarray, "N columns"],
        factors: Float[np.ndarray, "months columns"],
        k: int,
    ) -> Self:
        """The `k` directions that move fitted returns most.

        One that moves all stocks together rises with the market; the others have positive means.
        """
        values, vectors = np.linalg.eigh(loadings.T @ loadings / len(loadings))
        sizes = np.sqrt(np.where(values > RANK_TOLERANCE * values[-1], values, 0))
        returns = factors @ (vectors * sizes)
        turn = np.linalg.eigh(returns.T @ returns).eigenvectors[:, ::-1][:, :k]
        unit = vectors / np.where(sizes, sizes, np.inf)
        common = loadings.mean(axis=0) @ unit @ turn
        turn *= np.where(np.where(abs(common) > 0.5, common, returns.sum(axis=0) @ turn) < 0, -1, 1)
        return cls(vectors * sizes @ turn, unit @ turn)

    def mimicking_returns(
        self,
        grams: Float64[np.ndarray, "months columns columns"],
        products: Float64[np.ndarray, "months columns"],
    ) -> Float64[np.ndarray, "months K"]:
        """(β'β)⁻¹β'r in this basis, from each month's β'β and β'r in the model's own.

        It is the return of the smallest portfolios that each load on one factor alone.
        """
        inverses = pseudo_inverse(self.of_loadings.T @ grams @ self.of_loadings)
        return np.einsum("tjk,tk->tj", inverses, products @ self.of_loadings)

    def turned_towards(
        self, factors: Float[np.ndarray, "months columns"], target: Float[np.ndarray, "months K"]
    ) -> Self:
        """Rotated so that these factors lie as near as they can to an earlier fit's `target`."""
        left, _, right = np.linalg.svd((factors @ self.of_factors).T @ target)
        return type(self)(self.of_factors @ left @ right, self.of_loadings @ left @ right)
