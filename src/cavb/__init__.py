"""Models of stock returns: fit them, race them out of sample, trade them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cavb.errors import CavbError as CavbError

if TYPE_CHECKING:
    from cavb.api import *  # noqa: F403

__version__ = "0.4.0"


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `cavb --help` and the workers do not pay for it.
    if name in _API:
        return getattr(import_module("cavb.api"), name)
    if name[:1].isupper() and name in _catalogue().ESTIMATORS:
        return _catalogue().estimator_class(name)
    raise AttributeError(f"module 'cavb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *_API, *_catalogue().ESTIMATORS])


def _catalogue() -> Any:
    return import_module("cavb.api.estimators.catalogue")


_API = (
    "Comparison",
    "Description",
    "Forecast",
    "Model",
    "Study",
    "check",
    "compare",
    "demo",
    "describe",
    "fit",
    "ipca_tests",
    "load",
    "load_model",
    "predict",
    "prepare",
    "run",
    "simulate",
)
