"""A panel and the options that came with it, which every function that reads a panel takes."""

from collections.abc import Mapping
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
    """`series` has the monthly tables that were given as options, perhaps as frames.

    The `forecasts`, each with any name that the user gave it, the `factor_file` and the
    `test_assets` are those of the options, or else those of the TOML file.
    """

    source: Source
    plan: Plan
    series: dict[str, Source]
    forecasts: list[tuple[str | None, Source]]
    factor_file: Source | None
    test_assets: Source | None

    @classmethod
    def of(
        cls,
        panel: Source | Simulation,
        options: dict[str, Any],
        config: str | Path | None,
        defaults: Mapping[str, Any] = {},
        every_blend: bool = False,
    ) -> Self:
        """Checks the settings, and reads no data yet. A study takes `every_blend`."""
        options = dict(options)
        own, factor_file = _named(options.pop("forecasts", None)), options.pop("factor_file", None)
        if own:
            options["forecasts"] = [source_name(source) for _, source in own]
        if factor_file is not None:
            options["factor_file"] = source_name(factor_file)
        if (assets := options.pop("test_assets", None)) is not None:
            options["test_assets"] = source_name(assets)
        series = {n: options[n] for n in SERIES if options.get(n) is not None}
        options = options | {name: source_name(table) for name, table in series.items()}
        if isinstance(panel, Simulation):
            panel, options = panel.panel, options | {"check_returns": False}
        plan = plan_with_estimators(
            options, lambda each: make_plan(each, config, defaults, every_blend)
        )
        own = own or _named(plan.study.forecasts)
        factor_file = plan.study.factor_file if factor_file is None else factor_file
        assets = plan.study.test_assets if assets is None else assets
        return cls(panel, plan, series, own, factor_file, assets)

    def load(self, keep_raw: bool = False) -> LoadedPanel:
        return load_panel(self.source, self.plan.data, keep_raw, **self.series)


def _named(forecasts: Any) -> list[tuple[str | None, Source]]:
    if isinstance(forecasts, Mapping):
        return [(str(name), source) for name, source in forecasts.items()]
    sources = forecasts if isinstance(forecasts, list | tuple) else [forecasts]
    return [(None, source) for source in sources if source is not None]
