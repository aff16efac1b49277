"""A whole study, from a loaded panel to the results in its folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from cavb.data import LoadedPanel, Source
from cavb.data.companions.factors import read_factors, with_observed_factors
from cavb.data.preprocessing.placebo import shuffled
from cavb.datasets.simulate import Simulation
from cavb.errors import FitError
from cavb.evaluation.net_returns import traded
from cavb.evaluation.observed import observed_factors
from cavb.evaluation.pricing.assets import OwnAssets, managed_portfolios, own_assets, panel_rates
from cavb.evaluation.results import require_caps
from cavb.evaluation.sample import Sample
from cavb.execution import Compute
from cavb.portfolio.checks import checked
from cavb.risk.characteristic.history import with_history
from cavb.storage.study_folder import FITS, claim, write_results
from cavb.storage.tables import SCHEMAS, TRUTH, Key, Part, from_rows, stack
from cavb.study.blends.walk import Validated
from cavb.study.description import manifest_of
from cavb.study.diagnostics.logs import logs
from cavb.study.diagnostics.task import diagnostics_task
from cavb.study.entrants import Entered, Entrants
from cavb.study.fit_store import FitStore
from cavb.study.outside import OwnForecasts, own_forecasts, true_predictions
from cavb.study.plan import Plan
from cavb.study.risk_test import risk_test
from cavb.study.schedule import Split, rolling_splits, study_window
from cavb.study.stages.fit import count_fits, walk_forward
from cavb.study.stages.score import Scored, Scorer, keyed
from cavb.study.tasks import score_task
from cavb.study.window_fit import Outcome, WindowFit, devices_of


@dataclass(frozen=True, eq=False)
class RollingStudy:
    """A plan laid over a panel. With a `simulation`, its true model joins the race."""

    loaded: LoadedPanel
    plan: Plan
    splits: list[Split]
    sample: Sample
    simulation: Simulation | None
    entrants: Entrants
    observed: pl.DataFrame | None
    assets: OwnAssets | None

    @classmethod
    def schedule(
        cls,
        loaded: LoadedPanel,
        plan: Plan,
        simulation: Simulation | None,
        forecasts: Sequence[tuple[str | None, Source]] = (),
        factor_file: Source | None = None,
        test_assets: Source | None = None,
    ) -> "RollingStudy":
        """Raises, before anything is fitted or written, if some window cannot be fitted.

        `forecasts` are a user's own, each with a name or None.
        """
        plan.refuse_unread_series()
        if plan.study.placebo:
            loaded = replace(loaded, panel=shuffled(loaded.panel, plan.study.seed))
        study, notes = study_window(loaded.panel, plan.study, plan.given)
        plan, loaded = replace(plan, study=study), replace(loaded, notes=(*loaded.notes, *notes))
        encoding = plan.data.encoding
        factors = None if factor_file is None else read_factors(factor_file, encoding)
        if factors and "factor_file" in plan.series:
            loaded = with_observed_factors(loaded, factors, encoding)
        splits = rolling_splits(loaded.panel, plan.study)
        for split in splits:
            train, validation, _ = split.windows(loaded.panel)
            for spec in plan.specs.values():
                spec.check(train, validation)
        sample = Sample([split.windows(loaded.panel)[2] for split in splits])
        require_caps(plan.study, sample.has_caps)
        plan = replace(plan, study=checked(plan.study, loaded.panel, sample.whole.months))
        own: list[OwnForecasts] = []
        ignored = loaded.checks["columns_ignored"]
        for label, source in forecasts:
            taken = {TRUTH, *(name for name, _ in plan.specs), *(each.name for each in own)}
            own += own_forecasts(source, label, sample, plan.data, taken, ignored)
        observed = observed_factors(factors, sample.dates.tolist(), encoding) if factors else None
        reading = test_assets, plan.study.test_asset_returns, encoding
        assets = own_assets(*reading, sample.dates.tolist(), observed, panel_rates(sample))
        entrants = Entrants(plan, splits, sample, own)
        return cls(loaded, plan, splits, sample, simulation, entrants, observed, assets)

    @property
    def fit_count(self) -> int:
        return count_fits(self.plan, self.splits)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        parts = self.loaded, self.plan, self.splits, self.sample, self.entrants
        manifest = dict(manifest_of(*parts, simulated=self.simulation is not None))
        return manifest | ({"test_assets": self.assets.record} if self.assets else {})

    @contextmanager
    def run(
        self, folder: Path, compute: Compute, on_fit: Callable[[Outcome], None]
    ) -> Iterator[None]:
        """Write the results, and keep the folder locked for the block that follows."""
        panel = self.loaded.panel
        with claim(folder, panel.names, self.manifest) as scratch:
            fits: list[WindowFit] = []
            found: dict[Key, list[Any]] = {}
            validated: Validated = {}
            for plan in self.plan.by_place():
                if plan.reads_history and panel is self.loaded.panel:
                    panel = with_history(panel)[0]
                store = FitStore(panel, folder / FITS)
                with walk_forward(plan, self.splits, store, compute, scratch, on_fit) as race:
                    fits += (own := race.run(self.splits))
                    race.select_rules(own)
                    found |= race.apply(score_task, own, diagnostics_task)
                    validated |= self.entrants.validate(race, own)
            scores = {key: scored for key, (scored, _) in found.items()}
            learned = {key: parts for key, (_, parts) in found.items()}
            failed = {key: learned.pop(key) for key in scores if isinstance(learned[key], FitError)}
            entered = self.entrants.score(scores, validated, fits, compute, scratch)
            with threadpool_limits(1):
                tables = self._tables(self._contestants(scores, entered), fits, learned)
            tables["fits.csv"] = pl.concat([tables["fits.csv"], _failed_blends(entered)])
            failures = {"failed_diagnostics": failed, "failed_rules": entered.failed_rules}
            manifest = self.manifest | {name: _rows(each) for name, each in failures.items()}
            write_results(folder, manifest | {"devices": devices_of(fits)}, tables)
            yield

    def _contestants(self, scores: dict[Key, Scored], entered: Entered) -> dict[Key, Scored]:
        """The models, failed or not, then a user's forecasts and blends, and any true model."""
        score = Scorer(self.sample, self.plan.study).score
        contestants = {key: scores.get(key) or score(None) for key in self.plan.specs}
        contestants |= entered.scores
        # Shuffled returns have no true model but the market.
        if self.simulation and not self.plan.study.placebo:
            truth = true_predictions(self.sample, self.simulation.truth)
            contestants[TRUTH, self.simulation.k] = score(truth)
        return contestants

    def _tables(
        self,
        contestants: dict[Key, Scored],
        fits: list[WindowFit],
        diagnostics: dict[Key, list[Part]],
    ) -> dict[str, pl.LazyFrame]:
        id_type = self.loaded.id_type
        rows = self.sample.keys(id_type).with_columns(realized=self.sample.realized)
        scored = (
            (key, part) for key, own in contestants.items() for part in keyed(own.parts, rows)
        )
        learned = (
            (key, part)
            for key in contestants
            for part in _with_seeds(diagnostics.get(key, []), [e for e in fits if e.key == key])
        )
        tables = stack(chain(scored, learned), id_type)
        metrics, backtests = (tables[n].collect() for n in ("metrics.csv", "backtests.parquet"))
        others = traded(metrics, backtests, self.manifest["settings"]) | logs(fits, contestants)
        if backtests["portfolio"].is_in(["mean_variance", *self.plan.study.portfolio]).any():
            others["risk_test.csv"] = risk_test(self.sample.whole)
        if self.observed is not None:
            others["observed_factors.csv"] = self.observed
        if self.assets is not None:
            others["test_assets.parquet"] = self.assets.table
        others["managed_portfolios.parquet"] = managed_portfolios(self.sample)
        others["risk_free.parquet"] = panel_rates(self.sample)
        return tables | {name: table.lazy() for name, table in others.items()}


def _rows(failures: Mapping[Key, object]) -> list[dict[str, Any]]:
    return [{"model": model, "k": k, "failure": str(why)} for (model, k), why in failures.items()]


def _failed_blends(entered: Entered) -> pl.LazyFrame:
    """A blend has no fits, and so a row of fits.csv only if it failed."""
    rows = [row | {"ending": "failed"} for row in _rows(entered.failed)]
    return from_rows(rows, SCHEMAS["fits.csv"]).lazy()


def _with_seeds(parts: list[Part], fits: list[WindowFit]) -> Iterator[Part]:
    """An ensemble's members have seeds to their names only if the same ones fitted every window."""
    for file, columns in parts:
        if file != "seeds.csv":
            yield file, columns
        elif len({tuple(fit.fitted_seeds) for fit in fits}) == 1:
            yield file, {"seed": fits[0].fitted_seeds, **columns}
