"""What the wrappers of users' models share: copies, settings, seeds and their errors."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Self

import numpy as np

from cavb.errors import FitError, SettingsError
from cavb.models.base import Fitted, Model
from cavb.models.users.copying import Plain, changed_copy, parameters
from cavb.panel import Past, Window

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


def validation_argument(given: Any) -> str | None:
    """The name by which its `fit` takes the validation months, if it does."""
    takes = list(signature(given.fit).parameters.values())[1:] if hasattr(given, "fit") else []
    named = (p for p in takes if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return next((p.name for p in named if p.default is p.empty or p.name.startswith("val")), None)


def in_order_of(ids: np.ndarray, values: Any) -> Any:
    """A dictionary or a pandas object that is labelled by id, with NaN for a stock that it lacks.

    Anything else is taken to be in the stocks' order already.
    """
    if isinstance(values, Mapping):
        by_id = {str(label): value for label, value in values.items()}
        return [by_id.get(each, np.nan) for each in ids]
    if not hasattr(values, "reindex"):
        return values
    labelled, stocks = values.set_axis(values.index.astype(str)), set(ids.tolist())
    if set(values.index) == set(range(len(ids))) and set(labelled.index) != stocks:
        return values.sort_index()  # Its labels are positions.
    return values if stocks.isdisjoint(labelled.index) else labelled.reindex(ids)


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

    def for_stocks(self, method: str, past: Past, dimensions: int) -> np.ndarray:
        """What a method gives for each of `past.ids`."""
        values = self.call(method, past)
        with users_code(method):
            values = in_order_of(past.ids, values)
        return checked(method, values, len(past.ids), dimensions)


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
    def settings(self) -> dict[str, Any]:
        """Those that are not plain data stand as the name of their type."""
        ours = {"refit": self.refit, "history": self.history}
        values = (parameters(self.given) | self.changes | ours).items()
        return {name: v if isinstance(v, Plain) else type(v).__name__ for name, v in values}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        own = self.changes | dict(changes)
        refit, history = (bool(own.pop(name, getattr(self, name))) for name in ("refit", "history"))
        return replace(self, refit=refit, history=history, changes=own)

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
        return [name for name in parameters(self.given) if name.rpartition("__")[2] in _SEEDS]

    def _copy(self, changes: dict[str, Any]) -> Any:
        return changed_copy(self.given, self.changes | changes)

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        """The study's seed is added to any that the user has set."""
        own = parameters(self.given) | self.changes
        seeds = {name: own[name] or 0 for name in self._seed_names}
        with users_code("fit"):
            copy = self._copy(
                {n: v + seed for n, v in seeds.items() if isinstance(v, int | np.integer)}
            )
            self._train(copy, train, validation)
        return self.fitted_class(self, {"columns": train.columns}, (), {"fitted": copy})

    def _train(self, copy: Any, train: Window, validation: Window) -> None:
        if not hasattr(copy, "fit"):
            return
        if name := validation_argument(copy):
            copy.fit(train.without_later_months(), **{name: validation})
        else:
            copy.fit(train.without_later_months())
