"""The full risk model: named factors in groups, and specific risk."""

from dataclasses import dataclass, field
from threading import RLock
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from cavb.contracts import Covariance, RiskModel
from cavb.panel import Panel, Past
from cavb.panel.panel import uncut
from cavb.risk.characteristic.history import RiskHistory, risk_history
from cavb.risk.full.design import Basis, Opening
from cavb.risk.full.factors import covariance_root
from cavb.risk.full.forecast import forecast_variance
from cavb.risk.full.realised import NAMED, slopes
from cavb.risk.full.record import Record


@dataclass(eq=False)
class FullRisk(RiskModel):
    """The risk of each month of a panel, as it was known when that month began.

    `record` stands at the end of the panel. `openings` are by calendar month, each with the number
    of the record's months that came before it.
    """

    record: Record
    openings: dict[int, tuple[Opening, int]]
    _latest: tuple[Past, Covariance] | None = field(default=None, init=False)

    @classmethod
    def walk(cls, panel: Panel, history: RiskHistory, record: Record | None = None) -> Self:
        """Through the months of the `history`. A `record` that has walked already goes on."""
        record, openings = record or Record.start(history.model.width), {}
        # Until a month has had two returns, specific volatility is a guess: no unit to record in.
        first = history.model.month - len(history.model.counts)
        first += int(np.argmax(np.append(history.model.counts, 2) > 1))
        with threadpool_limits(1):  # The number of BLAS threads changes the last bits of a sum.
            for number, known in history.months.items():
                month = panel.sections[number - panel.first_month]
                opening = record.open(month.past, known)
                openings[number] = opening, len(record.months)
                if number > first and month.moments.count:
                    record.close(opening, month)
        return cls(record, openings)

    def covariance(self, past: Past) -> Covariance:
        """Worked out once a month, however many portfolios ask. No stock is exposed to the factor
        "forecast" until `with_forecast` gives it one."""
        latest = self._latest
        if latest is None or latest[0] is not past:
            self._latest = latest = past, self._estimate(past)
        return latest[1]

    def _estimate(self, past: Past) -> Covariance:
        opening, earlier = self.openings[past.month]
        by_group = opening.names(past) | {"forecast": ["forecast"]}
        names = tuple(name for own in by_group.values() for name in own)
        labels = tuple(group for group, own in by_group.items() for _ in own)
        exposures, variance = opening.exposures(past), opening.specific_variance(past)
        factors = np.zeros((len(names), len(names)))
        if len(variance):
            groups = np.array(labels[:-1])
            basis = Basis.of(exposures / np.sqrt(variance)[:, None])
            styles = slice(1, len(groups) - len(by_group["sector"]))
            root = covariance_root(self.record.months[:earlier], basis, len(variance), styles)
            # The same covariance, restated so that the factors are those of `realised_returns`.
            named = np.isin(groups, NAMED)
            explained = slopes(exposures[:, named], groups[named], variance, exposures)
            exposures[:, ~named] -= exposures[:, named] @ explained[:, ~named]
            root[named] = explained @ root
            factors = block_diag(root @ root.T, forecast_variance(variance))
        return Covariance(np.pad(exposures, ((0, 0), (0, 1))), factors, variance, names, labels)


_WALKED: WeakKeyDictionary[RiskHistory, FullRisk] = WeakKeyDictionary()
_walking = RLock()


def full_risk(panel: Panel) -> FullRisk:
    """From the panel's first month on. Each process takes the walk once."""
    with _walking:
        if (history := risk_history(panel)) not in _WALKED:
            _WALKED[history] = FullRisk.walk(uncut(panel), history)
        # Each caller has its own latest month, which would otherwise keep the panel in memory.
        return FullRisk(_WALKED[history].record, _WALKED[history].openings)
