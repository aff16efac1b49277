"""Every model by name. A model's file is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any

from cavb.models.base import Model

_FIVE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)

# A name's class, and the settings in which it differs from that class's defaults.
PAPER_MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "ipca": ("factor.ipca:IPCA", {}),
    "cae": ("factor.cae:CAE", {}),
    "agdl": ("factor.agdl:AGDL", {}),
    "gan": ("factor.gan:GAN", {}),
    "cqvae": (
        "factor.cavb:CAVB",
        {"adversarial": False, "contrastive": 0.0, "levels": _FIVE_LEVELS},
    ),
    "cavb": ("factor.cavb:CAVB", {}),
    "cavb-no-avb": ("factor.cavb:CAVB", {"adversarial": False}),
    "cavb-no-contrastive": ("factor.cavb:CAVB", {"contrastive": 0.0}),
    "cavb-1step": ("factor.cavb:CAVB", {"joint": True}),
}

# The benchmarks that a referee asks for.
RIVALS: dict[str, tuple[str, dict[str, Any]]] = {
    "ols": ("forecast.linear:OLS", {}),
    "ridge": ("forecast.linear:Ridge", {}),
    "gbm": ("forecast.gbm:GBM", {}),
    "mlp": ("forecast.mlp:MLP", {}),
    "sdf-linear": ("forecast.sdf_linear:SDFLinear", {}),
    "sdf-random": ("forecast.sdf_random:SDFRandom", {}),
    "sdf-net": ("forecast.sdf_net:SDFNet", {}),
    "pca": ("factor.pca:PCA", {}),
    "rp-pca": ("factor.pca:RPPCA", {}),
}

MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    **PAPER_MODELS,
    **RIVALS,
    "observed": ("factor.observed:Observed", {}),
    "cavb-plus": ("factor.plus:CAVBPlus", {}),
    "cavb-alpha": ("alpha.model:CAVBAlpha", {}),
    "ridge-random": ("forecast.ridge_random:RidgeRandom", {}),
    "ca0": ("factor.cae:CAE", {"hidden": ()}),
    "ca1": ("factor.cae:CAE", {"hidden": (32,)}),
    "ca2": ("factor.cae:CAE", {"hidden": (32, 16)}),
    "ca3": ("factor.cae:CAE", {"hidden": (32, 16, 8)}),
}

# Names that stand for several models. `observed` is in none, since it needs a factor file.
GROUPS = {"paper": list(PAPER_MODELS), "all": [*PAPER_MODELS, "cavb-plus"], "rivals": list(RIVALS)}


def default_model(name: str) -> Model:
    path, settings = MODELS[name]
    return resolve_name(f"cavb.models.{path}")(**settings)
