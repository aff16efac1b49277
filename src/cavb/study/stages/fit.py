"""Tune each model in each window, and run every fit that is not already stored."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from cavb.errors import FitError
from cavb.execution import Compute, Task, Workers
from cavb.models import Fitted, Model
from cavb.months import month_label
from cavb.panel import Panel
from cavb.study.fit_store import FitStore
from cavb.study.plan import Plan
from cavb.study.schedule import Split
from cavb.study.stages.combine import Combination
from cavb.study.tasks import KEPT_COMPILED, fit_task, recorded_devices, select_task, validate_task
from cavb.study.window_fit import Outcome, WindowFit

# Fits in one call on a GPU: room for the 13 windows of the paper's study.
GPU_BATCH = 16
# The fits of one task, each with its seed.
Batch = list[tuple[WindowFit, int]]


def count_fits(plan: Plan, splits: Sized) -> int:
    return len(splits) * sum(
        len(each.seeds(0)) + len(each.candidates) for each in plan.specs.values()
    )


def _in_turn(fits: list[WindowFit]) -> list[WindowFit]:
    """As many models at a time as a worker keeps compiled, window by window.

    Workers then compile different models at once, and the schedule so far tells the time left.
    """
    models = sorted(dict.fromkeys(fit.model for fit in fits), key=lambda model: model.k)
    turn = {model: place // KEPT_COMPILED for place, model in enumerate(models)}
    return sorted(fits, key=lambda fit: turn[fit.model])


@dataclass
class WalkForward:
    """Fits a plan's models in each window. `on_fit` is told of each seed as it ends."""

    plan: Plan
    panel: Panel
    workers: Workers
    store: FitStore
    on_fit: Callable[[Outcome], None]
    compute: Compute

    def run(self, splits: list[Split]) -> list[WindowFit]:
        fits = [
            WindowFit(each, each.model, split, self._label(split), each.seeds(self.plan.study.seed))
            for split in splits
            for each in self.plan.specs.values()
        ]
        self._tune([fit for fit in fits if fit.spec.candidates])
        self._fit(fits)
        return fits

    def apply(
        self, task: Callable[..., Any], fits: list[WindowFit], *optional: Callable[..., Any]
    ) -> dict[tuple[str, int], list[Any]]:
        """Each model's result from the `task`, then from each `optional` one, or its `FitError`.

        A model that failed in any window has none: the others had to face those months.
        """
        groups: dict[tuple[str, int], list[WindowFit]] = {}
        for fit in fits:
            groups.setdefault(fit.key, []).append(fit)
        found = self._each([task, *optional], groups.values())
        return {group[0].key: results for group, results in found}

    def select_rules(self, fits: list[WindowFit]) -> None:
        """Share out the windows' choices of trading rules, which are most of a model's scoring.

        One that is not made here, or that fails, is left to the scoring.
        """
        if len({fit.window for fit in fits}) == 1:
            return
        task = partial(select_task, settings=self.plan.study)
        ruled = (fit for fit in fits if fit.spec.pipeline.rules and fit.fitted_seeds)
        tasks = ((fit, partial(task, split=fit.split, fits=self.combination(fit))) for fit in ruled)
        for fit, found in self.workers.map(tasks):
            fit.selection = None if isinstance(found, FitError) else found

    def combination(self, fit: WindowFit) -> Combination:
        premium = fit.spec.pipeline.premium, self.plan.study.premium_months
        return Combination(self.store.members(fit), *premium, fit.selection)

    def _tune(self, fits: list[WindowFit]) -> None:
        """Candidates get one seed, and never the final fit that trains on validation months."""
        trials = {
            fit: [
                WindowFit(
                    fit.spec,
                    replace(fit.spec.variant(changes), refit=False),
                    fit.split,
                    fit.window,
                    fit.seeds[:1],
                )
                for changes in fit.spec.candidates
            ]
            for fit in fits
        }
        flat = [trial for group in trials.values() for trial in group]
        self._fit(flat)
        scored = self._each([validate_task], ([trial] for trial in flat))
        scores = {trial: score for (trial,), (score,) in scored}
        for fit, group in trials.items():
            fit.trials = list(zip(fit.spec.candidates, map(scores.get, group), strict=True))
            fit.chosen, _ = max(fit.trials, key=lambda trial: (trial[1] is not None, trial[1] or 0))
            fit.model = fit.spec.variant(fit.chosen)

    def _each(
        self, tasks: Sequence[Callable[..., Any]], groups: Iterable[list[WindowFit]]
    ) -> Iterator[tuple[list[WindowFit], list[Any]]]:
        """Each group with its result from every task. If the first fails, the group has failed."""

        def bound() -> Iterator[tuple[tuple[int, int], Task]]:
            for index, group in enumerate(whole):
                shared = {"pipeline": group[0].spec.pipeline, "settings": self.plan.study}
                for place, task in enumerate(tasks):
                    refits = [(fit.split, self.combination(fit)) for fit in group]
                    yield (index, place), partial(task, refits=refits, **shared)

        whole = [group for group in groups if all(fit.fitted_seeds for fit in group)]
        found = dict(self.workers.map(bound()))
        for index, group in enumerate(whole):
            results = [found[index, place] for place in range(len(tasks))]
            if isinstance(failure := results[0], FitError):
                for fit in group:
                    fit.outcomes = dict.fromkeys(fit.seeds, Outcome(failure=str(failure)))
            else:
                yield group, results

    def _fit(self, fits: list[WindowFit]) -> None:
        if on_card := self.workers.on_card:
            self._fit_on(on_card, [fit for fit in fits if fit.model.compiled])
            fits = [fit for fit in fits if not fit.model.compiled]
        self._fit_on(self.workers, fits)

    def _fit_on(self, workers: Workers, fits: list[WindowFit]) -> None:
        batched = GPU_BATCH if self.workers.device.is_gpu else 1
        batches = list(self._batches(fits, batched))
        shares = zip(batches, self.compute.cores_each(len(batches)), strict=True)
        tasks = ((batch, self._task(batch, batched, cores)) for batch, cores in shares)
        for batch, results in workers.map(tasks):
            results = [results] * len(batch) if isinstance(results, FitError) else results
            for (fit, seed), result in zip(batch, results, strict=True):
                if not isinstance(result, FitError):
                    self.store.write(fit, seed, result)
                self._settle(fit, seed, result, reused=False)

    def _batches(self, fits: list[WindowFit], batched: int) -> Iterator[Batch]:
        """The fits that are not stored: one to a task or, for a GPU, a model's windows together."""
        filling: dict[Model, Batch] = {}
        for fit in _in_turn(fits):
            for seed in fit.seeds:
                if fitted := self.store.read(fit, seed):
                    self._settle(fit, seed, fitted, reused=True)
                    continue
                filling.setdefault(fit.model, []).append((fit, seed))
                if len(filling[fit.model]) == batched or not fit.model.compiled:
                    yield filling.pop(fit.model)
        yield from filling.values()

    def _task(self, batch: Batch, batched: int, cores: int) -> Task:
        model = batch[0][0].model
        seeds = [(fit.split, seed, self._before_refit(fit, seed)) for fit, seed in batch]
        task = partial(fit_task, model=model, fits=seeds, batched=batched)
        return partial(task, device=self.workers.device.name, cores=cores)

    def _before_refit(self, fit: WindowFit, seed: int) -> Fitted | None:
        first = replace(fit, model=replace(fit.model, refit=False))
        return self.store.read(first, seed) if fit.model.refit else None

    def _settle(self, fit: WindowFit, seed: int, result: Fitted | FitError, reused: bool) -> None:
        fit.outcomes[seed] = (
            Outcome(failure=str(result))
            if isinstance(result, FitError)
            else Outcome(
                result.stages,
                result.info.get("active_factors"),
                reused,
                trials=tuple(result.info.get("trials", ())),
                devices=recorded_devices(result),
            )
        )
        self.on_fit(fit.outcomes[seed])

    def _label(self, split: Split) -> str:
        return month_label(self.panel.first_month + split.test.start)


def early_workers(plan: Plan, compute: Compute) -> AbstractContextManager[Compute]:
    """`compute`, with the processes that the plan will need first already starting."""
    for group in plan.by_place():
        if group.is_ours and not group.is_light:
            return compute.started_early(fit_task.__module__, compiled=group.compiles)
    return nullcontext(compute)


@contextmanager
def walk_forward(
    plan: Plan,
    splits: list[Split],
    store: FitStore,
    compute: Compute,
    scratch: Path,
    on_fit: Callable[[Outcome], None],
) -> Iterator[WalkForward]:
    """With its workers started. A user's models run in threads, unless a cluster can take them."""
    tasks, light = count_fits(plan, splits), not plan.is_ours or plan.is_light
    for place in (compute, replace(compute, scheduler=None)):
        with place.start(store.panel, scratch, tasks, light, plan.compiles) as workers:
            if plan.is_ours or _can_take(workers, plan):
                yield WalkForward(plan, store.panel, workers, store, on_fit, place)
                return


def _can_take(workers: Workers, plan: Plan) -> bool:
    for spec in plan.specs.values():
        if obstacle := workers.obstacle((spec.model, spec.candidates)):
            logging.getLogger("cavb").warning(
                f"Your own models run on this machine, because of {spec.name}: {obstacle}."
            )
            return False
    return True
