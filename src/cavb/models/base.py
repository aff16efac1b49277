"""The contract between a model and the study: r ≈ β(z)'f, with β from the past alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import FitError, require
from cavb.panel import CrossSection, Formation, Window

Ending = Literal["converged", "stopped early", "hit its limit", "ran its steps"]

_EARLIER = "before_refit."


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
    """A fitted model is its settings, named arrays and JSON data, and nothing else.

    The array `factors` has those of its training and validation months.
    """

    model: "Model"
    arrays: dict[str, np.ndarray]
    stages: tuple[Stage, ...]
    info: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise FitError(f"the fit ended with values that are not finite in {name}")

    @property
    def before_refit(self) -> "Fitted":
        """The fit that has not trained on the validation months, on which things are tuned."""
        if not self.model.refit:
            return self
        arrays = {
            name.removeprefix(_EARLIER): array
            for name, array in self.arrays.items()
            if name.startswith(_EARLIER)
        }
        return type(self)(replace(self.model, refit=False), arrays, (), self.info[_EARLIER])

    @property
    def slopes(self) -> Float64[np.ndarray, "P+1 K"]:
        """Of the loadings on the characteristics and a constant; NaN if the fit did not keep them.

        They show from a month's moments alone whether its loadings varied.
        """
        if "slopes" in self.arrays:
            return self.arrays["slopes"]
        return np.full((len(self.arrays["columns"]) + 1, self.model.k), np.nan)

    def identified_part(
        self,
        factors: Float64[np.ndarray, "months K"],
        grams: Float64[np.ndarray, "months K K"],
        target: Float64[np.ndarray, "K K"],
    ) -> Float64[np.ndarray, "months K"]:
        """What of these months' factors is safe on the loadings of the `target` month.

        That is all of a network's, which fade where a regression's would explode.
        """
        return factors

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
    # Whether it runs on JAX, and so in a worker process and perhaps on a GPU.
    compiled: ClassVar[bool] = False

    k: int = 5
    refit: bool = False

    def __post_init__(self) -> None:
        require(self.k >= 1, f"A model cannot have {self.k} factors. Ask for one or more.")

    @property
    def is_random(self) -> bool:
        """Whether the seed matters. If not, a study fits the model once whatever `seeds` is."""
        return True

    @property
    def memory(self) -> int:
        """The months of macro history that its loadings read."""
        return 0

    @property
    @abstractmethod
    def fitted_class(self) -> type[Fitted]: ...

    @abstractmethod
    def check(self, train: Window, validation: Window) -> None:
        """Refuse, before any work is done, a window that these settings cannot fit."""

    def fit(
        self, train: Window, validation: Window, seed: int, first: Fitted | None = None
    ) -> Fitted:
        """Learn from `train`, using `validation` only to stop. Raises `FitError` on failure.

        `first` is this fit without its refit, if that has been made already.
        """
        seen = train.through(validation)
        fitted = first or self._fit_once(train, validation, seed, earlier=())
        if self.refit:
            fitted = self._fit_again(fitted, seen, validation, seed)
        if "factors" not in fitted.arrays:  # Some models have them as a by-product.
            fitted.arrays["factors"] = np.array([fitted.factors(month) for month in seen])
        return fitted

    def _fit_again(self, first: Fitted, seen: Window, validation: Window, seed: int) -> Fitted:
        final = self._fit_once(seen, validation, seed, first.stages)
        again = (replace(stage, name=f"{stage.name} refit") for stage in final.stages)
        arrays = final.arrays | {_EARLIER + name: array for name, array in first.arrays.items()}
        info = final.info | {_EARLIER: first.info}
        return replace(final, arrays=arrays, stages=(*first.stages, *again), info=info)

    @abstractmethod
    def _fit_once(
        self, train: Window, validation: Window, seed: int, earlier: tuple[Stage, ...]
    ) -> Fitted:
        """In a refit, `earlier` has the first fit's stages, and `validation` is within `train`."""

    def _require_positive(self, *names: str, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            values = np.asarray(value, float)
            allowed = np.isfinite(values) & ((values >= 0) if or_zero else (values > 0))
            bound = "zero or more" if or_zero else "above zero"
            require(allowed.all(), f"{name} = {value} does not work. Make it {bound}.")
