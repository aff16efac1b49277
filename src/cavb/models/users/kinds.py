"""The three kinds of user's model: a forecaster, a scikit-learn regressor and a factor model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from cavb.errors import FitError
from cavb.models.base import Fitted
from cavb.models.factor.base import FactorSettings, FittedFactors
from cavb.models.forecast.base import FittedForecaster
from cavb.models.users.base import UsersFit, UsersModel, checked
from cavb.panel import CrossSection, Past, Window


class FittedUsersForecaster(UsersFit, FittedForecaster):
    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        if not len(past.ids):
            return np.zeros(0)
        return checked("predict", self.call("predict", self._input(past)), len(past.ids), 1)

    def _input(self, past: Past) -> Any:
        return past


@dataclass(frozen=True, kw_only=True)
class UsersForecaster(UsersModel):
    """An object with `predict(past)`, and perhaps `fit(train)`."""

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedUsersForecaster


class FittedRegressor(FittedUsersForecaster):
    def _input(self, past: Past) -> Any:
        return past.characteristics[:, self.arrays["columns"]].astype(np.float64)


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

    def _train(self, copy: Any, train: Window, validation: Window) -> None:
        copy.fit(*(values.astype(np.float64) for values in train.observations()))


class FittedUsersFactors(UsersFit, FittedFactors):
    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        if not len(past.ids):
            return np.zeros((0, self.k))
        loadings = checked("loadings", self.call("loadings", past), len(past.ids), 2)
        if not np.isfinite(loadings).all():
            raise FitError(f"its loadings for {past.date:%Y-%m} are not all finite")
        return loadings

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        if not month.moments.count:
            return np.zeros(self.k)
        if not callable(getattr(self.info["fitted"], "factors", None)):
            return super().factors(month)
        return checked("factors", np.ravel(self.call("factors", month)), self.k, 1)


@dataclass(frozen=True, kw_only=True)
class UsersFactorModel(UsersModel, FactorSettings):
    """An object with `loadings(past)`, and perhaps `fit(train)` and `factors(month)`."""

    description = "Your own factor model"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedUsersFactors

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        fitted: Any = super()._fit_once(train, validation, seed, first)
        latest = [month.past for month in train if len(month.ids)][-1]
        fitted.info["k"] = fitted.loadings(latest).shape[1]
        return fitted
