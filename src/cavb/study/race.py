"""Tune each contender in each window, and run every fit that is not already stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cavb.errors import FitError, FolderError
from cavb.models import Ensemble, Fitted, Model, Stage
from cavb.panel import Panel, month_label
from cavb.study.contenders import Contender
from cavb.study.fit_files import fit_key, read_fit, write_fit
from cavb.study.schedule import Split
from cavb.study.settings import Plan
from cavb.study.tasks import KEPT_COMPILED, fit_task, validate_task
from cavb.study.workers import Task, Workers

# Fits in one call on a GPU: room for the 13 windows of the paper's study.
GPU_LANES = 16


@dataclass(frozen=True)
class Outcome:
    """What became of one seed. A failed fit has a `failure` and no stages."""

    stages: tuple[Stage, ...] = ()
    active_factors: int | None = None
    reused: bool = False
    failure: str | None = None


@dataclass(eq=False)
class Entry:
    """One contender in one window, named by its first test month.

    `trials` has each candidate's changes and validation score, None if its fit failed.
    `chosen` is the changes that won.
    """

    contender: Contender
    model: Model
    split: Split
    window: str
    seeds: range
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    trials: list[tuple[dict[str, Any], float | None]] = field(default_factory=list)
    chosen: dict[str, Any] | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.contender.name, self.model.k

    @property
    def fitted_seeds(self) -> list[int]:
        return [seed for seed in self.seeds if self.outcomes[seed].failure is None]

    def trial_rows(self) -> list[dict[str, Any]]:
        """For tuning.csv."""
        shared = {"window": self.window, "part": "model"}
        return [
            shared | {"settings": changes, "score": score, "chosen": changes is self.chosen}
            for changes, score in self.trials
        ]


def count_fits(plan: Plan, splits: list[Split]) -> int:
    return len(splits) * sum(
        len(each.seeds(0)) + len(each.candidates) for each in plan.contenders.values()
    )


def _in_turn(entries: list[Entry]) -> list[Entry]:
    """As many models at a time as a worker keeps compiled, window by window.

    Workers then compile different models at once, and the pace so far tells the time left.
    """
    models = sorted(dict.fromkeys(entry.model for entry in entries), key=lambda model: model.k)
    turn = {model: place // KEPT_COMPILED for place, model in enumerate(models)}
    return sorted(entries, key=lambda entry: turn[entry.model])


@dataclass
class Race:
    """`store` is the folder of fits. They are read from it when needed, and not held."""

    plan: Plan
    panel: Panel
    workers: Workers
    store: Path
    on_fit: Callable[[Outcome], None]

    def run(self, splits: list[Split]) -> list[Entry]:
        entries = [
            Entry(each, each.model, split, self._label(split), each.seeds(self.plan.study.seed))
            for split in splits
            for each in self.plan.contenders.values()
        ]
        self._tune([entry for entry in entries if entry.contender.candidates])
        self._fit(entries)
        return entries

    def apply(
        self, tasks: Sequence[Callable[..., Any]], entries: list[Entry]
    ) -> list[dict[tuple[str, int], Any]]:
        """Run each task on all the windows of each contender that has a fit in every one.

        A model that failed in any window is not scored: the others had to face those months.
        """
        groups: dict[tuple[str, int], list[Entry]] = {}
        for entry in entries:
            groups.setdefault(entry.key, []).append(entry)
        found = {group[0].key: results for group, results in self._each(tasks, groups.values())}
        return [{key: own[place] for key, own in found.items()} for place in range(len(tasks))]

    def ensemble(self, entry: Entry) -> Ensemble:
        members = [self._read(entry, seed) for seed in entry.fitted_seeds]
        if not all(members):
            raise FolderError(f"A fit vanished from {self.store} during the run. Run it again.")
        return Ensemble(tuple(filter(None, members)))

    def _tune(self, entries: list[Entry]) -> None:
        """Candidates get one seed, and never the final fit that trains on validation months."""
        trials = {
            entry: [
                Entry(
                    entry.contender,
                    replace(entry.contender.variant(changes), refit=False),
                    entry.split,
                    entry.window,
                    entry.seeds[:1],
                )
                for changes in entry.contender.candidates
            ]
            for entry in entries
        }
        flat = [trial for group in trials.values() for trial in group]
        self._fit(flat)
        scored = self._each([validate_task], ([trial] for trial in flat))
        scores = {trial: score for (trial,), (score,) in scored}
        for entry, group in trials.items():
            entry.trials = list(
                zip(entry.contender.candidates, map(scores.get, group), strict=True)
            )
            entry.chosen, _ = max(
                entry.trials, key=lambda trial: (trial[1] is not None, trial[1] or 0)
            )
            entry.model = entry.contender.variant(entry.chosen)

    def _each(
        self, tasks: Sequence[Callable[..., Any]], groups: Iterable[list[Entry]]
    ) -> Iterator[tuple[list[Entry], list[Any]]]:
        """Each group with its result from every task. If any task fails, the group has failed."""

        def bound() -> Iterator[tuple[tuple[int, int], Task]]:
            for index, group in enumerate(whole):
                refits = [(entry.split, self.ensemble(entry)) for entry in group]
                shared = {"usage": group[0].contender.usage, "settings": self.plan.study}
                for place, task in enumerate(tasks):
                    yield (index, place), partial(task, refits=refits, **shared)

        whole = [group for group in groups if all(entry.fitted_seeds for entry in group)]
        found = dict(self.workers.map(bound()))
        for index, group in enumerate(whole):
            results = [found[index, place] for place in range(len(tasks))]
            if failure := next((each for each in results if isinstance(each, FitError)), None):
                for entry in group:
                    entry.outcomes = dict.fromkeys(entry.seeds, Outcome(failure=str(failure)))
            else:
                yield group, results

    def _fit(self, entries: list[Entry]) -> None:
        for batch, results in self.workers.map(self._batches(entries)):
            results = [results] * len(batch) if isinstance(results, FitError) else results
            for (entry, seed), result in zip(batch, results, strict=True):
                if not isinstance(result, FitError):
                    self._write(entry, seed, result)
                self._settle(entry, seed, result, reused=False)

    def _batches(self, entries: list[Entry]) -> Iterator[tuple[list[tuple[Entry, int]], Task]]:
        """The fits that are not stored: one to a task or, for a GPU, a model's windows together."""
        lanes = GPU_LANES if self.workers.card else 1
        filling: dict[Model, list[tuple[Entry, int]]] = {}
        for entry in _in_turn(entries):
            for seed in entry.seeds:
                if fitted := self._read(entry, seed):
                    self._settle(entry, seed, fitted, reused=True)
                    continue
                filling.setdefault(entry.model, []).append((entry, seed))
                if len(filling[entry.model]) == lanes or not entry.model.compiled:
                    yield self._task(filling.pop(entry.model), lanes)
        yield from (self._task(batch, lanes) for batch in filling.values())

    def _task(
        self, batch: list[tuple[Entry, int]], lanes: int
    ) -> tuple[list[tuple[Entry, int]], Task]:
        model = batch[0][0].model
        fits = [(entry.split, seed, self._before_refit(entry, seed)) for entry, seed in batch]
        return batch, partial(fit_task, model=model, fits=fits, lanes=lanes)

    def _before_refit(self, entry: Entry, seed: int) -> Fitted | None:
        first = replace(entry, model=replace(entry.model, refit=False))
        return self._read(first, seed) if entry.model.refit else None

    def _write(self, entry: Entry, seed: int, fitted: Fitted) -> None:
        train, validation, _ = entry.split.windows(self.panel)
        about = {
            "model": entry.contender.name,
            "seed": seed,
            "months": str(train.through(validation)),
            "characteristics": self.panel.names,
            "dropped": entry.split.dropped,
        }
        path, key = self._place(entry, seed)
        write_fit(path, fitted, key, about)

    def _settle(self, entry: Entry, seed: int, result: Fitted | FitError, reused: bool) -> None:
        entry.outcomes[seed] = (
            Outcome(failure=str(result))
            if isinstance(result, FitError)
            else Outcome(result.stages, result.info.get("active_factors"), reused)
        )
        self.on_fit(entry.outcomes[seed])

    def _read(self, entry: Entry, seed: int) -> Fitted | None:
        path, key = self._place(entry, seed)
        return read_fit(path, entry.model, key)

    def _place(self, entry: Entry, seed: int) -> tuple[Path, str]:
        train, validation, _ = entry.split.windows(self.panel)
        key = fit_key(entry.model, train, validation, seed)
        name, k = entry.key
        return self.store / f"{name}-k{k}-{entry.window}-seed{seed}-{key[:12]}.safetensors", key

    def _label(self, split: Split) -> str:
        return month_label(self.panel.first_month + split.test.start)
