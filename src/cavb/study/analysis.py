"""What follows from a study's monthly tables: how sure each score is, and what it is worth."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.bootstrap import FEWEST_MONTHS, Resampled
from cavb.evaluation.significance import SIZE, alpha, confidence_set, diebold_mariano
from cavb.study.costs import charged, measured
from cavb.study.results import Results
from cavb.study.schemas import (
    PORTFOLIOS,
    R2_SCORES,
    TRUTH,
    VARIANT,
    Key,
    floats,
    from_rows,
    schema,
)

# The scores whose monthly losses are tested. A portfolio's loss is minus its return after costs.
TESTED_R2 = ("total_r2", "predictive_r2", "predictive_r2_demeaned")
TESTED_PORTFOLIOS = ("long_only", "long_short")
_MEASURES = ("mean_gross", "mean", "volatility", "sharpe_gross", "sharpe", "turnover", "drawdown")


class Analysis(Results):
    """With fewer than 24 test months, the three tables of tests and intervals are empty."""

    @cached_property
    def intervals(self) -> pl.DataFrame:
        """A 95% block-bootstrap interval for every R² and Sharpe ratio in `metrics`."""
        return self._bootstrap[0]

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Each score of each model less that of each rival, with its interval and p-value.

        `dm` is the Diebold-Mariano statistic on monthly squared errors; positive favours `model`.
        """
        rows = []
        for score in TESTED_R2:
            keys, (errors,) = self._monthly(self.losses.filter(score=score), "errors")
            for i, j in zip(*np.triu_indices(len(keys), 1), strict=True):
                rows.append(
                    (*keys[i], *keys[j], score, *diebold_mariano(errors[:, i], errors[:, j]))
                )
        pair = schema(rival=pl.String, rival_k=pl.Int64, score=pl.String)
        tests = pl.DataFrame(rows, pair | floats("dm", "dm_p_value"), orient="row").fill_nan(None)
        ahead = self._bootstrap[1].join(tests, list(pair), how="left", maintain_order="left")
        behind = ahead.with_columns(
            -pl.col("difference", "dm"),
            model="rival",
            k="rival_k",
            rival="model",
            rival_k="k",
            low=-pl.col("high"),
            high=-pl.col("low"),
        )
        return pl.concat([ahead, behind])

    @cached_property
    def confidence_sets(self) -> pl.DataFrame:
        """The models that cannot be told from the best, allowing for how many were tried.

        The set on a Sharpe ratio's portfolio compares its mean returns after costs.
        """
        records = {score: self.losses.filter(score=score) for score in TESTED_R2}
        for name in TESTED_PORTFOLIOS:
            returns = self.portfolios.filter(portfolio=name)
            records[f"sharpe_{name}"] = returns.with_columns(errors=-pl.col("net"))
        rows: list[tuple[Any, ...]] = []
        for score, table in records.items():
            keys, (losses,) = self._monthly(table.filter(pl.col("model") != TRUTH), "errors")
            if len(keys) > 1:
                p_values = confidence_set(losses)
                rows += [
                    (*key, score, p, p > SIZE)
                    for key, p in zip(keys, p_values.tolist(), strict=True)
                ]
        columns = schema(score=pl.String, p_value=pl.Float64, included=pl.Boolean)
        return pl.DataFrame(rows, columns, orient="row")

    @cached_property
    def economics(self) -> pl.DataFrame:
        """Each portfolio's return, risk, turnover and break-even cost, in every weighting."""
        labels = schema(portfolio=pl.String, **VARIANT)
        records = charged(self.backtests, self.manifest["settings"]["cost_bps"])
        return from_rows(measured(records, *labels), labels | floats(*_MEASURES, "break_even_bps"))

    @cached_property
    def alphas(self) -> pl.DataFrame:
        """Annual alphas against the factor file, before and after costs; empty without one."""
        factors, rows = self.observed_factors, []
        months = factors["month"].unique(maintain_order=True)
        values = factors["value"].to_numpy().reshape(-1, max(len(months), 1)).T
        covered = self.portfolios.join(
            months.to_frame().with_row_index(), on="month", maintain_order="left"
        )
        labels = schema(portfolio=pl.String)
        for key, record in covered.group_by(list(labels), maintain_order=True):
            row = dict(zip(labels, key, strict=True)) | {"months": len(record)}
            gross, net = (
                alpha(record[c].to_numpy(), values[record["index"]]) for c in ("gross", "net")
            )
            rows.append(row | net | {f"{name}_gross": value for name, value in gross.items()})
        measures = floats("alpha_gross", "t_gross", "p_value_gross", "alpha", "t", "p_value", "r2")
        return from_rows(rows, labels | measures | {"months": pl.Int64})

    @cached_property
    def _bootstrap(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        bounds = floats("low", "high", "p_value")
        own = schema(score=pl.String, **floats("estimate"), **bounds)
        pair = schema(
            rival=pl.String, rival_k=pl.Int64, score=pl.String, **floats("difference"), **bounds
        )
        levels: list[tuple[Any, ...]] = []
        gaps: list[tuple[Any, ...]] = []
        for score, keys, draws in self._resampled():
            found = np.transpose(list(vars(draws.intervals()).values())).tolist()
            levels += [(*key, score, *values) for key, values in zip(keys, found, strict=True)]
            if score != "predictive_r2_market_mean":  # It is the same for every model.
                found = np.transpose(list(vars(draws.differences()).values())).tolist()
                pairs = zip(*np.triu_indices(len(keys), 1), found, strict=True)
                gaps += [(*keys[i], *keys[j], score, *values) for i, j, values in pairs]
        return (
            pl.DataFrame(levels, own, orient="row").fill_nan(None),
            pl.DataFrame(gaps, pair, orient="row").fill_nan(None),
        )

    def _resampled(self) -> Iterator[tuple[str, list[Key], Resampled]]:
        for score in R2_SCORES:
            keys, sums = self._monthly(self.losses.filter(score=score), "errors", "squares")
            if keys:
                yield score, keys, Resampled.r2(sums[0], sums[1], score.startswith("total"))
        for name in PORTFOLIOS:
            keys, (net, gross) = self._monthly(
                self.portfolios.filter(portfolio=name), "net", "gross"
            )
            if keys:
                yield f"sharpe_{name}", keys, Resampled.sharpe(net)
                yield f"sharpe_{name}_gross", keys, Resampled.sharpe(gross)

    def _monthly(self, table: pl.DataFrame, *columns: str) -> tuple[list[Key], list[np.ndarray]]:
        """Each column as months by models; no models if the months are too few for inference."""
        table = table.clear() if self.metrics["months"][0] < FEWEST_MONTHS else table
        keys = table.select("model", "k").unique(maintain_order=True).rows()
        return keys, [table[name].to_numpy().reshape(len(keys) or 1, -1).T for name in columns]
