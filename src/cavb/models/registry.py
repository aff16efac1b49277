"""Every model by name. A model's file is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

from cavb.models.base import Model

_FIVE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)

# A name's class, and the settings in which it differs from that class's defaults.
PAPER_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "ipca": ("ipca:IPCA", {}),
    "cae": ("cae:CAE", {}),
    "agdl": ("agdl:AGDL", {}),
    "gan": ("gan:GAN", {}),
    "cqvae": ("cavb:CAVB", {"adversarial": False, "contrastive": 0.0, "levels": _FIVE_LEVELS}),
    "cavb": ("cavb:CAVB", {}),
    "cavb-no-avb": ("cavb:CAVB", {"adversarial": False}),
    "cavb-no-contrastive": ("cavb:CAVB", {"contrastive": 0.0}),
    "cavb-1step": ("cavb:CAVB", {"joint": True}),
}

MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    **PAPER_MODELS,
    "cavb-plus": ("plus:CAVBPlus", {}),
    "ca0": ("cae:CAE", {"hidden": ()}),
    "ca1": ("cae:CAE", {"hidden": (32,)}),
    "ca2": ("cae:CAE", {"hidden": (32, 16)}),
    "ca3": ("cae:CAE", {"hidden": (32, 16, 8)}),
}

# Names that stand for several models.
GROUPS = {"paper": list(PAPER_MODELS), "all": [*PAPER_MODELS, "cavb-plus"]}


def default_model(name: str) -> Model:
    path, settings = MODELS[name]
    return resolve_name(f"cavb.models.{path}")(**settings)
