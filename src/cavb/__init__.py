"""Latent factor models of stock returns: fit them, race them out of sample, trade them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cavb.errors import CavbError as CavbError

if TYPE_CHECKING:
    from cavb.api import *  # noqa: F403

__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `cavb --help` and the workers do not pay for it.
    if name not in _API:
        raise AttributeError(f"module 'cavb' has no attribute {name!r}")
    return getattr(import_module("cavb.api"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_API])


_API = (
    "Forecast",
    "Model",
    "Study",
    "check",
    "demo",
    "fit",
    "ipca_tests",
    "load",
    "load_model",
    "predict",
    "prepare",
    "run",
    "simulate",
)
