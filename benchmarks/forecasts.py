"""A study's forecasts and its default portfolio alone, by the study's own steps.

It leaves out the other rules and the diagnostics, which take most of a small study's time.
"""

import os

from cavb.execution.inside import environment

os.environ.update(environment())  # A worker's, before NumPy and JAX load.

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cavb.api.request import Request
from cavb.errors import FitError
from cavb.evaluation.r2 import pooled_r2
from cavb.evaluation.sample import Sample
from cavb.panel import Panel
from cavb.portfolio.backtest import sharpe_ratio
from cavb.portfolio.book import RuleBook, rule_risk
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.policies import BANDED
from cavb.risk.characteristic.history import with_history
from cavb.storage.fits import fit_key, read_fit, write_fit
from cavb.study.run import RollingStudy
from cavb.study.stages.combine import Combination
from cavb.study.tasks import fit_task
from cavb.study.walk import walk


@dataclass(frozen=True, eq=False)
class Trial:
    """A scheduled study, whose fits are kept in `folder`."""

    study: RollingStudy
    folder: Path

    @classmethod
    def of(cls, source: Any, folder: Path, **settings: Any) -> "Trial":
        request = Request.of(source, settings, None)
        folder.mkdir(parents=True, exist_ok=True)
        return cls(RollingStudy.schedule(request.load(), request.plan, None), folder)

    @cached_property
    def specs(self) -> dict[str, Any]:
        return {name: spec for (name, _), spec in self.study.plan.specs.items()}

    @cached_property
    def extended(self) -> Panel:
        return with_history(self.study.loaded.panel)[0]

    def panel(self, name: str) -> Panel:
        return self.extended if self.specs[name].model.reads_history else self.study.loaded.panel

    def fits(self, name: str) -> list[Combination]:
        """For each window."""
        spec, panel, settings, found = self.specs[name], self.panel(name), self.study.plan.study, []
        for split in self.study.splits:
            members = []
            for seed in spec.seeds(settings.seed):
                key = fit_key(spec.model, *split.windows(panel)[:2], seed)
                if not (fitted := read_fit(path := self.folder / key[:16], spec.model, key)):
                    (fitted,) = fit_task(panel, spec.model, [(split, seed, None)], batched=1)
                    if isinstance(fitted, FitError):
                        raise fitted
                    write_fit(path, fitted, key, {})
                members.append(fitted)
            found.append(
                Combination(tuple(members), spec.pipeline.premium, settings.premium_months)
            )
        return found

    def forecast(self, name: str) -> np.ndarray:
        windows = zip(self.study.splits, self.fits(name), strict=True)
        return np.concatenate(
            [walk(split.windows(self.panel(name))[2], fits.forecaster()) for split, fits in windows]
        )

    def scores(self, forecast: np.ndarray, cost_bps: float | None = None) -> dict[str, float]:
        sample, settings = self.study.sample, self.study.plan.study
        settings = settings if cost_bps is None else replace(settings, cost_bps=cost_bps)
        weights = banded(sample, forecast, settings)
        return {
            "r2": pooled_r2(*sample.squares(forecast, demean=True)),
            "deciles": net_sharpe(sample, deciles(sample, forecast), settings),
            "banded": net_sharpe(sample, weights, settings),
            "turnover": sample.backtest(weights).turnover.mean(),
        }


def deciles(sample: Sample, forecast: np.ndarray) -> np.ndarray:
    return sample.ends(forecast.astype(np.float32), np.ones(len(forecast)))[1]


def banded(sample: Sample, forecast: np.ndarray, settings: Any, risk: Any = None) -> np.ndarray:
    book, risk = RuleBook(sample.panel, settings), risk or rule_risk(BANDED, sample.panel)
    for month, own in zip(sample.whole, sample.by_month(forecast), strict=True):
        book.trade(BANDED, risk, month, own)
    return book.weights


def net_sharpe(sample: Sample, weights: np.ndarray, settings: Any) -> float:
    """Zero for a portfolio that never holds anything."""
    return np.nan_to_num(sharpe_ratio(sample.backtest(weights).net(TradingCosts.of(settings))))
