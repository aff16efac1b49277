"""A forecast as a sum of signals, with what a model takes from the whole month held still."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float64

from cavb.contracts import Forecaster
from cavb.models import Average
from cavb.models.blend import Blend, BlendedForecast, Signal, standardised
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import Past
from cavb.study.blends.forecaster import UsersBlend


class Term(NamedTuple):
    """A `signal` times its `slope`. One that `is_ours` runs none of a user's code."""

    slope: float
    signal: Signal
    is_ours: bool


@dataclass(frozen=True)
class Viewed:
    """A signal that reads only the first columns of the past, which its `view` gives it."""

    signal: Signal
    view: Callable[[Past], Past]

    def __call__(self, past: Past) -> np.ndarray:
        return self.signal(self.view(past))


def terms(forecaster: Forecaster, past: Past) -> Iterator[Term]:
    """They add up to the forecast, but for a constant."""
    if isinstance(forecaster, UsersBlend):
        yield from _of_members(forecaster, past)
    elif isinstance(forecaster, FactorForecaster):
        yield from _of_factors(forecaster, past)
    elif isinstance(forecaster, Average):
        for fitted in forecaster.members:
            yield Term(1 / len(forecaster.members), fitted.predict, fitted.model.storable)
    else:
        yield Term(1, forecaster.predict, False)


def _of_factors(forecaster: FactorForecaster, past: Past) -> Iterator[Term]:
    model, share = forecaster.model, 1 / len(forecaster.model.members)
    premium = _times(model.loadings, forecaster.forecast(past).premia)
    if not forecaster.own:
        yield Term(1, premium, model.members[0].model.storable)
    for member, own in zip(model.members, forecaster.own, strict=False):
        held_still = member.own_forecaster(premium)
        if not (isinstance(own, Blend) and isinstance(held_still, Blend)):
            yield Term(share, own.predict, False)
            continue
        made = own.forecast(past)
        for slope, signal in _slopes(made, held_still):
            yield Term(share * slope, signal, True)
        if own.loadings:
            yield Term(share, _times(own.loadings, _along_loadings(made)), True)


def _of_members(blend: UsersBlend, past: Past) -> Iterator[Term]:
    for slope, member in _slopes(blend.forecast(past), blend):
        signed = member.source.sign * slope
        if member.forecaster is None:
            yield Term(signed, itemgetter(member.source.name), True)
            continue
        for term in terms(member.forecaster, member.view(past)):
            yield Term(signed * term.slope, Viewed(term.signal, member.view), term.is_ours)


def _slopes(made: BlendedForecast, blend: Blend) -> Iterator[tuple[float, Any]]:
    """Each signal that counts, with the forecast's slope on it before it is standardised."""
    for weight, signal in zip(made.weights, blend.signals.values(), strict=True):
        if weight and standardised(values := signal(made.past)).any():
            yield made.scale * weight / np.nanstd(values), signal


def _along_loadings(made: BlendedForecast) -> Float64[np.ndarray, " K"]:
    """A blend gives its part along the loadings another scale. These slopes make the difference."""
    rest = made.contributions.sum(axis=1) - made.scale * made.signals @ made.weights
    return np.linalg.lstsq(made.loadings - made.loadings.mean(axis=0), rest, rcond=1e-6)[0]


def _times(loadings: Callable[[Past], np.ndarray], slopes: np.ndarray) -> Signal:
    return lambda past: loadings(past) @ slopes
