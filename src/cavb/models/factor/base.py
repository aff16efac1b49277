"""What every factor model has, beside its `loadings` and `factors`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import FactorModel, Forecaster
from cavb.errors import require
from cavb.models.base import Fitted, Model
from cavb.panel import CrossSection, Past, Window
from cavb.panel.moments import pseudo_inverse, with_constant

SLOPE_MONTHS = 12


class FittedFactors(Fitted, FactorModel):
    """A fitted factor model. The array `factors` has those of its training and validation months,
    and `columns` marks the characteristics that it was given."""

    @abstractmethod
    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]: ...

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """Unless a model has its own way, the month's regression of returns on the loadings."""
        observed = ~np.isnan(month.returns)
        loadings = self.loadings(month.past)[observed].astype(np.float64)
        return pseudo_inverse(loadings.T @ loadings) @ (month.returns[observed] @ loadings)

    def own_forecaster(self, premium: Callable[[Past], np.ndarray]) -> Forecaster | None:
        """A new one, if its expected returns are not those of its `premium`, β'λ."""
        return None

    @property
    def k(self) -> int:
        """The number of factors. A model that has no such setting records it in `info`."""
        return self.model.k or self.info["k"]

    @property
    def slopes(self) -> Float64[np.ndarray, "P+1 K"]:
        """Of the loadings on the characteristics and a constant; NaN if the fit did not keep them.

        They show from a month's moments alone whether its loadings varied.
        """
        if "slopes" in self.arrays:
            return self.arrays["slopes"]
        return np.full((len(self.arrays["columns"]) + 1, self.k), np.nan)

    def identified_part(
        self,
        factors: Float64[np.ndarray, "months K"],
        grams: Float64[np.ndarray, "months K K"],
        target: Float64[np.ndarray, "K K"],
    ) -> Float64[np.ndarray, "months K"]:
        """What of these months' factors is safe on the loadings of the `target` month.

        That is all of a network's, which fade where a regression's would explode.
        """
        return factors

    @property
    def levels(self) -> tuple[float, ...]:
        """The probabilities of the model's quantiles; empty if it has none."""
        return ()

    def quantiles(self, past: Past, factors: Float[np.ndarray, " K"]) -> Float[np.ndarray, "N J"]:
        """Each stock's return quantiles given the month's factors, in increasing order."""
        return np.empty((len(past.characteristics), 0))


@dataclass(frozen=True, kw_only=True)
class FactorSettings(Model):
    """The settings of a model whose fit is a `FittedFactors`."""

    def _completed(self, fitted: FittedFactors, seen: Window) -> Fitted:
        if "factors" not in fitted.arrays:  # Some models have them as a by-product.
            fitted.arrays["factors"] = np.array([fitted.factors(month) for month in seen])
        return fitted


@dataclass(frozen=True, kw_only=True)
class LatentFactorModel(FactorSettings):
    """A factor model that finds `k` factors of its own."""

    k: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.k >= 1, f"A model cannot have {self.k} factors. Ask for one or more.")


def linear_slopes(fitted: FittedFactors, train: Window) -> Float64[np.ndarray, "P+1 K"]:
    """The regression of the loadings on Z, in months spread evenly over the training rows."""
    rows = train.moments.count.cumsum()
    places = np.unique(rows.searchsorted(np.linspace(1, rows[-1], SLOPE_MONTHS)))
    used = np.append(train.columns, True)
    gram, products = np.zeros((len(used),) * 2), np.zeros((len(used), fitted.k))
    for place in places:
        month = train.panel.sections[train.months[place]]
        seen, known = ~np.isnan(month.returns), month.past
        products += with_constant(known.characteristics[seen]).T @ fitted.loadings(known)[seen]
        gram += month.moments.zz
    slopes = np.zeros_like(products)
    slopes[used] = pseudo_inverse(gram[used][:, used]) @ products[used]
    return slopes
