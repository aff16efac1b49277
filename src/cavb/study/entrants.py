"""The entries of a race that are not fitted: a user's tables of forecasts, and blends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cavb.errors import FitError
from cavb.evaluation.sample import Sample
from cavb.execution import Compute, Task
from cavb.months import month_label
from cavb.panel import Window
from cavb.storage.tables import NO_K, Key
from cavb.study.blends.entries import BlendEntry, blend_entries
from cavb.study.blends.walk import Validated, first_recorded, member_failure, validation_task
from cavb.study.entrant_tasks import blend_task, table_task
from cavb.study.outside import OwnForecasts
from cavb.study.outside_rules import Replay
from cavb.study.plan import Plan
from cavb.study.schedule import Split
from cavb.study.stages.fit import WalkForward
from cavb.study.stages.score import Scored, Scorer
from cavb.study.window_fit import WindowFit

# With fewer stock-months to score than this, over all the entries, threads do the work.
WORTH_PROCESSES = 2_000_000


@dataclass
class Entered:
    """Their scores, why any blend has none, and why any entry's trading rules failed."""

    scores: dict[Key, Scored] = field(default_factory=dict)
    failed: dict[Key, str] = field(default_factory=dict)
    failed_rules: dict[Key, str] = field(default_factory=dict)


class Entrants:
    """A blend whose weights are not equal gets a twin whose weights are, to be compared with."""

    def __init__(
        self, plan: Plan, splits: list[Split], sample: Sample, own: list[OwnForecasts]
    ) -> None:
        self.plan, self.splits, self.sample, self.own = plan, splits, sample, own
        self.validation: Window = splits[0].windows(sample.panel)[1]
        self.span = self.validation.through(sample.whole)
        self.tables = {(each.name, NO_K): Replay.of_table(each, self.span) for each in own}
        self.blends: list[BlendEntry] = []
        asked = blend_entries(plan, [each.name for each in own], sample.panel.names)
        for name in plan.blends:
            at_each_k = [each for each in asked if each.name == name]
            self.blends += at_each_k + [each.equal for each in at_each_k if each.equal]

    def first_recorded(self, blend: BlendEntry) -> int:
        start = self.sample.panel.first_month + self.validation.months.start
        return first_recorded(blend, self.tables, range(start, start + len(self.validation)))

    def note(self, blend: BlendEntry) -> str:
        """Why its record lacks validation months, if it does."""
        first = self.first_recorded(blend)
        if not len(self.validation):
            cause = "the study has no validation months"
        elif first > self.sample.panel.first_month + self.validation.months.start:
            cause = f"a table in it has no forecasts for {month_label(first - 1)}"
        else:
            return ""
        learned = " and weights" if blend.weights == "learned" else ""
        return f"The blend {blend.name} learns its scale{learned} only from " + (
            f"{month_label(first)} on, as {cause}."
        )

    def validate(self, race: WalkForward, fits: list[WindowFit]) -> Validated:
        """For those of these `fits` that are in a blend."""
        wanted = {s.key for blend in self.blends for s in blend.sources if s.kind == "model"}
        first = [fit for fit in fits if fit.key in wanted and fit.split is self.splits[0]]
        return {key: found for key, ((found,),) in race.apply(validation_task, first).items()}

    def score(
        self,
        models: Mapping[Key, Scored],
        validated: Validated,
        fits: list[WindowFit],
        compute: Compute,
        scratch: Path,
    ) -> Entered:
        """`models` has the scores of those that did not fail."""
        entered, members = Entered(), dict(self.tables)
        for key, earlier in validated.items():
            if key in models and not isinstance(earlier, FitError):
                tested = dict(models[key].parts)["forecasts.parquet"]["forecast"]
                members[key] = Replay.of(self.span, np.concatenate([earlier, tested]))
        shared: dict[str, Any] = {"splits": self.splits, "settings": self.plan.study}
        tasks: dict[Key, Task] = {}
        for own in self.own:
            key, rules = (own.name, NO_K), self.plan.forecast_rules
            tasks[key] = partial(
                table_task, found=own.predictions, replay=members[key], rules=rules, **shared
            )
        for blend in self.blends:
            keys = [each.key for each in blend.sources if each.kind != "column"]
            if lacking := [key for key in keys if key not in members]:
                key = lacking[0]
                entered.failed[blend.key] = member_failure(key, fits, validated.get(key))
            else:
                needed, first = {key: members[key] for key in keys}, self.first_recorded(blend)
                tasks[blend.key] = partial(
                    blend_task, blend=blend, members=needed, first=first, **shared
                )
        found = self._run(tasks, compute, scratch)
        for key in [*self.tables, *(blend.key for blend in self.blends)]:
            if key in entered.failed:
                entered.scores[key] = Scorer(self.sample, self.plan.study).score(None)
            elif isinstance(found[key], FitError):
                raise FitError(
                    f"{key[0]} could not be scored, because {found[key]}.\n"
                    "The finished fits are kept: run the study again, or without it."
                )
            else:
                entered.scores[key], failure = found[key]
                if failure:
                    entered.failed_rules[key] = failure
        return entered

    def _run(self, tasks: dict[Key, Task], compute: Compute, scratch: Path) -> dict[Key, Any]:
        if not tasks:
            return {}
        alone = len(tasks) == 1 or compute.jobs == 1
        light = alone or len(tasks) * len(self.sample.realized) < WORTH_PROCESSES
        panel = self.sample.panel
        with compute.start(panel, scratch, len(tasks), light, compiled=False) as workers:
            return dict(workers.map(tasks.items()))
