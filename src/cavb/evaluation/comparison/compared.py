"""Several studies' scores on their common months, with paired tests against the first study."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.comparison.alike import SharedStocks, Studies, common_period, trading_changes
from cavb.evaluation.comparison.paired import MEASURES, by_month, paired_tests
from cavb.evaluation.comparison.settings import unlike_settings
from cavb.evaluation.estimates import estimates
from cavb.evaluation.period import Period
from cavb.storage.tables import TRUTH, Key, floats, schema

ENTRY = ("study", "model", "k")
_TESTS = (
    {"study": pl.String}
    | schema(rival=pl.String, rival_k=pl.Int64, score=pl.String)
    | floats("difference", *MEASURES)
    | dict.fromkeys(["set_aside", "ruined"], pl.Boolean)
)


@dataclass(frozen=True, eq=False, repr=False)
class Compared:
    """The studies as they were `given`, by name. The first is the one that others are held against.

    With `own_trading`, each keeps its costs and weighting.
    """

    given: Studies
    own_trading: bool = False
    inputs: tuple[Path, ...] = ()

    @property
    def first(self) -> str:
        return next(iter(self.given))

    @cached_property
    def period(self) -> Period:
        """The test months that all the studies have."""
        return common_period(self.given)

    @cached_property
    def rescored(self) -> dict[str, dict[str, Any]]:
        """The costs and weighting that each study took from the first."""
        changes = {n: trading_changes(s, self.given[self.first]) for n, s in self.given.items()}
        return {name: own for name, own in changes.items() if own and not self.own_trading}

    @cached_property
    def studies(self) -> dict[str, Analysis]:
        """Each study as it is compared."""
        alike = {name: self.given[name].with_settings(own) for name, own in self.rescored.items()}
        return {name: study.during(self.period) for name, study in {**self.given, **alike}.items()}

    @cached_property
    def stocks(self) -> SharedStocks:
        return SharedStocks.of(self.studies)

    @cached_property
    def entries(self) -> pl.DataFrame:
        """Each study's models and Ks, with the evidence against any that is `set_aside`."""
        rows = [
            (name, *key, study.set_aside.get(key))
            for name, study in self.studies.items()
            for key in study.metrics.select("model", "k").rows()
        ]
        return pl.DataFrame(rows, {"study": pl.String} | schema(set_aside=pl.String), orient="row")

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row for each study, entry and score, with its 95% interval.

        `ruined` marks the Sharpe ratio of a portfolio that lost its capital.
        """
        found = estimates(*(table.rename({"study": "group"}) for table in self._monthly))
        rows = self.entries.join(
            found.rename({"group": "study"}), ENTRY, maintain_order="left_right"
        )
        lost = [
            (name, model, k, f"sharpe_{portfolio}")
            for name, study in self.studies.items()
            for model, k, portfolio in study.ruined.select("model", "k", "portfolio").rows()
        ]
        ruined = pl.Series(
            [row in lost for row in rows.select(*ENTRY, "score").rows()], dtype=pl.Boolean
        )
        return rows.select(pl.exclude("set_aside"), "set_aside", ruined=ruined)

    @cached_property
    def tests(self) -> pl.DataFrame:
        """Each entry's scores less those of each `rival` in the first study, with paired tests.

        For an R², `dm` is the Diebold-Mariano statistic, and `p_value` is its own. `same_model`
        marks the entry's counterpart, and `set_aside` and `ruined` a pair with such a result.
        """
        tables = [self._tests(*each) for each in self._series()]
        found = pl.concat([pl.DataFrame(schema=_TESTS), *tables]).fill_nan(None)
        pairs = [(*entry, *rival) for entry, rival in self.counterparts.items()]
        names = [*ENTRY, "rival", "rival_k"]
        same = pl.DataFrame(pairs, {name: _TESTS[name] for name in names}, orient="row")
        return (
            self.entries.select(ENTRY)
            .join(found, ENTRY, maintain_order="left_right")
            .join(same.with_columns(same_model=True), names, "left", maintain_order="left")
            .with_columns(pl.col("same_model").fill_null(False))
        )

    @cached_property
    def counterparts(self) -> dict[tuple[str, str, int], Key]:
        """Each later entry's model in the first study: at the same K, or else at its only one."""
        keys, found = self.entries.filter(study=self.first).select("model", "k").rows(), {}
        for study, model, k in self.entries.filter(pl.col("study") != self.first)[ENTRY].rows():
            same = [(model, k)] if (model, k) in keys else [key for key in keys if key[0] == model]
            if len(same) == 1:
                found[study, model, k] = same[0]
        return found

    @cached_property
    def baseline(self) -> Key:
        """The first study's first model that has scores. Its best could be a lucky pick."""
        scored = self.scores.filter(study=self.first).sort(
            pl.col("model") == TRUTH, pl.col("set_aside").is_not_null(), maintain_order=True
        )
        return (scored if len(scored) else self.entries).select("model", "k").row(0)

    @cached_property
    def settings(self) -> pl.DataFrame:
        """Each study's `value` of every `setting` in which they differ, as they were given."""
        return unlike_settings(self.given)

    @cached_property
    def _monthly(self) -> list[pl.DataFrame]:
        """The losses, rank correlations and portfolios of all the studies."""
        columns = "model", "k", "portfolio", "month", "gross", "net", "turnover"
        tables = [
            [
                table.with_columns(study=pl.lit(name))
                for table in (*self.stocks.monthly(name, study), study.portfolios.select(columns))
            ]
            for name, study in self.studies.items()
        ]
        return [pl.concat(each) for each in zip(*tables, strict=True)]

    def _series(self) -> Iterator[tuple[str, pl.DataFrame, list[str]]]:
        """Each score that is tested, its monthly rows, and their columns."""
        losses, correlations, portfolios = self._monthly
        shared = losses.filter(pl.col("study").is_in(list(self.stocks.counts)))
        for (score,), own in shared.group_by("score", maintain_order=True):
            yield score, own, ["errors", "squares"]
        yield "rank_correlation", correlations, ["correlation"]
        for (name,), own in portfolios.group_by("portfolio", maintain_order=True):
            yield f"sharpe_{name}_gross", own, ["gross"]
            yield f"sharpe_{name}", own, ["net"]

    def _tests(self, score: str, monthly: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        scored = self.scores.filter(score=score).join(monthly, ENTRY, "semi", maintain_order="left")
        is_rival = (scored["study"] == self.first).to_numpy()
        first, second = np.nonzero(is_rival & ~np.eye(len(scored), dtype=bool))
        months = pl.Series(self.studies[self.first].months)
        series = [by_month(monthly, scored.select(ENTRY), months, name) for name in columns]
        own, rivals = scored[first], scored[second]
        return own.with_columns(
            rival=rivals["model"],
            rival_k=rivals["k"],
            difference=own["estimate"] - rivals["estimate"],
            set_aside=own["set_aside"].is_not_null() | rivals["set_aside"].is_not_null(),
            ruined=own["ruined"] | rivals["ruined"],
            **paired_tests(score, series, first, second),
        ).select(list(_TESTS))
