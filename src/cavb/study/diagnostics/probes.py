"""Ask fitted models what would happen if a characteristic were different."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from cavb.evaluation.factors import Basis
from cavb.models import Ensemble
from cavb.models.linear.identification import WEAKEST
from cavb.panel import Panel, Past
from cavb.panel.moments import has_enough_stocks
from cavb.storage.tables import Part
from cavb.study.schedule import Split

LEADING, RANKS = 6, np.linspace(-1, 1, 9)
# The stocks that are probed: about this many in all, and within these bounds in each window.
PROBED, FEWEST_PROBED, MOST_PROBED = 1500, 100, 500
_BATCH_ROWS = 4096


def probed_stocks(panel: Panel, split: Split, k: int, windows: int) -> tuple[Past, Past]:
    """The window's first test month, or the last before it with stocks enough, and some of it."""
    sizes = np.diff(panel.offsets[: split.test.start + 2])
    latest = panel.sections[np.flatnonzero(has_enough_stocks(sizes, k))[-1]].past
    rows = min(int(np.clip(PROBED // windows, FEWEST_PROBED, MOST_PROBED)), len(latest.ids))
    return latest, latest.subset(np.linspace(0, len(latest.ids) - 1, rows).astype(int))


@dataclass(frozen=True, eq=False)
class Probe:
    """One window's fit, some of the stocks that it was tested on, and its factors until then."""

    model: Ensemble
    past: Past
    columns: Bool[np.ndarray, " P"]
    factors: Float[np.ndarray, "months M*K"]
    premia: Float[np.ndarray, " M*K"]
    basis: Basis

    @property
    def absent(self) -> Bool[np.ndarray, " P"]:
        """The characteristics in use that hardly vary. Ranks have a variance of a third."""
        return self.columns & (self.past.characteristics.var(axis=0) < WEAKEST / 3)

    def loadings(self, changes: Sequence[tuple[int, float]]) -> Float[np.ndarray, "changes N M*K"]:
        """With every stock given one rank in one column, for each such pair."""
        stocks, found = self.past.characteristics, []
        # A user's loadings may depend on who else is in the month, so changes go one at a time.
        step = _BATCH_ROWS // len(stocks) if self.model.members[0].model.storable else 1
        for start in range(0, len(changes), step):
            columns, ranks = zip(*changes[start : start + step], strict=True)
            changed = np.tile(stocks, (len(columns), 1, 1))
            changed[np.arange(len(columns)), :, columns] = np.array(ranks)[:, None]
            repeated = self.past.subset(np.tile(np.arange(len(stocks)), len(columns)))
            rows = changed.reshape(-1, stocks.shape[1])
            found.append(self.model.loadings(replace(repeated, characteristics=rows)))
        return np.concatenate(found).reshape(len(changes), len(stocks), -1)


def importance(probes: Sequence[Probe], names: Sequence[str]) -> dict[str, Any]:
    """The mean squared change in fitted returns, and in forecasts, when a characteristic is set
    to its median, as a share of that of all characteristics. The most important come first."""
    changes = np.zeros((2, len(names)))
    for probe in probes:
        used = np.flatnonzero(probe.columns)
        moved = probe.loadings([(int(i), 0) for i in used]) - probe.model.loadings(probe.past)
        moments = probe.factors.T @ probe.factors / len(probe.factors)
        changes[0, used] += (moved @ moments * moved).sum(axis=-1).mean(axis=1)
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
    probes: Sequence[Probe], names: Sequence[str], ranked: Sequence[str]
) -> Iterator[Part]:
    """Partial dependence: the mean loadings and forecast if all stocks had one rank."""
    # A fit says nothing sound about ranks that its month's stocks do not have.
    present = ~np.array([probe.absent for probe in probes])
    leading = [name for name in ranked if present[:, names.index(name)].any()][:LEADING]
    if not leading:
        return
    changes = [(names.index(name), rank) for name in leading for rank in RANKS]
    curves = [
        probe.loadings(changes).mean(axis=1) @ np.c_[probe.premia, probe.basis.of_loadings]
        for probe in probes
    ]
    counted = present[:, [column for column, _ in changes], None]
    forecast, *loadings = np.mean(curves, axis=0, where=counted).T
    shared = {
        "characteristic": [name for name in leading for _ in RANKS],
        "rank": np.tile(RANKS, len(leading)),
        "forecast": forecast,
    }
    for factor, loading in enumerate(loadings, 1):
        yield "loadings.csv", shared | {"factor": factor, "loading": loading}
