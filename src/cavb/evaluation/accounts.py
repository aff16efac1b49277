"""A study's accounts: each portfolio beside its benchmark, its sources of return, its capacity."""

from functools import cached_property

import polars as pl

from cavb.evaluation.benchmarks import against_benchmarks
from cavb.evaluation.capacity import aum_curves, capacities
from cavb.evaluation.net_returns import charged
from cavb.evaluation.results import Results
from cavb.portfolio.attribution import SOURCES
from cavb.storage.tables import VARIANT, in_view

COSTS = ("commission", "spread", "impact", "borrowing")
_KEY = ("model", "k", "portfolio")


class Accounts(Results):
    """All follow `rescore`. Only entries with trading rules or named portfolios are attributed."""

    @cached_property
    def benchmarks(self) -> pl.DataFrame:
        """Each long-only portfolio after costs beside its benchmark, in every weighting."""
        return against_benchmarks(charged(self.backtests, self.manifest["settings"]))

    @cached_property
    def costs(self) -> pl.DataFrame:
        """Each portfolio's monthly costs of each kind."""
        return self._charged.select(*_KEY, "month", *COSTS)

    @cached_property
    def attribution(self) -> pl.DataFrame:
        """Each portfolio's monthly `net` return, and the parts that add up to it.

        They are the benchmark's return, each source of the active return, and minus each cost.
        """
        months = [*_KEY, "month"]
        found = self._in_view("attribution.parquet").join(
            self._charged, months, maintain_order="left"
        )
        benchmark = pl.col("benchmark").fill_null(0) if "benchmark" in found else pl.lit(0.0)
        costs = (-pl.col(kind) for kind in COSTS)
        return found.select(*months, benchmark.alias("benchmark"), *SOURCES, *costs, "net")

    @cached_property
    def risk_attribution(self) -> pl.DataFrame:
        """Each month's forecast `risk`, the parts that add up to it, and the forecast `beta`.

        It is the monthly tracking error where there is a benchmark, and else the volatility.
        """
        parts = {source: pl.col(f"{source}_risk") for source in SOURCES}
        return self._in_view("attribution.parquet").select(
            *_KEY, "month", **parts, risk=pl.sum_horizontal(parts.values()), beta="beta"
        )

    @cached_property
    def portfolio_risk(self) -> pl.DataFrame:
        """Each portfolio's yearly `forecast` risk and its parts, and that `realised` before costs.

        The forecast is the root of the mean forecast variance.
        """
        risk, active = pl.col("risk"), pl.sum_horizontal(SOURCES)
        earned = self._in_view("attribution.parquet").select(active).to_series()
        forecast = (12 * risk**2).mean().sqrt()
        return (
            self.risk_attribution.with_columns(active=earned)
            .group_by(_KEY, maintain_order=True)
            .agg(
                *((pl.col(source) * risk * 12).mean() / forecast for source in SOURCES),
                forecast=forecast,
                realised=12**0.5 * pl.std("active"),
                beta=pl.mean("beta"),
            )
            .fill_nan(None)
        )

    @cached_property
    def exposures(self) -> pl.DataFrame:
        """For each sector and characteristic, a portfolio's mean active exposure, its yearly
        return from that (`mean`), and its share of the forecast variance."""
        return self._in_view("exposures.parquet")

    @cached_property
    def capacity(self) -> pl.DataFrame:
        """Each portfolio's yearly profit before impact, and the AUM that takes half and all."""
        return capacities(self._in_view("backtests.parquet"), self.manifest["settings"])

    @cached_property
    def aum_curves(self) -> pl.DataFrame:
        """The yearly return and Sharpe ratio after costs of the same trades, at other AUM."""
        return aum_curves(self._in_view("backtests.parquet"), self.manifest["settings"])

    @cached_property
    def _charged(self) -> pl.DataFrame:
        return charged(self._in_view("backtests.parquet"), self.manifest["settings"])

    def _in_view(self, file: str) -> pl.DataFrame:
        return in_view(self._table(file), self.manifest["settings"]).drop(*VARIANT)
