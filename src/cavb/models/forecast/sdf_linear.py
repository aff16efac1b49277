"""The discount factor of Kozak, Nagel and Santosh (2020): weights linear in the characteristics."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64

from cavb.models.base import Fitted
from cavb.models.forecast.sdf import FittedSDF
from cavb.models.forecast.sdf_ridge import RidgeSDF
from cavb.panel import Past, Window


class FittedSDFLinear(FittedSDF):
    """`coefficients` has one for each of the characteristics that `columns` marks."""

    def signal(self, past: Past) -> Float64[np.ndarray, " N"]:
        return past.characteristics[:, self.arrays["columns"]] @ self.arrays["coefficients"]


@dataclass(frozen=True, kw_only=True)
class SDFLinear(RidgeSDF):
    """b = (Σ + λI)⁻¹μ, over one managed portfolio for each characteristic."""

    description = "A discount factor whose stock weights are linear in the characteristics"

    @property
    def caveat(self) -> str:
        return "uses monthly returns of portfolios that sum to zero but are not hedged for beta"

    @property
    def is_random(self) -> bool:
        return False

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedSDFLinear

    def _portfolios(
        self, train: Window, seed: int
    ) -> tuple[Float64[np.ndarray, "T used"], dict[str, np.ndarray]]:
        moments = train.moments[train.moments.count > 1]
        stocks = moments.count[:, None]
        # Z's last column is the constant, so these are Σ z r less (Σ z)(Σ r) / N.
        sums = moments.times(np.eye(moments.zr.shape[1])[-1:])[:, 0]
        products = moments.zr - sums * moments.zr[:, -1:] / stocks
        returns = products[:, :-1][:, train.columns] / np.sqrt(stocks)
        return returns, {"columns": train.columns}
