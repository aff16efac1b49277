"""The learners that cavb-alpha blends. They err differently, and none of them is tuned."""

from dataclasses import dataclass, replace
from typing import Any, Self

from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.gbm import GBM
from cavb.models.forecast.mlp import MLP
from cavb.models.forecast.ridge_random import RidgeRandom
from cavb.models.forecast.sdf_net import SDFNet
from cavb.models.forecast.sdf_random import SDFRandom
from cavb.panel import Window
from cavb.panel.history_names import changed_characteristics

# The learner that is CAVB's own loadings times its factors' premia.
PREMIUM = "premium"
STREAMS = 8


@dataclass(frozen=True)
class Learner:
    """A forecaster of returns or, `on_residuals`, of the risk model's hedged residuals.

    Learners of one `stream` draw the same random numbers, and so can share their random features.
    Without `changes`, it is not given the changes in the characteristics.
    """

    model: ForecastModel
    stream: int
    on_residuals: bool = False
    changes: bool = True

    def adjusted(self, update: bool, max_steps: int) -> Self:
        own = self.model.settings
        changes: dict[str, Any] = {"refit": False}
        if "update" in own:
            changes["update"] = update
        if "max_steps" in own:
            changes["max_steps"] = min(max_steps, own["max_steps"])
        return replace(self, model=self.model.changed(changes))

    def windows(self, train: Window, later: Window) -> tuple[Window, Window]:
        """The same months, with the targets and the columns that it learns from."""
        if self.on_residuals:
            panel = train.panel.of_residuals()
            train, later = replace(train, panel=panel), replace(later, panel=panel)
        return train if self.changes else without_changes(train), later

    def fit(self, train: Window, later: Window, seed: int) -> FittedForecaster:
        """On its own `windows`. `later` counts only if it learns from each month as it passes."""
        return self.model.fit_untuned(train, seed * STREAMS + self.stream).shown(later)


def without_changes(window: Window) -> Window:
    steady = [changed is None for changed in changed_characteristics(window.names)]
    return replace(window, columns=window.columns & steady)


_BRIEFLY: dict[str, Any] = {"hidden": (48,), "learning_rate": 2e-3, "max_steps": 600}
LEARNERS = {
    "gbm": Learner(GBM(), 0, changes=False),
    "gbm-residual": Learner(GBM(), 1, on_residuals=True),
    "mlp-residual": Learner(MLP(l1=2.5e-4, **_BRIEFLY), 2, on_residuals=True),
    "ridge-random": Learner(RidgeRandom(prior_r2=0.012, factor_risk=0.0), 3),
    "ridge-random-residual": Learner(RidgeRandom(), 4, on_residuals=True),
    # Stocks that are alike go on doing alike for a month or two.
    "ridge-random-recent": Learner(
        RidgeRandom(half_life=2.0, factor_risk=0.0), 4, on_residuals=True
    ),
    "sdf-random": Learner(SDFRandom(offset_scale=0.2, penalties=(0.3,)), 5),
    "sdf-net": Learner(SDFNet(penalties=(0.1,), **_BRIEFLY), 6),
}
# Those that have a say in what CAVB's factors will earn. A maximum-Sharpe learner's output is a
# weight and not a return, and a long record of hedged residuals says little about them.
ON_FACTORS = PREMIUM, "gbm", "ridge-random", "ridge-random-recent"
