"""The contract between a model and the study: r ≈ β(z)'f, with β from the past alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from jaxtyping import Float

from cavb.errors import FitError, require
from cavb.panel import CrossSection, Formation, Window

Ending = Literal["converged", "stopped early", "hit its limit", "ran its steps"]


@dataclass(frozen=True)
class Stage:
    """How one optimisation within a fit ended. Each curve has a point for each check.

    `discriminator_loss` is 2 ln 2 when posterior draws cannot be told from Gaussian ones.
    """

    name: str
    ending: Ending
    steps: int
    best_step: int
    epochs: float
    seconds: float
    training_loss: list[float]
    validation_loss: list[float]
    discriminator_loss: list[float] = field(default_factory=list)


class FactorModel(Protocol):
    """All that the study needs from a fitted model."""

    @property
    def levels(self) -> tuple[float, ...]:
        """The probabilities of the model's quantiles; empty if it has none."""

    def loadings(self, formation: Formation) -> Float[np.ndarray, "N K"]: ...

    def factors(self, section: CrossSection) -> Float[np.ndarray, " K"]:
        """The factors implied by a month's returns, from all of its stocks or any subset."""

    def quantiles(
        self, formation: Formation, factors: Float[np.ndarray, " K"]
    ) -> Float[np.ndarray, "N J"]:
        """Each stock's return quantiles given the month's factors, in increasing order."""


@dataclass(frozen=True, eq=False)
class Fitted(FactorModel):
    """A fitted model is its settings, named arrays and JSON data, and nothing else."""

    model: "Model"
    arrays: dict[str, np.ndarray]
    stages: tuple[Stage, ...]
    info: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise FitError(f"the fit ended with values that are not finite in {name}")

    @property
    def levels(self) -> tuple[float, ...]:
        return ()

    def quantiles(
        self, formation: Formation, factors: Float[np.ndarray, " K"]
    ) -> Float[np.ndarray, "N J"]:
        return np.empty((len(formation.characteristics), 0))


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """Settings. `refit` adds a final fit on the training and the validation months together."""

    # Where a study's use of the model, such as its number of seeds, is not the usual one.
    usage: ClassVar[dict[str, Any]] = {}

    k: int = 5
    refit: bool = False

    def __post_init__(self) -> None:
        require(self.k >= 1, f"A model cannot have {self.k} factors. Ask for one or more.")

    @property
    def is_random(self) -> bool:
        """Whether the seed matters. If not, a study fits the model once whatever `seeds` is."""
        return True

    @property
    @abstractmethod
    def fitted_class(self) -> type[Fitted]: ...

    @abstractmethod
    def check(self, train: Window, validation: Window) -> None:
        """Refuse, before any work is done, a window that these settings cannot fit."""

    @abstractmethod
    def fit(self, train: Window, validation: Window, seed: int) -> Fitted:
        """Learn from `train`, using `validation` only to stop. Raises `FitError` on failure."""

    def _require_positive(self, *names: str, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            values = np.asarray(value, float)
            allowed = np.isfinite(values) & ((values >= 0) if or_zero else (values > 0))
            bound = "zero or more" if or_zero else "above zero"
            require(allowed.all(), f"{name} = {value} does not work. Make it {bound}.")
