"""A whole study, from a loaded panel to the results in its folder."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data import LoadedPanel, Source
from cavb.data.simulate import Simulation
from cavb.study.costs import traded
from cavb.study.fit_files import versions
from cavb.study.folder import FITS, claim, write_results
from cavb.study.insight import insight_task
from cavb.study.logs import logs
from cavb.study.observed import observed_factors
from cavb.study.outside import OwnForecasts, own_forecasts, true_predictions
from cavb.study.placebo import shuffled
from cavb.study.race import Entry, Outcome, Race, count_fits
from cavb.study.results import require_caps
from cavb.study.sample import Sample
from cavb.study.schedule import Split, rolling_splits
from cavb.study.schemas import NO_K, TRUTH, Key, Part, stack
from cavb.study.scores import Scored, Scorer, keyed
from cavb.study.settings import Plan
from cavb.study.tasks import score_task
from cavb.study.workers import Compute


@dataclass(frozen=True, eq=False)
class RollingStudy:
    """A plan laid over a panel. With a `simulation`, its true model joins the race."""

    loaded: LoadedPanel
    plan: Plan
    splits: list[Split]
    sample: Sample
    simulation: Simulation | None
    own: list[OwnForecasts]
    observed: pl.DataFrame | None

    @classmethod
    def schedule(
        cls,
        loaded: LoadedPanel,
        plan: Plan,
        simulation: Simulation | None,
        forecasts: Sequence[tuple[str | None, Source]] = (),
        factor_file: Source | None = None,
    ) -> "RollingStudy":
        """Raises, before anything is fitted or written, if some window cannot be fitted.

        `forecasts` are a user's own, each with a name or None.
        """
        plan.refuse_unread_series()
        if plan.study.placebo:
            loaded = replace(loaded, panel=shuffled(loaded.panel, plan.study.seed))
        splits = rolling_splits(loaded.panel, plan.study)
        for split in splits:
            train, validation, _ = split.windows(loaded.panel)
            for contender in plan.contenders.values():
                contender.check(train, validation)
        sample = Sample([split.windows(loaded.panel)[2] for split in splits])
        require_caps(plan.study, sample.has_caps)
        own: list[OwnForecasts] = []
        ignored = loaded.checks["columns_ignored"]
        for label, source in forecasts:
            taken = {TRUTH, *(name for name, _ in plan.contenders), *(each.name for each in own)}
            own += own_forecasts(source, label, sample, plan.data, taken, ignored)
        observed = (
            None
            if factor_file is None
            else observed_factors(factor_file, sample.dates.tolist(), plan.data.encoding)
        )
        return cls(loaded, plan, splits, sample, simulation, own, observed)

    @property
    def fit_count(self) -> int:
        return count_fits(self.plan, self.splits)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        panel = self.loaded.panel
        dropped = Counter(pair for split in self.splits for pair in split.dropped.items())
        return {
            "versions": versions(),
            "settings": self.plan.as_json(),
            "kinds": {e.name: type(e.model).__name__ for e in self.plan.contenders.values()},
            "own_forecasts": {each.name: each.note for each in self.own},
            "data": {
                "source": self.loaded.name,
                "fingerprint": hashlib.sha256(
                    panel.digests.tobytes() + panel.caps.tobytes() + panel.risk_free.tobytes()
                ).hexdigest(),
                "simulated": self.simulation is not None,
                "has_caps": self.sample.has_caps,
                "caps_missing": int((~(self.sample.caps > 0)).sum()),
                "characteristics": panel.names,
                "stocks": len(panel.ids),
                "stocks_at_end": len(panel.sections[-1].ids),
                "notes": self.loaded.notes,
                "checks": self.loaded.checks,
                "dropped": [
                    {"characteristic": name, "reason": reason, "windows": count}
                    for (name, reason), count in dropped.items()
                ],
            },
            "test_months": str(self.sample.whole),
            "windows": [
                {
                    part: str(window) if len(window) else None
                    for part, window in zip(
                        ("train", "validation", "test"), split.windows(panel), strict=True
                    )
                }
                for split in self.splits
            ],
        }

    @contextmanager
    def run(
        self, folder: Path, compute: Compute, on_fit: Callable[[Outcome], None]
    ) -> Iterator[None]:
        """Write the results, and keep the folder locked for the block that follows."""
        panel = self.loaded.panel
        with claim(folder, panel.names, self.manifest) as scratch:
            with compute.start(panel, scratch, self.fit_count, self.plan.is_light) as workers:
                race = Race(self.plan, panel, workers, folder / FITS, on_fit)
                entries = race.run(self.splits)
                scores, insights = race.apply([score_task, insight_task], entries)
            with threadpool_limits(1):
                tables = self._tables(self._contestants(scores), entries, insights)
            write_results(folder, self.manifest, tables)
            yield

    def _contestants(self, scores: dict[Key, Scored]) -> dict[Key, Scored]:
        """The models, failed or not, then a user's forecasts and a simulation's true model."""
        score = Scorer(self.sample, self.plan.study).score
        contestants = {key: scores.get(key) or score(None) for key in self.plan.contenders}
        contestants |= {(own.name, NO_K): score(own.predictions, own.scaled) for own in self.own}
        # Shuffled returns have no true model but the market.
        if self.simulation and not self.plan.study.placebo:
            truth = true_predictions(self.sample, self.simulation.truth)
            contestants[TRUTH, self.simulation.k] = score(truth)
        return contestants

    def _tables(
        self, contestants: dict[Key, Scored], entries: list[Entry], insights: dict[Key, list[Part]]
    ) -> dict[str, pl.LazyFrame]:
        id_type = self.loaded.id_type
        rows = self.sample.keys(id_type).with_columns(realized=self.sample.realized)
        scored = (
            (key, part) for key, own in contestants.items() for part in keyed(own.parts, rows)
        )
        learned = (
            (key, part)
            for key in contestants
            for part in _with_seeds(insights.get(key, []), [e for e in entries if e.key == key])
        )
        tables = stack(chain(scored, learned), id_type)
        metrics, backtests = (tables[n].collect() for n in ("metrics.csv", "backtests.parquet"))
        others = traded(metrics, backtests, self.manifest["settings"]) | logs(entries, contestants)
        if self.observed is not None:
            others["observed_factors.csv"] = self.observed
        return tables | {name: table.lazy() for name, table in others.items()}


def _with_seeds(parts: list[Part], entries: list[Entry]) -> Iterator[Part]:
    """An ensemble's members have seeds to their names only if the same ones fitted every window."""
    for file, columns in parts:
        if file != "seeds.csv":
            yield file, columns
        elif len({tuple(entry.fitted_seeds) for entry in entries}) == 1:
            yield file, {"seed": entries[0].fitted_seeds, **columns}
