"""The three kinds of user's model: a forecaster, a scikit-learn regressor and a factor model."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from cavb.contracts import Forecaster
from cavb.errors import FitError
from cavb.models.base import Fitted
from cavb.models.factor.base import FactorSettings, FittedFactors
from cavb.models.forecast.base import FittedForecaster
from cavb.models.users.base import UsersFit, UsersModel, checked
from cavb.panel import CrossSection, Past, Window


class FittedUsersForecaster(UsersFit, FittedForecaster):
    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.for_stocks("predict", past, 1) if len(past.ids) else np.zeros(0)


@dataclass(frozen=True, kw_only=True)
class UsersForecaster(UsersModel):
    """An object with `predict(past)`, and perhaps `fit(train)`."""

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedUsersForecaster


class FittedRegressor(UsersFit, FittedForecaster):
    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        inputs = past.characteristics[:, self.arrays["columns"]].astype(np.float64)
        return checked(
            "predict", self.call("predict", inputs) if len(inputs) else [], len(inputs), 1
        )


@dataclass(frozen=True, kw_only=True)
class Regressor(UsersModel):
    """A scikit-learn regressor of next month's return on the ranked characteristics."""

    description = "Your own regressor of returns on the ranked characteristics"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedRegressor

    @property
    def series(self) -> set[str]:
        return set()

    @property
    def memory(self) -> int:
        return 0

    def _copy(self, changes: dict[str, Any]) -> Any:
        """Unfitted. With a warm start, one that was fitted before would keep what it saw then."""
        copy = super()._copy(changes)
        return copy.__sklearn_clone__() if hasattr(copy, "__sklearn_clone__") else copy

    def _train(self, copy: Any, train: Window, validation: Window) -> None:
        copy.fit(*(values.astype(np.float64) for values in train.observations()))


class FittedUsersFactors(UsersFit, FittedFactors):
    """The loadings are divided by `units`, powers of ten that bring each column to about one.

    A regression on columns of very different sizes would lose the small ones to rounding.
    """

    @cached_property
    def _latest(self) -> list[tuple[Past, np.ndarray]]:
        return []

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        if not len(past.ids):
            return np.zeros((0, self.k))
        # Some of a month's stocks keep the loadings that they had among all of them.
        for whole, loadings in self._latest:
            if whole.month == past.month:
                rows = np.isin(whole.ids, past.ids)
                if np.array_equal(whole.characteristics[rows], past.characteristics):
                    return loadings[rows]
        loadings = self.for_stocks("loadings", past, 2) / self.arrays.get("units", 1)
        if not np.isfinite(loadings).all():
            raise FitError(f"its loadings for {past.date:%Y-%m} are not all finite")
        self._latest[:] = [(past, loadings)]
        return loadings

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        if not month.moments.count:
            return np.zeros(self.k)
        if not self._has("factors"):
            return super().factors(month)
        factors = checked("factors", np.ravel(self.call("factors", month)), self.k, 1)
        return factors * self.arrays["units"]

    def own_forecaster(self, premium: Callable[[Past], np.ndarray]) -> Forecaster | None:
        return self if self._has("predict") else None

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.for_stocks("predict", past, 1) if len(past.ids) else np.zeros(0)

    def _has(self, method: str) -> bool:
        return callable(getattr(self.info["fitted"], method, None))


@dataclass(frozen=True, kw_only=True)
class UsersFactorModel(UsersModel, FactorSettings):
    """An object with `loadings(past)`, and perhaps `fit`, `factors(month)` and `predict(past)`."""

    description = "Your own factor model"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedUsersFactors

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        fitted: Any = super()._fit_once(train, validation, seed, first)
        latest = [month.past for month in train if len(month.ids)][-1]
        sizes = np.sqrt((deepcopy(fitted).loadings(latest) ** 2).mean(axis=0))
        fitted.arrays["units"] = 10 ** np.log10(np.where(sizes > 0, sizes, 1)).round()
        fitted.info["k"] = len(sizes)
        return fitted

    def _completed(self, fitted: FittedFactors, seen: Window) -> Fitted:
        # By a copy, so that the user's object has not seen the months that it is tuned on.
        fitted.arrays.update(super()._completed(deepcopy(fitted), seen).arrays)
        return fitted
