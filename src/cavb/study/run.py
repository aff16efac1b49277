"""A whole study, from a loaded panel to the results in its folder."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cavb.data import LoadedPanel
from cavb.data.simulate import Simulation
from cavb.study.fit_files import versions
from cavb.study.folder import FITS, claim, write_results
from cavb.study.logs import fit_log, tuning_log
from cavb.study.race import Outcome, Race, count_fits
from cavb.study.schedule import Split, rolling_splits
from cavb.study.scores import Contestants, Sample, score
from cavb.study.settings import Plan
from cavb.study.tasks import predict_task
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
            for contender in plan.contenders.values():
                contender.check(train, validation)
        return cls(loaded, plan, splits, simulation)

    @property
    def fit_count(self) -> int:
        return count_fits(self.plan, self.splits)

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
            with local_workers(jobs, panel, scratch) as workers:
                race = Race(self.plan, panel, workers, folder / FITS, on_fit)
                entries = race.run(self.splits)
                predictions = race.apply(predict_task, entries)
            contestants: Contestants = {key: predictions.get(key) for key in self.plan.contenders}
            if self.simulation:
                contestants[TRUTH, self.simulation.k] = self.sample.match(self.simulation.truth)
            with threadpool_limits(1):
                tables = score(self.sample, contestants, self.plan.study)
            logs = {"fits.csv": fit_log(entries), "tuning.csv": tuning_log(entries, contestants)}
            write_results(folder, self.manifest, tables | logs)
            yield
