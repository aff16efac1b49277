"""Predictions over the test months, scored month by month as the study's tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cavb.evaluation.attribution import Positions, attributed
from cavb.evaluation.benchmarks import benchmark_returns, market_weights, named_benchmark
from cavb.evaluation.decay import monthly_decay
from cavb.evaluation.groups.scoring import group_parts
from cavb.evaluation.predictions import Predictions, past_market_mean
from cavb.evaluation.r2 import managed_returns, managed_squares, pooled_r2, pricing_errors
from cavb.evaluation.ranks import rank_correlation
from cavb.evaluation.sample import Sample
from cavb.portfolio.backtest import Holdings
from cavb.portfolio.limits import beyond_microcaps, within_caps
from cavb.portfolio.sorts import decile_returns
from cavb.settings.study import StudySettings
from cavb.storage.tables import CONSTANT, Part
from cavb.study.stages.allocate import named_books


class Scored(NamedTuple):
    """A contestant's rows of the tables, before `keyed`, and its `choices` for tuning.csv."""

    parts: list[Part]
    choices: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Scorer:
    sample: Sample
    settings: StudySettings

    def score(self, found: Predictions | None, scaled: bool = True) -> Scored:
        """A contestant with no predictions keeps its row in the metrics, with its scores blank.

        Forecasts that are not `scaled` rank stocks, but are not returns.
        """
        return Scored(list(self._parts(found, scaled)), found.choices if found else [])

    def _parts(self, found: Predictions | None, scaled: bool) -> Iterator[Part]:
        sample = self.sample
        market_mean = past_market_mean(sample.whole)
        losses = {"predictive_r2_market_mean": sample.squares(market_mean)}
        metrics: dict[str, Any] = {
            "months": len(sample.whole),
            "stock_months": len(sample.realized),
            "missing_returns": int(np.isnan(sample.realized).sum()),
        }
        if found:
            managed = managed_returns(sample.windows, [found.fitted, found.forecast])
            losses |= self._losses(found, scaled, *managed)
            ranks = sample.each_month(rank_correlation, found.forecast, sample.realized)
            metrics["rank_correlation"] = pl.Series(ranks).fill_nan(None).mean()
            yield "rank_correlations.csv", {"month": sample.dates, "correlation": ranks}
            yield monthly_decay(sample, found.forecast)
            yield from self._records(found)
            yield from self._portfolios(found, scaled)
            predictions = {
                "total_r2": found.fitted,
                "total_r2_cross_fitted": found.cross_fitted,
                "predictive_r2": found.forecast,
                "predictive_r2_demeaned": found.forecast,
                "predictive_r2_market_mean": market_mean,
            }
            scored = {score: each for score, each in predictions.items() if score in losses}
            yield from group_parts(
                sample, found, scored, self._sizes, self.settings.rebalance_months
            )
            if "total_r2_managed" in losses:
                yield from self._pricing(*managed[:2])
        for score, (errors, squares) in losses.items():
            metrics[score] = pooled_r2(errors, squares)
            monthly = {"month": sample.dates, "errors": errors, "squares": squares}
            yield "losses.parquet", {"score": score, **monthly}
        yield "metrics.csv", metrics

    def _losses(
        self, found: Predictions, scaled: bool, realized: np.ndarray, *managed: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each R² that the contestant has the predictions for. Managed portfolios need all."""
        squares, losses = self.sample.squares, {}
        observed = ~np.isnan(self.sample.realized)
        if not np.isnan(found.fitted).all():
            losses["total_r2"] = squares(found.fitted)
            if not np.isnan(found.fitted[observed]).any():
                losses["total_r2_managed"] = managed_squares(realized, managed[0])
        if not np.isnan(found.cross_fitted).all():
            losses["total_r2_cross_fitted"] = squares(found.cross_fitted)
        if scaled:
            losses["predictive_r2"] = squares(found.forecast)
            if not np.isnan(found.forecast[observed]).any():
                losses["predictive_r2_managed"] = managed_squares(realized, managed[1])
            losses["predictive_r2_demeaned"] = squares(found.forecast, demean=True)
        return losses

    def _pricing(self, realized: np.ndarray, fitted: np.ndarray) -> Iterator[Part]:
        used = ~np.isnan(realized).all(axis=0)
        mean, alpha, t = pricing_errors(realized, fitted)[:, used]
        names = pl.Series([*self.sample.panel.names, CONSTANT]).filter(used)
        yield "pricing_errors.csv", {"characteristic": names, "mean": mean, "alpha": alpha, "t": t}
        portfolios, months = np.indices((len(names), len(realized))).reshape(2, -1)
        labels = {"characteristic": names.gather(portfolios), "month": self.sample.dates[months]}
        returns = {"realized": realized.T[used].ravel(), "fitted": fitted.T[used].ravel()}
        yield "managed_fits.parquet", labels | returns

    def _records(self, found: Predictions) -> Iterator[Part]:
        yield "forecasts.parquet", {"fitted": found.fitted, "forecast": found.forecast}
        coverage = found.below / max((~np.isnan(self.sample.realized)).sum(), 1)
        yield "calibration.csv", {"level": found.levels, "coverage": coverage}

    def _portfolios(self, found: Predictions, scaled: bool) -> Iterator[Part]:
        """Every weighting is run now, so that a report can change to any without the panel."""
        sample, late = self.sample, self.sample.a_month_late(found.forecast)
        kept, every = found.weights, self.settings.rebalance_months
        positions = []
        for (weighting, microcaps), sizes in self._sizes.items():
            variant: dict[str, Any] = {"weighting": weighting, "microcaps": microcaps}
            top, both, delayed = (
                sample.rebalanced(targets, every)
                for targets in (*sample.ends(found.forecast, sizes), sample.ends(late, sizes)[1])
            )
            ends = {"long_only": top, "long_short": both}
            benchmarks = {"long_only": market_weights(sample, found.forecast, sizes)}
            for name, weights in (ends | {"delayed": delayed}).items():
                yield record(sample, name, weights, benchmark=benchmarks.get(name), **variant)
            positions += [Positions(n, ends[n], benchmarks.get(n), variant) for n in ends]
            if (weighting, microcaps) == (self.settings.weighting, self.settings.microcaps):
                kept = ends | kept
            returns = sample.each_month(decile_returns, found.forecast, sizes, sample.realized)
            deciles = {
                "decile": np.tile(np.arange(1, 11), len(returns)),
                "gross": np.ravel(returns),
            }
            yield "deciles.parquet", variant | deciles | {"month": sample.dates.repeat(10)}
        for name, weights in found.weights.items():
            yield record(sample, name, weights)
            positions.append(Positions(name, weights))
        for name, book in named_books(sample, self.settings, found.forecast, scaled).items():
            kept = kept | {name: book.weights}
            benchmark = named_benchmark(sample, book.policy)
            yield record(sample, name, book.weights, book.opening, benchmark)
            positions.append(Positions(name, book.weights, benchmark))
            if book.limits:
                yield "limits.csv", {"portfolio": name, **pl.DataFrame(book.limits).to_dict()}
        for name, weights in kept.items():
            held = weights != 0
            yield "weights.parquet", {"held": held, "portfolio": name, "weight": weights[held]}
        if found.weights or self.settings.portfolio:  # Nothing else is worth the risk model's walk.
            yield from attributed(sample, positions, found.forecast, self.settings.screened_share)

    @cached_property
    def _sizes(self) -> dict[tuple[str, bool], np.ndarray]:
        """For each weighting, with microcaps and without, each row's size; zero leaves it out."""
        caps = np.nan_to_num(self.sample.caps)
        sizes, universes = {"equal": np.ones_like(caps)}, {True: np.ones(len(caps), bool)}
        if self.sample.has_caps:
            share, months = self.settings.microcap_share, self.sample.by_month(self.sample.caps)
            sizes["value"] = caps
            universes[False] = np.concatenate([beyond_microcaps(each, share) for each in months])
        return {(w, m): sizes[w] * universes[m] for w, m in product(sizes, universes)}


def keyed(parts: list[Part], rows: pl.DataFrame) -> Iterator[Part]:
    """With the month, id and return of the test `rows`, which all contestants share."""
    for file, columns in parts:
        if file == "forecasts.parquet":
            columns = {**rows.to_dict(), **columns}
        elif file == "weights.parquet":
            columns = {**rows.drop("realized").filter(columns["held"]).to_dict(), **columns}
            del columns["held"]
        yield file, columns


def tangency_record(sample: Sample, months: list[np.ndarray], settings: StudySettings) -> Part:
    """The `record` of a model's own tangency weights, within the caps of a default portfolio."""
    capped = [
        within_caps(weights, month.past, settings.aum)
        for weights, month in zip(months, sample.whole, strict=True)
    ]
    weights = sample.rebalanced(np.concatenate(capped), settings.rebalance_months)
    return record(sample, "tangency", weights)


def record(
    sample: Sample,
    portfolio: str,
    weights: np.ndarray,
    opening: Holdings | None = None,
    benchmark: np.ndarray | None = None,
    **variant: Any,
) -> Part:
    """A portfolio's rows of backtests.parquet. A delayed signal starts in the second month."""
    result = vars(sample.backtest(weights, opening)) | {"month": sample.dates}
    if benchmark is not None:
        result["benchmark"] = benchmark_returns(sample, benchmark)
    months = slice(portfolio == "delayed", None)
    columns = {name: values[months] for name, values in result.items()}
    return "backtests.parquet", columns | variant | {"portfolio": portfolio}
