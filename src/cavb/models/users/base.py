"""What the wrappers of users' models share: copies, settings, seeds and their errors."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Self

import numpy as np

from cavb.errors import FitError, SettingsError
from cavb.models.base import Fitted, Model
from cavb.panel import Window

_SEEDS = ("seed", "random_state")
_ALL_MONTHS = 12_000


@contextmanager
def users_code(method: str) -> Iterator[None]:
    """Turns an exception into a `FitError` that has its traceback."""
    try:
        yield
    except Exception as error:
        frames = traceback.format_exception(error.with_traceback(_theirs(error)))
        raise FitError(f"its {method} raised an exception:\n{''.join(frames).rstrip()}") from error


def _theirs(error: Exception) -> Any:
    """The traceback from where the wrappers end."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals["__name__"].startswith(__package__):
        frames = frames.tb_next
    return frames


def checked(method: str, values: Any, rows: int, dimensions: int) -> np.ndarray:
    """What a user's method gave, as an array of so many rows."""
    with users_code(method):
        array = np.array(values, np.float64)
    if array.ndim == 1 and dimensions == 2:
        array = array[:, None]
    elif array.shape == (rows, 1) and dimensions == 1:
        array = array[:, 0]
    if array.ndim != dimensions or len(array) != rows:
        raise FitError(f"its {method} gave the shape {array.shape}, where {rows} rows were due")
    return array


@dataclass(frozen=True, eq=False)
class UsersFit(Fitted):
    """`info["fitted"]` is the user's object, after its fit."""

    def call(self, method: str, argument: Any) -> Any:
        with users_code(method):
            return getattr(self.info["fitted"], method)(argument)


@dataclass(frozen=True, kw_only=True)
class UsersModel(Model):
    """`given` is never changed: each fit is of a copy, with the `changes` that were asked for."""

    description = "Your own model"
    pipeline = {"rules": True}  # noqa: RUF012
    storable = False

    given: Any = field(compare=False)
    changes: dict[str, Any] = field(default_factory=dict, hash=False)
    refit: bool = True

    def __post_init__(self) -> None:
        try:
            self._copy({})
        except Exception as error:
            raise SettingsError(
                f"{type(self.given).__name__} cannot be copied for each window: {error}\n"
                "Open any file or connection in its fit, and not before."
            ) from error

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    @property
    def parameters(self) -> dict[str, Any]:
        """By scikit-learn's convention, or else its public attributes."""
        if hasattr(self.given, "get_params"):
            return self.given.get_params()
        values = {name: getattr(self.given, name) for name in dir(self.given) if name[0] != "_"}
        return {name: value for name, value in values.items() if not callable(value)}

    @property
    def settings(self) -> dict[str, Any]:
        """Those that are not plain data stand as the name of their type."""
        plain = bool | int | float | str | None
        values = (self.parameters | self.changes | {"refit": self.refit}).items()
        return {name: v if isinstance(v, plain) else type(v).__name__ for name, v in values}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        own = self.changes | dict(changes)
        return replace(self, refit=bool(own.pop("refit", self.refit)), changes=own)

    @property
    def is_random(self) -> bool:
        return bool(self._seed_names)

    @property
    def series(self) -> set[str]:
        return {"macro", "portfolios", "factor_file"}

    @property
    def memory(self) -> int:
        return _ALL_MONTHS

    @property
    def _seed_names(self) -> list[str]:
        return [name for name in self.parameters if name.rpartition("__")[2] in _SEEDS]

    def _copy(self, changes: dict[str, Any]) -> Any:
        copy, changes = deepcopy(self.given), self.changes | changes
        if hasattr(copy, "set_params"):
            copy.set_params(**changes)
        else:
            for name, value in changes.items():
                object.__setattr__(copy, name, value)  # It may be a frozen dataclass.
        return copy

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        """The study's seed is added to any that the user has set."""
        own = self.parameters | self.changes
        seeds = {name: own[name] or 0 for name in self._seed_names}
        with users_code("fit"):
            copy = self._copy({n: v + seed for n, v in seeds.items() if isinstance(v, int)})
            self._train(copy, train, validation)
        return self.fitted_class(self, {"columns": train.columns}, (), {"fitted": copy})

    def _train(self, copy: Any, train: Window, validation: Window) -> None:
        if not hasattr(copy, "fit"):
            return
        if "validation" in signature(copy.fit).parameters:
            copy.fit(train.without_later_months(), validation=validation)
        else:
            copy.fit(train.without_later_months())
