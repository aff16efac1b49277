"""Instrumented principal components (Kelly, Pruitt and Su 2019): loadings linear in z."""

import time
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.factor.base import FittedFactors, LatentFactorModel
from cavb.models.linear.als import alternate, orthonormalise, regress, whitening
from cavb.models.linear.identification import identified_part, identifying_months
from cavb.panel import CrossSection, Past, Window


class FittedIPCA(FittedFactors):
    """`gamma` has a row for each of the panel's characteristics, then one for the constant.

    In the unrestricted form its last column holds the alphas, whose factor is always one.
    """

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        gamma = self.arrays["gamma"]
        return past.characteristics @ gamma[:-1] + gamma[-1]

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        return regress(self.arrays["gamma"], month.moments, self.model.k)

    @property
    def slopes(self) -> Float64[np.ndarray, "P+1 K"]:
        return self.arrays["gamma"][:, : self.model.k]

    def identified_part(
        self,
        factors: Float64[np.ndarray, "months K"],
        grams: Float64[np.ndarray, "months K K"],
        target: Float64[np.ndarray, "K K"],
    ) -> Float64[np.ndarray, "months K"]:
        solved, fixed = np.hsplit(factors, [self.model.k])
        return np.hstack([identified_part(solved, grams, target), fixed])


@dataclass(frozen=True, kw_only=True)
class IPCA(LatentFactorModel):
    """It has converged once an iteration adds less than `tolerance` to the variation explained,
    as a share of that variation. `alpha` gives the unrestricted form."""

    description = (
        "Instrumented principal components: loadings that are linear in the characteristics"
    )

    constant: bool = True
    alpha: bool = False
    tolerance: float = 1e-7
    max_iterations: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("tolerance", "max_iterations")

    @property
    def is_random(self) -> bool:
        return False

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedIPCA

    def check(self, train: Window, validation: Window) -> None:
        most = int(train.columns.sum()) + self.constant - self.alpha
        require(
            self.k <= most,
            f"IPCA cannot have {self.k} factors: the training months {train} have "
            f"{train.columns.sum()} usable characteristics.\n"
            f"Ask for at most {most} with --factors.",
        )

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began = time.perf_counter()
        moments, used = train.moments, np.append(train.columns, self.constant)
        basis = whitening(moments, used)
        solution = alternate(
            moments, basis, self.k, self.alpha, self.tolerance, self.max_iterations
        )
        gamma = np.zeros_like(solution.gamma)
        months = identifying_months(solution.gamma[:, : self.k], moments)
        gamma[used] = _normalise(solution.gamma[used], solution.factors[months], self.k)
        iterations = len(solution.explained) - 1
        squares = train.squares
        stage = TrainingStage(
            name="least squares",
            ending="converged" if solution.converged else "hit its limit",
            steps=iterations,
            best_step=iterations,
            epochs=iterations,
            seconds=time.perf_counter() - began,
            training_loss=[float(1 - explained / squares) for explained in solution.explained],
            validation_loss=[],
        )
        factors = regress(gamma, train.through(validation).moments, self.k)
        return FittedIPCA(self, {"gamma": gamma, "factors": factors}, (stage,))


def _normalise(
    gamma: Float64[np.ndarray, "L columns"], factors: Float64[np.ndarray, "months columns"], k: int
) -> Float64[np.ndarray, "L columns"]:
    """Rotate to Γ'Γ = I, with diagonal and descending factor second moments and positive means."""
    gamma, factors = orthonormalise(gamma, factors, k)
    factors = factors[:, :k]
    rotation = np.linalg.eigh(factors.T @ factors).eigenvectors[:, ::-1]
    gamma[:, :k] = gamma[:, :k] @ rotation * np.where(factors.mean(axis=0) @ rotation < 0, -1, 1)
    return gamma
