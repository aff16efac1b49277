"""A learner of residuals as a signal of returns."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from cavb.models.forecast.base import FittedForecaster
from cavb.panel import Past


@dataclass(frozen=True, eq=False)
class ResidualSignal:
    """A forecast of residuals, times the specific volatility that they were divided by."""

    fitted: FittedForecaster

    def __call__(self, past: Past) -> Float[np.ndarray, " N"]:
        if not len(past.ids):
            return np.zeros(0)
        earlier = past.earlier if self.fitted.model.settings.get("update") else ()
        output = self.fitted.predict(
            replace(past, earlier=tuple(m.of_residuals() for m in earlier))
        )
        return (output - output.mean()) * past.specific_volatility
