"""Run every fit that is not already stored, and predict with each ensemble as it completes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cavb.errors import FitError
from cavb.models import Fitted, Stage
from cavb.panel import Panel, month_label
from cavb.study.fit_files import fit_key, read_fit, write_fit
from cavb.study.forecasts import Predictions
from cavb.study.schedule import Split
from cavb.study.settings import Plan
from cavb.study.workers import fit_task, predict_task


@dataclass(frozen=True)
class Outcome:
    """What became of one seed. A failed fit has a `failure` and no stages."""

    stages: tuple[Stage, ...] = ()
    active_factors: int | None = None
    reused: bool = False
    failure: str | None = None


@dataclass(eq=False)
class Entry:
    """One model and K in one window. It has no predictions if none of its seeds could be used."""

    name: str
    k: int
    split: Split
    window: str
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    members: dict[int, Fitted] = field(default_factory=dict)
    predictions: Predictions | None = None


# A task for a worker, and what to do with its result.
Job = tuple[Callable[[], Any], Callable[[Future], None]]


@dataclass
class Race:
    """`mapped` is where workers find the panel, and `store` is the folder of fits."""

    plan: Plan
    panel: Panel
    mapped: Path
    store: Path
    on_fit: Callable[[Outcome], None]
    _ready: deque[Job] = field(default_factory=deque)

    def run(self, splits: list[Split], executor: Executor, jobs: int) -> list[Entry]:
        # Window by window, so that the pace so far is a fair guide to the time left.
        entries = [
            Entry(name, k, split, month_label(self.panel.first_month + split.test.start))
            for split in splits
            for name, k in self.plan.models
        ]
        work = self._work(entries)
        running: dict[Future, Callable[[Future], None]] = {}
        while True:
            # Few tasks are queued at a time, so few fits are ever held in memory.
            while len(running) < 2 * jobs and (job := self._next(work)):
                running[executor.submit(job[0])] = job[1]
            if not running:
                return entries
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.pop(future)(future)

    def _next(self, work: Iterator[Job | None]) -> Job | None:
        if not self._ready:
            for job in work:
                if job or self._ready:
                    return job or self._ready.popleft()
        return self._ready.popleft() if self._ready else None

    def _work(self, entries: list[Entry]) -> Iterator[Job | None]:
        """A job for each fit that is needed, and None for each that is stored."""
        for entry in entries:
            model = self.plan.models[entry.name, entry.k]
            train, validation, _ = entry.split.windows(self.panel)
            for seed in self.plan.seeds(model):
                key = fit_key(model, train, validation, seed)
                name = f"{entry.name}-k{entry.k}-{entry.window}-seed{seed}-{key[:12]}.safetensors"
                if fitted := read_fit(self.store / name, model, key):
                    self._record(entry, seed, fitted, reused=True)
                    yield None
                else:
                    task = partial(fit_task, self.mapped, model, entry.split, seed)
                    yield task, partial(self._fitted, entry, seed, self.store / name, key)

    def _fitted(self, entry: Entry, seed: int, path: Path, key: str, future: Future) -> None:
        try:
            fitted = future.result()
        except FitError as error:
            self._settle(entry, seed, Outcome(failure=str(error)))
            return
        train, validation, _ = entry.split.windows(self.panel)
        about = {
            "model": entry.name,
            "seed": seed,
            "months": str(train.through(validation)),
            "characteristics": self.panel.names,
            "dropped": entry.split.dropped,
        }
        write_fit(path, fitted, key, about)
        self._record(entry, seed, fitted, reused=False)

    def _record(self, entry: Entry, seed: int, fitted: Fitted, reused: bool) -> None:
        entry.members[seed] = fitted
        self._settle(entry, seed, Outcome(fitted.stages, fitted.info.get("active_factors"), reused))

    def _settle(self, entry: Entry, seed: int, outcome: Outcome) -> None:
        entry.outcomes[seed] = outcome
        self.on_fit(outcome)
        seeds = self.plan.seeds(self.plan.models[entry.name, entry.k])
        if len(entry.outcomes) == len(seeds) and entry.members:
            members = [entry.members.pop(seed) for seed in sorted(entry.members)]
            months = self.plan.study.premium_months
            task = partial(predict_task, self.mapped, members, entry.split, months)
            self._ready.append((task, partial(self._predicted, entry)))

    def _predicted(self, entry: Entry, future: Future) -> None:
        try:
            entry.predictions = future.result()
        except FitError as error:
            entry.outcomes = dict.fromkeys(entry.outcomes, Outcome(failure=str(error)))
