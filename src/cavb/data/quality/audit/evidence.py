"""How some columns relate to the returns around them. `sample.py` says what a lead is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32

from cavb.data.quality.audit.correlations import Correlations, Variables
from cavb.data.quality.audit.sample import LONGEST_LEAD, Sample, ranked

# The runs of coming months whose summed return is tried, beside each single lead.
SPANS = (12, 6, 3, 24)
# The runs whose two halves are tried apart.
HALVED_SPANS = (12, 4, 2, 36)


class Halves(NamedTuple):
    """The summed returns of the two halves of a run of coming months, and their correlation."""

    sums: Variables
    persistence: Correlations

    @classmethod
    def of(cls, sample: Sample, span: int | np.ndarray) -> Self:
        sums = sample.summed_returns(1, span // 2), sample.summed_returns(span // 2 + 1, span)
        both = Variables.of(ranked(np.array(sums)))
        return cls(both, Correlations.between(both, both)[:, 0, 1])


@dataclass(frozen=True, eq=False)
class Returns:
    """The sample's returns in the forms that columns are tried against, worked out once."""

    sample: Sample

    @cached_property
    def target(self) -> Variables:
        return Variables.of(ranked(self.sample.returns(1))[None])

    @cached_property
    def known(self) -> Variables:
        """Leads 0 and -1."""
        return Variables.of(np.array([self.sample.return_ranks(lead) for lead in (0, -1)]))

    @cached_property
    def past(self) -> Variables:
        """Each lead from -1 back."""
        leads = range(-1, -LONGEST_LEAD - 2, -1)
        return Variables.of(np.array([self.sample.return_ranks(lead) for lead in leads]))

    @cached_property
    def last_year(self) -> Variables:
        """The summed ranks over four runs of months, which go back from lead 0 to lead -11."""
        ranks = np.nan_to_num([self.sample.return_ranks(-back) for back in range(12)])
        return Variables.of(np.add.reduceat(ranks, [0, 1, 3, 6]))

    @cached_property
    def sizes(self) -> Variables:
        """The absolute return at leads 1 and 0."""
        return Variables.of(ranked(abs(np.array([self.sample.returns(lead) for lead in (1, 0)]))))

    @cached_property
    def yearly_sizes(self) -> Variables:
        """The mean absolute return over the coming year, and over the last."""
        years = (range(1, 13), range(-11, 1))
        sizes = np.array([np.mean([abs(self.sample.returns(n)) for n in y], axis=0) for y in years])
        return Variables.of(ranked(sizes))

    @cached_property
    def coming(self) -> Variables:
        """The sum over each of `SPANS`, and then each lead from 1."""
        sums = ranked(np.array([self.sample.summed_returns(1, span) for span in SPANS]))
        leads = range(1, np.clip(self.sample.leads_left.max(), 1, LONGEST_LEAD) + 1)
        return Variables.of(np.array([*sums, *map(self.sample.return_ranks, leads)]))

    @cached_property
    def persistence(self) -> float:
        """How far the winners of one half-year win in the next, if at all."""
        return max(float(self.halves[12].persistence.mean), 0)

    @cached_property
    def halves(self) -> dict[int, Halves]:
        return {span: Halves.of(self.sample, span) for span in HALVED_SPANS}


@dataclass(frozen=True, eq=False)
class Evidence:
    """Some columns' `values` in the sample. Each correlation has an axis for them, after months."""

    returns: Returns
    values: Float32[np.ndarray, "columns months stocks"]

    @property
    def sample(self) -> Sample:
        return self.returns.sample

    @cached_property
    def ranks(self) -> Float32[np.ndarray, "columns months stocks"]:
        return ranked(self.values)

    @cached_property
    def level(self) -> Variables:
        return Variables.of(self.ranks)

    @cached_property
    def change(self) -> Variables:
        """The move in rank since the month before, of the stocks whose value changed."""
        changed = self.values != self.sample.shifted(self.values, -1)
        moves = self.ranks - self.sample.shifted(self.ranks, -1)
        return Variables.of(np.where(changed, moves, np.nan))

    @cached_property
    def share_changed(self) -> Float[np.ndarray, " columns"]:
        """How often a column's value differs from the stock's value a month before."""
        pairs = ~np.isnan(self.ranks + self.sample.shifted(self.ranks, -1))
        return self.change.present.sum(axis=(0, 2)) / pairs.sum(axis=(1, 2)).clip(1)

    @cached_property
    def surprise(self) -> Variables:
        """The part of the change that neither the old level nor last year's returns explain."""
        changed = self.change.present.transpose(1, 0, 2) > 0
        old = Variables.of(np.where(changed, self.sample.shifted(self.ranks, -1), np.nan))
        surprise, past = self.change.beyond(old), self.returns.last_year
        for run in range(past.values.shape[1]):
            surprise = surprise.beyond(past.spread_over(surprise, run).beyond(old))
        return surprise

    @cached_property
    def news(self) -> Variables:
        """The part of the change that neither the new level nor the last return shows.

        An honest characteristic predicts returns by its level, so this part predicts next to
        nothing, however strong the characteristic is.
        """
        last = self.returns.known.spread_over(self.change, 0).beyond(self.level)
        return self.change.beyond(self.level).beyond(last)

    @cached_property
    def with_target(self) -> Correlations:
        return Correlations.between(self.level, self.returns.target)[..., 0]

    @cached_property
    def with_known(self) -> Correlations:
        """Of the level with leads 0 and -1."""
        return Correlations.between(self.level, self.returns.known)

    @cached_property
    def change_with_known(self) -> Correlations:
        return Correlations.between(self.change, self.returns.known)

    @cached_property
    def news_with_coming(self) -> Correlations:
        return Correlations.between(self.news, self.returns.coming)

    @cached_property
    def means(self) -> Float32[np.ndarray, "columns months"]:
        return monthly_means(self.values)

    def seasons(self, correlations: Correlations, span: int) -> Iterator[Correlations]:
        """All the months, then each place in the quarter, and then each calendar month.

        The correlations are with something that lasts for `span` months.
        """
        for period in (1, 3, 12):
            for place in range(period):
                yield correlations[self.sample.months % period == place].overlapping(span / period)


def monthly_means(values: Float32[np.ndarray, "*lines stocks"]) -> Float32[np.ndarray, " *lines"]:
    counts = (~np.isnan(values)).sum(axis=-1)
    return np.nansum(values, axis=-1, dtype=np.float64) / np.where(counts, counts, np.nan)


def over_time(
    columns: Float32[np.ndarray, "columns months"], series: Float32[np.ndarray, " months"]
) -> Correlations:
    """The rank correlation of each column with a series, over months instead of stocks."""
    left, right = (ranked(each[:, None].astype(np.float32)) for each in (columns, series[None]))
    return Correlations.between(Variables.of(left), Variables.of(right))[..., 0]
