"""Models from outside the package. Each is wrapped so that a study treats it as one of its own."""

from inspect import signature
from typing import Any

from cavb.errors import require
from cavb.models.users.base import UsersModel, validation_argument
from cavb.models.users.kinds import Regressor, UsersFactorModel, UsersForecaster

__all__ = ["UsersModel", "wrap"]


def wrap(name: str, model: Any) -> UsersModel:
    """By what it can do: a factor model has `loadings`, and a forecaster has `predict`."""
    require(
        not isinstance(model, type),
        f"{name} is given as a class.\nGive an instance: {getattr(model, '__name__', '')}().",
    )
    require(
        hasattr(model, "loadings") or hasattr(model, "predict") or hasattr(model, "get_params"),
        f"{name} is a {type(model).__name__}, which has neither `predict` nor `loadings`.\n"
        "Give a scikit-learn regressor, or an object with predict(past) or loadings(past).",
    )
    has_loadings = callable(getattr(model, "loadings", None))
    if not has_loadings and _is_regressor(model):
        require(
            not hasattr(model, "predict_proba"),
            f"{name} is a classifier, and returns are numbers.\nGive a regressor.",
        )
        return Regressor(given=model)
    kind = UsersFactorModel if has_loadings else UsersForecaster
    # One that asks for the validation months has its own use for them.
    return kind(given=model, refit=not validation_argument(model))


def _is_regressor(model: Any) -> bool:
    """Whether its `fit` takes a table and a target, and not windows of months."""
    takes = (
        [each.lower() for each in signature(model.fit).parameters] if hasattr(model, "fit") else []
    )
    if takes[:2] == ["x", "y"]:
        return True
    return hasattr(model, "get_params") and len(takes) > 1 and not takes[0].startswith("train")
