"""The risk of a user's holdings in the month to come."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from cavb.contracts import Covariance
from cavb.errors import require
from cavb.live.forecast import NextMonth
from cavb.live.held import Held
from cavb.portfolio.benchmark import benchmark_weights
from cavb.risk.full import with_forecast
from cavb.risk.full.tables import RiskReport
from cavb.words import listed

BENCHMARKS = {"equal": "", "cap": "caps", "column": "benchmark"}
# A stock that is not in the panel has more specific risk than this share of those that are.
STRANGER_QUANTILE = 0.95


def holdings_report(month: NextMonth, holdings: Held, benchmark: Held | str | None) -> RiskReport:
    """A `benchmark` may also be one of `BENCHMARKS`."""
    require(
        month.model.risk_state,
        "An earlier version of cavb saved this model, without the risk model of holdings.\n"
        "Fit it again.",
    )
    past = month.past
    if isinstance(benchmark, str):
        require(
            not BENCHMARKS[benchmark] or past.has(BENCHMARKS[benchmark]),
            f"The panel's latest month has no weights for the benchmark {benchmark!r}.\n"
            "Name its --cap-column or --benchmark-column, or pass a table of id and weight.",
        )
        weights = benchmark_weights(cast(Any, benchmark), past, month.model.record.microcap_share)
        benchmark = Held(weights, {}, None)
    known = past.ids.tolist()
    by_id = [each.by_id(past.ids) for each in (holdings, benchmark) if each is not None]
    strangers = sorted(set().union(*by_id).difference(known))
    ids = pl.Series([*known, *strangers], dtype=pl.String)
    weights, *relative_to = (np.array([each.get(name, 0.0) for name in ids]) for each in by_id)
    covariance = with_forecast(month.full_risk.covariance(past), month.forecast)
    covariance = with_strangers(covariance, len(strangers))
    report = RiskReport.of(covariance, month.typed(ids), weights, *relative_to)
    note = (
        f"Not in the panel's latest month, and so taken to move with the market and to have high "
        f"specific risk: {listed(strangers or [''])}."
    )
    return replace(report, notes=(*holdings.notes, *([note] if strangers else [])))


def with_strangers(covariance: Covariance, count: int) -> Covariance:
    """With so many more stocks, which move with the market and have high specific risk."""
    market = np.tile(np.array(covariance.groups) == "market", (count, 1))
    high = np.full(count, np.quantile(covariance.specific_variance, STRANGER_QUANTILE))
    return replace(
        covariance,
        exposures=np.vstack([covariance.exposures, market]),
        specific_variance=np.append(covariance.specific_variance, high),
    )
