"""The risk model's walk through a panel, and the panel with the history features added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import RLock
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32, Float64, Int64
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from cavb.contracts import Covariance, RiskModel
from cavb.panel import Panel, Past, Profile
from cavb.panel.history_names import plain_width, with_history_names
from cavb.panel.monthly import monthly_moments
from cavb.panel.panel import uncut
from cavb.risk.characteristic import factors
from cavb.risk.characteristic.features import HEDGED_DIRECTIONS, hedged_residuals, history_features
from cavb.risk.characteristic.model import CharacteristicModel, Opening
from cavb.risk.characteristic.residuals import latent_exposures

# The latent factors take at most this share of a stock's specific variance.
MOST_LATENT = 0.75


@dataclass(frozen=True, eq=False)
class MonthRisk:
    """What the model knew when a month began. `specific_volatility` includes the `latent` part."""

    sectors: list[str]
    specific_volatility: Float32[np.ndarray, " N"]
    latent: Float32[np.ndarray, "N latent"]

    @classmethod
    def of(cls, model: CharacteristicModel, opening: Opening) -> "MonthRisk":
        volatility = opening.specific_volatility[:, None]
        latent = latent_exposures(opening.residuals)
        shares = (latent**2).sum(axis=1, keepdims=True)
        latent *= volatility / np.sqrt(np.maximum(shares / MOST_LATENT, 1))
        return cls(model.sectors, volatility[:, 0].astype(np.float32), latent.astype(np.float32))


@dataclass(frozen=True, eq=False)
class RiskHistory(RiskModel):
    """The risk of each month of a panel, as it was known when that month began.

    `model` stands at the end of the panel, and `months` are by calendar month.
    """

    model: CharacteristicModel
    months: dict[int, MonthRisk]

    def factors_before(
        self, month: int
    ) -> tuple[Float64[np.ndarray, "months K"], Int64[np.ndarray, " months"]]:
        """The returns of the factors that there were then, and each month's number of stocks."""
        model, earlier = self.model, slice(month - self.model.month)
        size = model.width + 1 + len(self.months[month].sectors)
        return model.factor_returns[earlier, :size], model.counts[earlier]

    def covariance(self, past: Past) -> Covariance:
        """Its factors are the characteristics, the market, the sectors and the latent ones."""
        known = self.months[past.month]
        root = factors.covariance_root(*self.factors_before(past.month))
        latent = known.latent.astype(np.float64)
        return Covariance(
            np.hstack([factors.exposures(past, self.model.width, known.sectors), latent]),
            block_diag(root.T @ root, np.eye(latent.shape[1])),
            known.specific_volatility.astype(np.float64) ** 2 - (latent**2).sum(axis=1),
        )


_WALKED: WeakKeyDictionary[Panel, RiskHistory] = WeakKeyDictionary()
_walking = RLock()


def risk_history(panel: Panel) -> RiskHistory:
    """From the panel's first month on. Each process takes the walk once."""
    with _walking:
        if (panel := uncut(panel)) not in _WALKED:
            _WALKED[panel] = walk_risk(panel)
        return _WALKED[panel]


def walk_risk(panel: Panel, model: CharacteristicModel | None = None) -> RiskHistory:
    """A `model` that has walked already goes on from its own month."""
    history = _begun(panel, model)
    with threadpool_limits(1):  # The number of BLAS threads changes the last bits of a sum.
        for t, opening in _openings(panel, history):
            history.model.close(opening, panel.sections[t])
    return history


def with_history(
    panel: Panel, model: CharacteristicModel | None = None
) -> tuple[Panel, RiskHistory]:
    """The panel with the history features as further characteristics, and the walk behind them.

    It also has each stock's `specific_volatility` and its `residuals`. If a `model` goes on from
    its own month, the months before that have zeros.
    """
    history, names, width = _begun(panel, model), with_history_names(panel.names), len(panel.names)
    model, rows = history.model, len(panel.returns)
    columns = np.zeros((rows, len(names)), np.float32)
    columns[:, :width] = panel.characteristics
    volatility, residuals = np.zeros(rows, np.float32), 0 * panel.returns
    with threadpool_limits(1):
        for t, opening in _openings(panel, history):
            month, own = panel.sections[t], panel.rows(t, t + 1)
            root = factors.covariance_root(model.factor_returns, model.counts)
            if len(month.ids):
                features = history_features(opening, model.factor_returns)
                added = np.hstack([features, model.changes(opening, month.past)])
                columns[own, width:] = added[:, : len(names) - width]
            largest = factors.largest_directions(
                root, model.close(opening, month), HEDGED_DIRECTIONS
            )
            volatility[own] = opening.specific_volatility
            residuals[own] = hedged_residuals(
                month.returns, opening.specific_volatility, opening.exposures @ largest
            )
        moments = monthly_moments(columns, panel.returns, panel.offsets)
    more = (0, 0), (0, len(names) - width)
    profile = Profile(
        np.pad(panel.profile.observed, more), np.pad(panel.profile.distinct, (*more, (0, 0)))
    )
    extended = replace(
        panel,
        names=names,
        characteristics=columns,
        specific_volatility=volatility,
        residuals=residuals,
        profile=profile,
        moments=moments,
    )
    if len(history.months) == len(model.counts):  # It began with the panel.
        _WALKED[panel] = _WALKED[extended] = history
    return extended, history


def _begun(panel: Panel, model: CharacteristicModel | None) -> RiskHistory:
    width = plain_width(panel.names)
    return RiskHistory(
        model or CharacteristicModel.start(panel.first_month, width, len(panel.ids)), {}
    )


def _openings(panel: Panel, history: RiskHistory) -> Iterator[tuple[int, Opening]]:
    """Each month that the model has yet to see. The caller closes it."""
    model = history.model
    for t in range(model.month - panel.first_month, len(panel)):
        opening = model.open(panel.sections[t].past, panel.stocks[panel.rows(t, t + 1)])
        history.months[model.month] = MonthRisk.of(model, opening)
        yield t, opening
