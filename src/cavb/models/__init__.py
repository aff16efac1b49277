"""Models: frozen settings that turn a window of the panel into a fit.

`factor` and `forecast` have one file for each model, built from the parts in `linear` and
`networks`. `registry.py` names them, and `users` wraps a model from outside the package.
"""

from cavb.models.base import Fitted, Model, TrainingStage
from cavb.models.factor.base import FittedFactors, LatentFactorModel
from cavb.models.factor.ensemble import Ensemble
from cavb.models.forecast.base import Average, FittedForecaster, ForecastModel
from cavb.models.registry import GROUPS, MODELS, PAPER_MODELS, default_model

__all__ = [
    "GROUPS",
    "MODELS",
    "PAPER_MODELS",
    "Average",
    "Ensemble",
    "Fitted",
    "FittedFactors",
    "FittedForecaster",
    "ForecastModel",
    "LatentFactorModel",
    "Model",
    "TrainingStage",
    "default_model",
]
