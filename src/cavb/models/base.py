"""What every model has: settings that can be fitted, and a fit that can be stored."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from cavb.errors import FitError, require
from cavb.panel import Past, Window

Ending = Literal["converged", "stopped early", "hit its limit", "ran its steps"]
# By the name of a study's table, some of its columns.
Diagnostics = dict[str, dict[str, Any]]

_EARLIER = "before_refit."


@dataclass(frozen=True)
class TrainingStage:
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


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fitted model: its settings, named arrays and JSON data, which is all that is stored.

    If the fit tuned itself, `info["trials"]` lists the `settings` that it tried, each with its
    validation `score` and whether it was `chosen`.
    """

    model: "Model"
    arrays: dict[str, np.ndarray]
    stages: tuple[TrainingStage, ...]
    info: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise FitError(f"the fit ended with values that are not finite in {name}")

    @property
    def before_refit(self) -> Self:
        """The fit that has not trained on the validation months, on which things are tuned."""
        if not self.model.refit:
            return self
        arrays = {
            name.removeprefix(_EARLIER): array
            for name, array in self.arrays.items()
            if name.startswith(_EARLIER)
        }
        return type(self)(replace(self.model, refit=False), arrays, (), self.info[_EARLIER])

    def diagnostics(self, past: Past) -> Diagnostics:
        """What only this kind of model can show about itself, on some stocks of a test month."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A model's settings. `refit` adds a final fit on the training and validation months together.

    With `history`, it is given the history features as further characteristics.

    A new model extends `LatentFactorModel` or `ForecastModel`, and gets a line in `registry.py`.
    """

    # What it is, in a line of the report.
    description: ClassVar[str] = ""
    # Its defaults for the later stages, such as its number of seeds, where those are unusual.
    pipeline: ClassVar[dict[str, Any]] = {}
    # Whether it runs on JAX, and so in a worker process and perhaps on a GPU.
    compiled: ClassVar[bool] = False
    # Whether a fit is only arrays and JSON data. If not, it is never written to a file.
    storable: ClassVar[bool] = True
    # The number of factors that a study sets, in the models that have one.
    k = 0

    refit: bool = False
    history: bool = False

    def __post_init__(self) -> None:  # noqa: B027
        """Refuse settings that cannot work."""

    @property
    def settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return replace(self, **changes)

    @property
    def caveat(self) -> str:
        """Where it is not the published model, as the end of a sentence that its name begins."""
        return ""

    @property
    def is_random(self) -> bool:
        """Whether the seed matters. If not, a study fits the model once whatever `seeds` is."""
        return True

    @property
    def series(self) -> set[str]:
        """The monthly tables that it reads if they are given: macro, portfolios or factor_file."""
        return set()

    @property
    def reads_history(self) -> bool:
        """Whether it must be given the panel with the history."""
        return self.history

    @property
    def memory(self) -> int:
        """The earlier months that it reads to forecast one."""
        return 0

    @property
    @abstractmethod
    def fitted_class(self) -> type[Fitted]: ...

    def check(self, train: Window, validation: Window) -> None:  # noqa: B027
        """Refuse, before any work is done, a window that these settings cannot fit."""

    def fit(
        self, train: Window, validation: Window, seed: int, first: Fitted | None = None
    ) -> Fitted:
        """Learn from `train`, using `validation` only to stop and to tune.

        `first` is this fit without its refit, if that has been made already. Raises `FitError`.
        """
        train = replace(train, panel=(validation := validation.without_later_months()).panel)
        fitted = first or self._fit_once(train, validation, seed, first=None)
        if self.refit:
            fitted = self._fit_again(fitted, train.through(validation), validation, seed)
        return self._completed(fitted, train.through(validation))

    def _fit_again(self, first: Fitted, seen: Window, validation: Window, seed: int) -> Fitted:
        final = self._fit_once(seen, validation, seed, first)
        again = (replace(stage, name=f"{stage.name} refit") for stage in final.stages)
        arrays = final.arrays | {_EARLIER + name: array for name, array in first.arrays.items()}
        info = final.info | {_EARLIER: first.info}
        return replace(final, arrays=arrays, stages=(*first.stages, *again), info=info)

    @abstractmethod
    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        """In a refit, `first` is the fit before it, and `validation` lies within `train`."""

    def _completed(self, fitted: Any, seen: Window) -> Fitted:
        """The fit, with anything that is worked out only once it is final."""
        return fitted

    def _require_positive(self, *names: str, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            values = np.asarray(value, float)
            allowed = np.isfinite(values) & ((values >= 0) if or_zero else (values > 0))
            bound = "zero or more" if or_zero else "above zero"
            require(allowed.all(), f"{name} = {value} does not work. Make it {bound}.")
