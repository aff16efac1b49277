"""The benchmarks that a portfolio may track."""

import numpy as np
from jaxtyping import Float64

from cavb.errors import DataError
from cavb.months import month_label
from cavb.panel import Panel, Past
from cavb.portfolio.limits import investable
from cavb.settings.portfolio import Benchmark

_NEEDS = {"cap": "a market cap", "column": "a weight in --benchmark-column", "equal": "a cap"}


def default_benchmark(panel: Panel | Past) -> Benchmark:
    """The user's index if there is one, or else the market by cap, or else with equal weights."""
    return "column" if panel.has("benchmark") else "cap" if panel.has("caps") else "equal"


def benchmark_weights(
    kind: Benchmark, past: Past, microcap_share: float | None = None
) -> Float64[np.ndarray, " N"]:
    """They sum to one. With a `microcap_share`, "cap" and "equal" leave the microcaps out.

    Raises `DataError` if the month has stocks, and none of them has a weight.
    """
    if kind == "column":
        sizes = past.benchmark
    else:
        sizes = investable(past, microcap_share) * (past.caps if kind == "cap" else 1)
    sizes = np.where(sizes > 0, sizes, 0).astype(np.float64)
    if len(sizes) and not sizes.any():
        remedy = "Fill that column"
        if kind != "column":
            remedy = "Name the column of market caps with --cap-column and fill its gaps"
        raise DataError(
            f'There is no benchmark "{kind}" for {month_label(past.month)}, as no stock has '
            f"{_NEEDS[kind]} when that month begins.\n{remedy}, or choose another benchmark."
        )
    return sizes / sizes.sum() if len(sizes) else sizes
