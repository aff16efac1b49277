"""Ask fitted models what would happen if a characteristic were different."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from cavb.contracts import Forecaster
from cavb.evaluation.factors import Basis
from cavb.models import Ensemble
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.ipca import FittedIPCA
from cavb.models.linear.identification import WEAKEST
from cavb.panel import Panel, Past
from cavb.panel.moments import has_enough_stocks
from cavb.storage.tables import Part
from cavb.study.diagnostics.effects import Change, forecast_moves, linear_moves, moves
from cavb.study.schedule import Split

LEADING, RANKS = 6, np.linspace(-1, 1, 9)
# The stocks that are probed: about this many in all, and within these bounds in each window.
PROBED, FEWEST_PROBED, MOST_PROBED = 1500, 100, 500
# Means over stocks can bear a larger error in each than one stock's reasons can.
TOLERANCE = 0.1


def probed_stocks(panel: Panel, split: Split, k: int, windows: int) -> tuple[Past, Past]:
    """The window's first test month, or the last before it with stocks enough, and some of it."""
    sizes = np.diff(panel.offsets[: split.test.start + 2])
    latest = panel.sections[np.flatnonzero(has_enough_stocks(sizes, k))[-1]].past
    rows = min(int(np.clip(PROBED // windows, FEWEST_PROBED, MOST_PROBED)), len(latest.ids))
    return latest, latest.subset(np.linspace(0, len(latest.ids) - 1, rows).astype(int))


@dataclass(frozen=True, eq=False)
class Probe:
    """One window's fit, some of the stocks that it was tested on, and its factors until then."""

    forecaster: FactorForecaster
    past: Past
    columns: Bool[np.ndarray, " P"]
    factors: Float[np.ndarray, "months M*K"]
    premia: Float[np.ndarray, " M*K"]
    basis: Basis

    @property
    def model(self) -> Ensemble:
        return self.forecaster.model

    @property
    def absent(self) -> Bool[np.ndarray, " P"]:
        """The characteristics in use that hardly vary. Ranks have a variance of a third."""
        return self.columns & (self.past.characteristics.var(axis=0) < WEAKEST / 3)

    def loading_moves(self, changes: Sequence[Change]) -> Float[np.ndarray, "changes N M*K"]:
        members = self.model.members
        if isinstance(members[0], FittedIPCA):
            slopes = np.hstack([member.arrays["gamma"] for member in members]) / len(members)
            return linear_moves(slopes, self.past, changes)
        is_ours = members[0].model.storable
        return np.nan_to_num(moves(self.model.loadings, self.past, changes, is_ours, TOLERANCE))

    def curves(self, changes: Sequence[Change]) -> Float[np.ndarray, "changes 1+K"]:
        """The stocks' mean forecast after each change, and their mean loadings."""
        loadings = (self.model.loadings(self.past) + self.loading_moves(changes)).mean(axis=1)
        forecast = loadings @ self.premia
        if self.forecaster.own:
            moved = forecast_moves(self.forecaster, self.past, changes, TOLERANCE)
            forecasts = np.ma.masked_invalid(self.forecaster.predict(self.past) + moved)
            forecast = forecasts.mean(axis=1).filled(np.nan)
        return np.column_stack([forecast, loadings @ self.basis.of_loadings])


def forecast_changes(
    forecaster: Forecaster, past: Past, columns: Bool[np.ndarray, " P"]
) -> Float[np.ndarray, " used"]:
    """The variance of the change in forecasts when each characteristic is set to its median."""
    return np.nan_to_num(forecast_moves(forecaster, past, _medians(columns), TOLERANCE)).var(axis=1)


def _medians(columns: Bool[np.ndarray, " P"]) -> list[Change]:
    return [Change([int(column)]) for column in np.flatnonzero(columns)]


def importance(probes: Sequence[Probe], names: Sequence[str]) -> dict[str, Any]:
    """The mean squared change in fitted returns, and in forecasts, when a characteristic is set
    to its median, as a share of that of all characteristics. The most important come first."""
    changes = np.zeros((2, len(names)))
    for probe in probes:
        used, moved = probe.columns, probe.loading_moves(_medians(probe.columns))
        moments = probe.factors.T @ probe.factors / len(probe.factors)
        changes[0, used] += (moved @ moments * moved).sum(axis=-1).mean(axis=1)
        if probe.forecaster.own:
            changes[1, used] += forecast_changes(probe.forecaster, probe.past, used)
        else:
            changes[1, used] += (moved @ probe.premia).var(axis=1)
    return ranked_shares(changes, np.any([probe.columns for probe in probes], axis=0), names)


def ranked_shares(
    changes: Float[np.ndarray, "2 P"], used: Bool[np.ndarray, " P"], names: Sequence[str]
) -> dict[str, Any]:
    """importance.csv, from the changes in fitted returns, which may be NaN, and in forecasts."""
    fitted, forecast = changes / changes.sum(axis=1, keepdims=True).clip(min=1e-300)
    leading = np.argsort(-np.where(np.isnan(fitted), forecast, fitted), kind="stable")
    order = [i for i in leading if used[i]]
    shares = {"fitted": fitted[order], "forecast": forecast[order]}
    return {"characteristic": [names[i] for i in order], **shares}


def loading_curves(
    probes: Sequence[Probe], names: Sequence[str], shares: dict[str, Any]
) -> Iterator[Part]:
    """Partial dependence: the mean loadings and forecast if all stocks had one rank.

    It is kept for the characteristics that matter most to fitted returns, and for those that
    matter most to forecasts.
    """
    # A fit says nothing sound about ranks that its month's stocks do not have.
    present = ~np.array([probe.absent for probe in probes])
    varying = {names[int(column)] for column in np.flatnonzero(present.any(axis=0))}
    leading = list(
        dict.fromkeys(
            name
            for column in ("fitted", "forecast")
            for name in _leading(shares["characteristic"], shares[column], varying)
        )
    )
    if not leading:
        return
    changes = [Change([names.index(name)], rank) for name in leading for rank in RANKS]
    curves = [probe.curves(changes) for probe in probes]
    counted = present[:, [change.columns[0] for change in changes], None]
    forecast, *loadings = np.mean(curves, axis=0, where=counted).T
    shared = {
        "characteristic": [name for name in leading for _ in RANKS],
        "rank": np.tile(RANKS, len(leading)),
        "forecast": forecast,
    }
    for factor, loading in enumerate(loadings, 1):
        yield "loadings.csv", shared | {"factor": factor, "loading": loading}


def _leading(names: Sequence[str], shares: Float[np.ndarray, " P"], among: set[str]) -> list[str]:
    order = np.argsort(-shares, kind="stable")
    return [names[i] for i in order if shares[i] > 0 and names[i] in among][:LEADING]
