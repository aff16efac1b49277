"""A panel and the options that came with it, which every function that reads a panel takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cavb.api.estimators.entries import plan_with_estimators
from cavb.data import LoadedPanel, Source, load_panel
from cavb.datasets.simulate import Simulation
from cavb.evaluation.results import source_name
from cavb.settings.data import SERIES
from cavb.study.plan import Plan, make_plan


@dataclass(frozen=True, eq=False)
class Request:
    """`series` has the monthly tables that were given as options, perhaps as frames."""

    source: Source
    plan: Plan
    series: dict[str, Source]

    @classmethod
    def of(
        cls,
        panel: Source | Simulation,
        options: dict[str, Any],
        config: str | Path | None,
        **defaults: Any,
    ) -> Self:
        """Checks the settings, and reads no data yet."""
        series = {n: options[n] for n in SERIES if options.get(n) is not None}
        options = options | {name: source_name(table) for name, table in series.items()}
        if isinstance(panel, Simulation):
            panel, options = panel.panel, options | {"check_returns": False}
        plan = plan_with_estimators(options, lambda each: make_plan(each, config, defaults))
        return cls(panel, plan, series)

    def load(self) -> LoadedPanel:
        return load_panel(self.source, self.plan.data, **self.series)
