"""Figures of a stock's whole history, such as its mean return or its mean price."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int

from cavb.data.quality.audit.copies import Finding
from cavb.data.quality.audit.correlations import Correlations, Variables
from cavb.data.quality.audit.evidence import Evidence, Halves
from cavb.data.quality.audit.sample import Sample, ranked

LONG_HISTORY = 36
_CLAIM = "foretells the return over the rest of the sample, as a figure of the whole sample does"


class Lifetimes:
    """The return over all the rest of each stock's history, seen from some `early` months, and
    over all of its past, seen from some `late` ones. Columns are added a block at a time."""

    def __init__(self, sample: Sample) -> None:
        left, past = sample.leads_left, sample.leads_past
        rest = np.where(left >= LONG_HISTORY, sample.summed_returns(1, left), np.nan)
        before = np.where(-past >= LONG_HISTORY, sample.summed_returns(past, 0), np.nan)
        self.early, self.late = _first_third(rest), -1 - _first_third(before[::-1])
        self.rest = Variables.of(ranked(rest[None, self.early]))
        self.before = Variables.of(ranked(before[None, self.late]))
        shared = Halves.of(sample, left).persistence[self.early].mean.clip(0)
        self._persistent = 2 * shared / (1 + shared)
        self._ranks: list[np.ndarray] = []
        self._constant: list[np.ndarray] = []
        self._swings: list[np.ndarray] = []

    def add(self, evidence: Evidence) -> Finding:
        """The columns that foretell the rest of the sample by themselves."""
        self._ranks.append(evidence.ranks[:, self.early])
        self._constant.append(evidence.share_changed == 0)
        self._swings.append(evidence.with_target.spread)
        found = self._with_rest(evidence.level[self.early])
        # Among survivors, small stocks can win for years. But by the end, a figure of the whole
        # sample also recalls the returns that it foretold, and size does not.
        recalls = abs(Correlations.between(evidence.level[self.late], self.before).mean[:, 0]) > 0.4
        flagged = self._too_strong(found, self._swings[-1]) & (recalls | found.above(0.75))
        return Finding(flagged, _CLAIM, found.mean)

    def constants(self) -> Iterator[Finding]:
        """The constant columns that foretell it beside the moving column that is most like them,
        as a mean price does beside the price."""
        constant = np.concatenate(self._constant)
        if constant.all() or not constant.any():
            return
        ranks = np.concatenate(self._ranks)
        fixed, moving = Variables.of(ranks[constant]), Variables.of(ranks[~constant])
        closest = abs(Correlations.between(fixed, moving).mean).argmax(axis=1)
        found = self._with_rest(fixed.beyond(moving[:, closest]))
        flagged, strength = np.zeros((2, len(ranks)))
        flagged[constant] = self._too_strong(found, np.concatenate(self._swings)[constant])
        strength[constant] = found.mean
        yield Finding(flagged > 0, _CLAIM, strength)

    def _with_rest(self, columns: Variables) -> Correlations:
        return Correlations.between(columns, self.rest)[..., 0].overlapping(len(self.early))

    def _too_strong(
        self, found: Correlations, swings: Float[np.ndarray, " columns"]
    ) -> Bool[np.ndarray, " columns"]:
        # Persistent returns account for so much of it, and a factor's run of luck for so much.
        return found.above(0.5) & (found.mean**2 > 0.2 + self._persistent + 6 * swings**2)


def _first_third(values: Float[np.ndarray, "months stocks"]) -> Int[np.ndarray, " some"]:
    """Twelve months, some perhaps twice, spread evenly over the first third of the values."""
    counted = np.cumsum((~np.isnan(values)).sum(axis=1))
    return np.searchsorted(counted, np.linspace(1, counted[-1] / 3, 12)).clip(max=len(counted) - 1)
