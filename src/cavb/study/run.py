"""A whole study, from a loaded panel to the results in its folder."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data import LoadedPanel
from cavb.data.simulate import Simulation
from cavb.panel.mapped import write_mapped
from cavb.study.fit_files import versions
from cavb.study.folder import FITS, claim, write_results
from cavb.study.forecasts import Predictions
from cavb.study.race import Entry, Outcome, Race
from cavb.study.results import SCHEMAS
from cavb.study.schedule import Split, rolling_splits
from cavb.study.scores import Contestants, Sample, score
from cavb.study.settings import Plan
from cavb.study.workers import local_workers

TRUTH = "truth"


@dataclass(frozen=True, eq=False)
class RollingStudy:
    """A plan laid over a panel. With a `simulation`, its true model joins the race."""

    loaded: LoadedPanel
    plan: Plan
    splits: list[Split]
    simulation: Simulation | None

    @classmethod
    def schedule(
        cls, loaded: LoadedPanel, plan: Plan, simulation: Simulation | None
    ) -> "RollingStudy":
        """Raises, before anything is fitted or written, if some window cannot be fitted."""
        splits = rolling_splits(loaded.panel, plan.study)
        for split in splits:
            train, validation, _ = split.windows(loaded.panel)
            for model in plan.models.values():
                model.check(train, validation)
        return cls(loaded, plan, splits, simulation)

    @property
    def fit_count(self) -> int:
        return len(self.splits) * sum(len(self.plan.seeds(m)) for m in self.plan.models.values())

    @cached_property
    def sample(self) -> Sample:
        windows = [split.windows(self.loaded.panel)[2] for split in self.splits]
        return Sample(windows, self.loaded.id_type)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        panel = self.loaded.panel
        dropped = Counter(pair for split in self.splits for pair in split.dropped.items())
        return {
            "versions": versions(),
            "settings": self.plan.as_json(),
            "data": {
                "source": self.loaded.name,
                "fingerprint": hashlib.sha256(
                    panel.digests.tobytes() + panel.caps.tobytes() + panel.risk_free.tobytes()
                ).hexdigest(),
                "simulated": self.simulation is not None,
                "characteristics": panel.names,
                "stocks": len(panel.ids),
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
    def run(self, folder: Path, jobs: int, on_fit: Callable[[Outcome], None]) -> Iterator[None]:
        """Write the results, and keep the folder locked for the block that follows."""
        panel, jobs = self.loaded.panel, min(jobs, self.fit_count)
        with claim(folder, panel.names, self.manifest) as scratch:
            write_mapped(panel, scratch)
            race = Race(self.plan, panel, scratch.absolute(), folder / FITS, on_fit)
            with local_workers(jobs) as executor:
                entries = race.run(self.splits, executor, jobs)
            with threadpool_limits(1):
                tables = score(self.sample, self._contestants(entries), self.plan.study)
            write_results(folder, self.manifest, tables | {"fits.csv": _fit_log(entries)})
            yield

    def _contestants(self, entries: list[Entry]) -> Contestants:
        """A model that failed in any window is not scored: the others had to face those months."""
        windows: dict[tuple[str, int], list[Any]] = {}
        for entry in entries:
            windows.setdefault((entry.name, entry.k), []).append(entry.predictions)
            entry.predictions = None
        contestants = {
            key: Predictions.join(parts) if all(parts) else None for key, parts in windows.items()
        }
        if self.simulation:
            contestants[TRUTH, self.simulation.k] = self.sample.match(self.simulation.truth)
        return contestants


def _fit_log(entries: list[Entry]) -> pl.LazyFrame:
    rows = []
    for entry in entries:
        for seed, outcome in sorted(entry.outcomes.items()):
            fit = {"model": entry.name, "k": entry.k, "window": entry.window, "seed": seed}
            stages = [asdict(stage) | {"stage": stage.name} for stage in outcome.stages]
            rows += [fit | vars(outcome) | stage for stage in stages or [{"ending": "failed"}]]
    schema = SCHEMAS["fits.csv"]
    return pl.LazyFrame([[row.get(name) for name in schema] for row in rows], schema, orient="row")
