"""Models: frozen settings that turn a window of the panel into a fitted model."""

from cavb.models.base import Fitted, Model, Stage
from cavb.models.ensemble import Ensemble
from cavb.models.registry import GROUPS, MODELS, PAPER_MODELS, default_model

__all__ = [
    "GROUPS",
    "MODELS",
    "PAPER_MODELS",
    "Ensemble",
    "Fitted",
    "Model",
    "Stage",
    "default_model",
]
