"""An estimator's parameters, kept as scikit-learn keeps them: unchecked until they are used."""

from copy import deepcopy
from dataclasses import asdict
from typing import Any, ClassVar, Self

from cavb.data import DataSettings
from cavb.models import Model
from cavb.models.factor.base import FactorSettings
from cavb.settings.options import reject_unknown
from cavb.settings.study import PipelineSettings, StudySettings

# The options of a study that also bear on one fit of any model.
_OF_A_STUDY = ("seed", "min_coverage", "keep_binary")


def model_defaults(model: Model) -> dict[str, Any]:
    """The parameters that belong to the model, and so go with it into a study."""
    own = {name: value for name, value in model.settings.items() if name != "k"}
    pipeline = asdict(PipelineSettings()) | model.pipeline
    used = ["seeds", "premium"] if isinstance(model, FactorSettings) else ["seeds"]
    factors = {"n_factors": model.k} if model.k else {}
    return factors | own | {"refit": True} | {name: pipeline[name] for name in used}


def option_defaults(model: Model) -> dict[str, Any]:
    """The parameters that are options of `cavb.run`, which a study sets for all its models."""
    names = [*_OF_A_STUDY]
    if isinstance(model, FactorSettings):
        names.append("premium_months")
    if "factor_file" in model.series:
        names.append("factor_file")
    study = asdict(StudySettings())
    return {"val_months": None} | {name: study[name] for name in names} | asdict(DataSettings())


class Parameters:
    """The class has each parameter's default as an attribute, and an instance has those given."""

    # The model's name in the registry, and the two kinds of parameter with their defaults.
    _name: ClassVar[str]
    _model_defaults: ClassVar[dict[str, Any]]
    _option_defaults: ClassVar[dict[str, Any]]

    def __init__(self, **parameters: Any) -> None:
        self.set_params(**parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every parameter by name, with its default if it was not given.

        Parameters
        ----------
        deep : Ignored. scikit-learn passes it.
        """
        return {name: getattr(self, name) for name in self._model_defaults | self._option_defaults}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters for the next `fit`, and return the estimator.

        Parameters
        ----------
        **parameters : New values, by the names that `get_params` gives.
        """
        reject_unknown(parameters, self.get_params(), f"parameter of {type(self).__name__}")
        vars(self).update(parameters)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**deepcopy(self._given()))

    def __repr__(self) -> str:
        shown = (f"{name}={_brief(value)}" for name, value in self._given().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name in vars(self)}

    def _model_table(self) -> dict[str, Any]:
        """What was given for the model but its number of factors, as in a TOML file's table."""
        own = self._model_defaults.keys() - {"n_factors"}
        return {name: value for name, value in self._given().items() if name in own}

    def _options(self) -> dict[str, Any]:
        """What was given of the options of `cavb.run`. None stands for an option's default."""
        given = self._given().items()
        return {name: v for name, v in given if name in self._option_defaults and v is not None}


def _brief(value: Any) -> str:
    return f"<{type(value).__name__}>" if hasattr(value, "columns") else repr(value)
