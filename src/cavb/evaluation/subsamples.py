"""Every score in parts of the sample: by period, by size and by sector."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import polars as pl

from cavb.errors import require
from cavb.evaluation.accounts import Accounts
from cavb.evaluation.estimates import estimates
from cavb.evaluation.net_returns import charged
from cavb.evaluation.period import Month, Period, month_number
from cavb.evaluation.significance import FEWEST_MONTHS
from cavb.months import month_label
from cavb.storage.tables import STOCK_R2_SCORES, in_view

_KEY = ("model", "k")


class Subsamples(Accounts):
    """Each table has a row for every entry, `group` and `score`, and follows `rescore`.

    `low` and `high` bound the 95% interval, and `error` is the standard error of a plain mean.
    """

    def split_at(self, *breaks: Month | Sequence[Month]) -> Self:
        """The same study, with your own subperiods in `by_period` and in the report.

        Parameters
        ----------
        breaks : The months in which a new subperiod begins, such as "2008-01". With none, the
            subperiods are the usual ones.
        """
        given = [month for each in breaks for month in _listed(each)]
        months, period = sorted(set(map(month_number, given))), self.period
        for month in months:
            require(
                period.first < month <= period.last,
                f"A break at {month_label(month)} does not split the test months, {period}.\n"
                "Give the months in which a new subperiod begins.",
            )
        return replace(self.whole, breaks=tuple(months)).during(period)

    @property
    def subperiods(self) -> list[Period]:
        """The user's own, or else thirds of the test months if each has an interval, or halves."""
        period = self.period
        starts = [month for month in self.breaks if period.first < month <= period.last]
        if not self.breaks:
            parts = min(3 if len(period) >= 3 * FEWEST_MONTHS else 2, len(period))
            starts = [period.first + len(period) * part // parts for part in range(1, parts)]
        return [Period(a, b - 1) for a, b in pairwise([period.first, *starts, period.last + 1])]

    @cached_property
    def overall(self) -> pl.DataFrame:
        """The same scores for all the months and stocks, as the group "all"."""
        return self._by_period({"all": self})

    @cached_property
    def by_period(self) -> pl.DataFrame:
        """Every score in each subperiod, as `between` gives it. `split_at` sets your own."""
        return self._by_period({str(each): self.during(each) for each in self.subperiods})

    @cached_property
    def by_size(self) -> pl.DataFrame:
        """The scores in the small, medium and large thirds of stocks; empty without caps."""
        return self._by_group("size")

    @cached_property
    def by_sector(self) -> pl.DataFrame:
        """The scores within each sector; empty if the study had no --sector-column."""
        return self._by_group("sector")

    def _by_period(self, parts: dict[str, Self]) -> pl.DataFrame:
        tables = (
            pl.concat(
                getattr(part, name).with_columns(group=pl.lit(n)) for n, part in parts.items()
            )
            for name in ("losses", "rank_correlations", "portfolios")
        )
        rows = self.whole.stock_counts
        stocks = [
            rows.filter(part.period.holds())["stocks"].sum() / len(part.period)
            for part in parts.values()
        ]
        groups = pl.DataFrame({"group": list(parts), "stocks": stocks})
        return self._in_order(estimates(*tables), groups)

    def _by_group(self, by: str) -> pl.DataFrame:
        sums = self._table("group_scores.parquet").filter(pl.col("stocks") > 0, by=by)
        losses = pl.concat(
            sums.select(
                *_KEY, "group", score=pl.lit(r2), errors=f"{r2}_errors", squares=f"{r2}_squares"
            )
            for r2 in STOCK_R2_SCORES
        )
        settings = self.manifest["settings"]
        backtests = in_view(self._table("group_backtests.parquet").filter(by=by), settings)
        groups = sums.group_by("group").agg(pl.mean("stocks"))
        names = self.whole._table("group_scores.parquet").filter(by=by).select("group")
        groups = names.unique(maintain_order=True).join(groups, "group", maintain_order="left")
        return self._in_order(estimates(losses, sums, charged(backtests, settings)), groups)

    def _in_order(self, found: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
        """By entry and then by group, with each group's mean number of `stocks` in a month."""
        order = self.whole.metrics.select(_KEY).join(
            groups, how="cross", maintain_order="left_right"
        )
        rows = order.join(found, [*_KEY, "group"], maintain_order="left_right")
        return rows.select(*found.columns, "stocks")


def _listed(months: Month | Sequence[Month]) -> Sequence[Month]:
    if isinstance(months, str):
        return months.split(",")
    return list(months) if isinstance(months, Iterable) else [months]
