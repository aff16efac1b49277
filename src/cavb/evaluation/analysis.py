"""What follows from a study's monthly tables: how sure each score is, and what it is worth."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cavb.data.companions.factors import RATE
from cavb.evaluation.decay import mean_decay
from cavb.evaluation.honesty import dishonest
from cavb.evaluation.intervals import Intervals, Ratios, total_r2_intervals
from cavb.evaluation.net_returns import charged, measured, portfolio_names
from cavb.evaluation.observed import NET_LONG, SPARE_MONTHS, rate_in_doubt
from cavb.evaluation.pricing.frames import PricingTests
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE, alpha, confidence_set, diebold_mariano
from cavb.evaluation.subsamples import Subsamples
from cavb.storage.tables import (
    R2_SCORES,
    TRUTH,
    VARIANT,
    Key,
    floats,
    from_rows,
    in_view,
    schema,
)

# The scores whose monthly losses are tested. A portfolio's loss is minus its return after costs.
TESTED_R2 = ("total_r2", "predictive_r2", "predictive_r2_demeaned")
TESTED_PORTFOLIOS = ("long_only", "long_short")
_MEASURES = ("mean_gross", "mean", "volatility", "sharpe_gross", "sharpe", "turnover", "drawdown")
# A portfolio that falls this far from its peak has lost nearly all of its capital.
RUIN = 0.9


class Analysis(Subsamples, PricingTests):
    """With fewer than 24 test months, the three tables of tests and intervals are empty."""

    @cached_property
    def intervals(self) -> pl.DataFrame:
        """A 95% interval for every R² and Sharpe ratio in `metrics`, and its p-value against zero.

        `low` and `high` are blank where the months cannot tell a score's size.
        """
        rows: list[tuple[Any, ...]] = []
        for score, keys, ratios, total in self._ratios():
            found = _rows(score, total or ratios.intervals())
            rows += [(*key, score, *values) for key, values in zip(keys, found, strict=True)]
        columns = schema(score=pl.String, **floats("estimate", "low", "high", "p_value"))
        return pl.DataFrame(rows, columns, orient="row").fill_nan(None)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Each score of each model less that of each rival, with its interval and p-value.

        `dm` is the Diebold-Mariano statistic on monthly squared errors; positive favours `model`.
        """
        rows: list[tuple[Any, ...]] = []
        for score, keys, ratios, _ in self._ratios():
            if score == "predictive_r2_market_mean":  # It is the same for every model.
                continue
            first, second = np.triu_indices(len(keys), 1)
            tests = np.full((2, len(first)), np.nan)
            if score in TESTED_R2:
                tests[:] = diebold_mariano(-ratios.terms, first, second)
            found = _rows(score, ratios.differences(first, second))
            rows += [
                (*keys[i], *keys[j], score, *values, *test)
                for i, j, values, test in zip(first, second, found, tests.T.tolist(), strict=True)
            ]
        pair = schema(rival=pl.String, rival_k=pl.Int64, score=pl.String)
        measures = floats("difference", "low", "high", "p_value", "dm", "dm_p_value")
        ahead = pl.DataFrame(rows, pair | measures, orient="row").fill_nan(None)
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

        The set on a Sharpe ratio's portfolio compares its mean returns after costs. Only the
        entries in a score's `standings` take part.
        """
        records = {score: self.losses.filter(score=score) for score in TESTED_R2}
        for name in TESTED_PORTFOLIOS:
            returns = self.portfolios.filter(portfolio=name)
            records[f"sharpe_{name}"] = returns.with_columns(errors=-pl.col("net"))
        rows: list[tuple[Any, ...]] = []
        for score, table in records.items():
            ranked = pl.DataFrame([key for key, _ in self.standings(score)], schema(), orient="row")
            entered = table.join(ranked, ["model", "k"], "semi", maintain_order="left")
            keys, (losses,) = self._monthly(entered, "errors")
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
        records = charged(self.backtests, self.manifest["settings"])
        return from_rows(measured(records, *labels), labels | floats(*_MEASURES, "break_even_bps"))

    @cached_property
    def alphas(self) -> pl.DataFrame:
        """Annual alphas against the factor file, before and after costs; empty without one.

        Those of net-long portfolios are blank if the returns may still hold the risk-free rate.
        """
        factors, rows = self.observed_factors.filter(pl.col("factor") != RATE), []
        unknown = NET_LONG if rate_in_doubt(self.manifest, self.observed_factors) else ()
        months = factors["month"].unique(maintain_order=True)
        names = factors["factor"].unique(maintain_order=True).to_list()
        values = factors["value"].to_numpy().reshape(-1, max(len(months), 1)).T
        covered = self.portfolios.join(
            months.to_frame().with_row_index(), on="month", maintain_order="left"
        )
        labels = schema(portfolio=pl.String)
        too_few = len(months) < values.shape[1] + SPARE_MONTHS  # Only in a subperiod.
        for key, record in covered.group_by(list(labels), maintain_order=True):
            row = dict(zip(labels, key, strict=True)) | {"months": len(record)}
            gross, net = (
                {}
                if too_few or row["portfolio"] in unknown
                else alpha(record[c].to_numpy(), values[record["index"]], betas)
                for c, betas in (("gross", []), ("net", names))
            )
            rows.append(row | net | {f"{name}_gross": value for name, value in gross.items()})
        measures = floats("alpha_gross", "t_gross", "p_value_gross", "alpha", "t", "p_value", "r2")
        betas = (f"{part}_{name}" for name in names for part in ("beta", "error_beta"))
        errors = floats("error_gross", "error", *betas)
        return from_rows(rows, labels | measures | {"months": pl.Int64} | errors)

    @cached_property
    def decay(self) -> pl.DataFrame:
        """By horizon, the forecasts' rank correlation with returns, their decile spread and their
        autocorrelation, each with its standard error."""
        return mean_decay(self.monthly_decay)

    @cached_property
    def set_aside(self) -> dict[Key, str]:
        """Each model and K whose scores cannot be honest, with the evidence.

        A leak that shows in any test months counts against every subperiod.
        """
        return self.whole.set_aside if self.is_subperiod else dishonest(self)

    @cached_property
    def ruined(self) -> pl.DataFrame:
        """The rows of `economics`, in this weighting, that lost all or nearly all their capital."""
        return in_view(self.economics, self.manifest["settings"]).filter(pl.col("drawdown") >= RUIN)

    def standings(self, score: str) -> list[tuple[Key, float]]:
        """The entries that compete on a score of `metrics`, with the best first.

        The true model is only a yardstick. Nor does an entry compete if it is set aside, or with
        the Sharpe ratio of a ruined portfolio.

        Parameters
        ----------
        score : A column of `metrics`, such as "total_r2" or "sharpe_long_short".
        """
        ruined = self.ruined.filter(portfolio=score.removeprefix("sharpe_")).select("model", "k")
        out = {*self.set_aside, *ruined.rows()}
        scored = self.metrics.filter(pl.col("model") != TRUTH, pl.col(score).is_not_null())
        ranked = scored.sort(score, descending=True, maintain_order=True).select(
            "model", "k", score
        )
        return [((model, k), value) for model, k, value in ranked.rows() if (model, k) not in out]

    def _ratios(self) -> Iterator[tuple[str, list[Key], Ratios, Intervals | None]]:
        """Each score, the entries that have it, and their ratios; for total R², its intervals."""
        for score in R2_SCORES:
            keys, sums = self._monthly(self.losses.filter(score=score), "errors", "squares")
            if keys:
                total = total_r2_intervals(*sums) if score.startswith("total") else None
                yield score, keys, Ratios.r2(*sums), total
        for name in portfolio_names(self.manifest["settings"]):
            keys, (net, gross) = self._monthly(
                self.portfolios.filter(portfolio=name), "net", "gross"
            )
            if keys:
                yield f"sharpe_{name}", keys, Ratios.sharpe(net), None
                yield f"sharpe_{name}_gross", keys, Ratios.sharpe(gross), None

    def _monthly(self, table: pl.DataFrame, *columns: str) -> tuple[list[Key], list[np.ndarray]]:
        """Each column as months by models; no models if the months are too few for inference."""
        table = table.clear() if self.metrics["months"][0] < FEWEST_MONTHS else table
        keys = table.select("model", "k").unique(maintain_order=True).rows()
        return keys, [table[name].to_numpy().reshape(len(keys) or 1, -1).T for name in columns]


def _rows(score: str, found: Intervals) -> list[list[float]]:
    shown = found.informative(r2=score in R2_SCORES)
    return np.transpose([shown.estimate, shown.low, shown.high, shown.p_value]).tolist()
