"""Predictions over the test months, scored and laid out as the study's tables."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float32, Int

from cavb.evaluation import (
    Holdings,
    backtest,
    decile_weights,
    demeaned_r2,
    managed_r2,
    r2,
    sharpe_ratio,
)
from cavb.panel import Panel, Window, month_end
from cavb.study.forecasts import Predictions, past_market_mean
from cavb.study.results import SCHEMAS
from cavb.study.settings import StudySettings

Contestants = dict[tuple[str, int], Predictions | None]


@dataclass(frozen=True, eq=False)
class Sample:
    """The test months of all windows, end to end. Every model is scored on these rows."""

    windows: list[Window]
    id_type: pl.DataType

    @property
    def panel(self) -> Panel:
        return self.windows[0].panel

    @cached_property
    def whole(self) -> Window:
        return self.windows[0].through(self.windows[-1])

    @cached_property
    def months(self) -> Int[np.ndarray, " rows"]:
        return np.repeat(self.whole.months, [len(section.ids) for section in self.whole])

    @property
    def realized(self) -> Float32[np.ndarray, " rows"]:
        return self.panel.returns[self.whole.rows]

    @cached_property
    def keys(self) -> pl.DataFrame:
        ids = pl.Series(self.panel.ids.tolist()).cast(self.id_type)
        dates = month_end(self.panel.first_month + self.months)
        return pl.DataFrame({"month": dates, "id": ids.gather(self.panel.stocks[self.whole.rows])})

    def by_month(self, values: np.ndarray) -> list[np.ndarray]:
        edges = self.panel.offsets[self.whole.months.start : self.whole.months.stop + 1]
        return [values[start:stop] for start, stop in pairwise(edges - edges[0])]

    def match(self, outside: pl.DataFrame) -> Predictions:
        """A table of `month`, `id`, `fitted` and `forecast`, in the order of these rows."""
        outside = outside.with_columns(pl.col("id").cast(self.id_type))
        matched = self.keys.join(outside, ["month", "id"], how="left", maintain_order="left")
        fitted, forecast = (matched[name].cast(pl.Float32) for name in ("fitted", "forecast"))
        # A stock that has gone is still in the universe of the month after its last row.
        values = fitted.to_numpy(), fitted.to_numpy(), forecast.fill_null(0).to_numpy()
        return Predictions(*values, (), np.zeros(0, int))


def score(
    sample: Sample, contestants: Contestants, settings: StudySettings
) -> dict[str, pl.LazyFrame]:
    """A contestant with no predictions keeps its row in the metrics, with every score blank."""
    realized, observed = sample.realized, int((~np.isnan(sample.realized)).sum())
    shared = {
        "predictive_r2_market_mean": r2(realized, past_market_mean(sample.whole)),
        "months": len(sample.whole),
        "stock_months": len(realized),
        "missing_returns": len(realized) - observed,
    }
    scored = [each for each in contestants.values() if each]
    columns = [values for each in scored for values in (each.fitted, each.forecast)]
    managed = iter(managed_r2(sample.windows, columns))
    metrics: list[dict[str, Any]] = []
    parts: dict[str, list[pl.LazyFrame]] = {}
    for (name, k), predictions in contestants.items():
        metrics.append({"model": name, "k": k, **shared})
        if predictions is None:
            continue
        metrics[-1] |= {
            "total_r2": r2(realized, predictions.fitted),
            "predictive_r2": r2(realized, predictions.forecast),
            "total_r2_managed": next(managed),
            "predictive_r2_managed": next(managed),
            "total_r2_cross_fitted": r2(realized, predictions.cross_fitted),
            "predictive_r2_demeaned": demeaned_r2(realized, predictions.forecast, sample.months),
        }
        values = {
            "realized": realized,
            "fitted": predictions.fitted,
            "forecast": predictions.forecast,
        }
        coverage = {"level": predictions.levels, "coverage": predictions.below / max(observed, 1)}
        tables = [
            ("forecasts.parquet", sample.keys.with_columns(**values)),
            ("calibration.csv", pl.DataFrame(coverage)),
        ]
        portfolios = _portfolio_weights(sample, predictions.forecast) | predictions.weights
        for portfolio, weights in portfolios.items():
            result = backtest(_holdings(sample, weights), settings.cost_bps)
            metrics[-1] |= {
                f"sharpe_{portfolio}": sharpe_ratio(result.net),
                f"sharpe_{portfolio}_gross": sharpe_ratio(result.gross),
                f"turnover_{portfolio}": result.turnover.mean(),
            }
            dates = month_end(sample.panel.first_month + np.array(sample.whole.months))
            series = pl.DataFrame({"portfolio": portfolio, "month": dates, **asdict(result)})
            held = sample.keys.with_columns(portfolio=pl.lit(portfolio), weight=weights)
            tables += [("portfolios.csv", series), ("weights.parquet", held.filter(weights != 0))]
        for file, table in tables:
            parts.setdefault(file, []).append(table.lazy().with_columns(model=pl.lit(name), k=k))
    parts["metrics.csv"] = [pl.LazyFrame(metrics, schema=SCHEMAS["metrics.csv"])]
    return {
        file: _stack(parts.get(file, []), file, sample.id_type)
        for file in SCHEMAS
        if file not in ("fits.csv", "tuning.csv")
    }


def _portfolio_weights(sample: Sample, forecast: np.ndarray) -> dict[str, np.ndarray]:
    top, bottom = (
        np.concatenate([decile_weights(month) for month in sample.by_month(signed)])
        for signed in (forecast, -forecast)
    )
    return {"long_only": top, "long_short": top - bottom}


def _holdings(sample: Sample, weights: np.ndarray) -> Iterator[Holdings]:
    panel = sample.panel
    for t, month in zip(sample.whole.months, sample.by_month(weights), strict=True):
        held = panel.offsets[t] + np.flatnonzero(month)
        yield Holdings(
            panel.stocks[held], month[month != 0], panel.returns[held], float(panel.risk_free[t])
        )


def _stack(parts: list[pl.LazyFrame], file: str, id_type: pl.DataType) -> pl.LazyFrame:
    schema = {name: id_type if name == "id" else kind for name, kind in SCHEMAS[file].items()}
    columns = [pl.col(name).cast(kind) for name, kind in schema.items()]
    return pl.concat(
        [pl.LazyFrame(schema=schema), *(part.select(columns) for part in parts)]
    ).fill_nan(None)
