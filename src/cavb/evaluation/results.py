"""A finished study's tables, and the same forecasts at other costs."""

import os
from dataclasses import replace
from typing import Any, Self

import polars as pl

from cavb.data import Source
from cavb.errors import require
from cavb.evaluation.net_returns import NO_CAPS, traded
from cavb.evaluation.observed import observed_factors
from cavb.evaluation.pricing.assets import own_assets
from cavb.evaluation.stored import StoredTables
from cavb.files import input_paths
from cavb.settings.options import apply_options
from cavb.settings.study import StudySettings
from cavb.storage.tables import in_view


def _stored(file: str, doc: str) -> Any:
    return property(lambda results: results._table(file), doc=doc)


class Results(StoredTables):
    """Each table by its name, at the costs and the weighting in view."""

    metrics = _stored("metrics.csv", "A row of scores for each model and K.")
    forecasts = _stored("forecasts.parquet", "Each stock's realized, fitted and forecast return.")
    portfolios = _stored("portfolios.csv", "Monthly returns before and after costs, and turnover.")
    backtests = _stored("backtests.parquet", "Monthly returns before costs, in every weighting.")
    limits = _stored("limits.csv", "The limits that each named portfolio reached or broke.")
    losses = _stored("losses.parquet", "The monthly sums of squares behind each R².")
    rank_correlations = _stored("rank_correlations.csv", "Of forecasts with returns, by month.")
    monthly_decay = _stored("decay.parquet", "What each month's ranking says of later months.")
    learners = _stored("learners.csv", "A blend's learners: monthly weights, skill and profit.")
    pricing_errors = _stored("pricing_errors.csv", "What is left of managed portfolios' means.")
    seeds = _stored("seeds.csv", "What each seed of an ensemble scores alone.")
    importance = _stored("importance.csv", "Each characteristic's share in moving predictions.")
    attention = _stored("attention.csv", "agdl's weight on each characteristic in each window.")
    loadings = _stored("loadings.csv", "How loadings vary with the leading characteristics.")
    factors = _stored("factors.csv", "Factor returns in the test months, aligned across refits.")
    calibration = _stored("calibration.csv", "The share of returns below each quantile.")
    heads = _stored("heads.csv", "How alike each pair of quantile heads is, in the last window.")
    curves = _stored("curves.parquet", "Each fit's losses at each check.")
    fits = _stored("fits.csv", "How each stage of each fit ended.")
    tuning = _stored("tuning.csv", "Each setting that was tried, its score, and the choice.")
    risk_test = _stored("risk_test.csv", "Realised over forecast volatility, by kind of portfolio.")
    observed_factors = _stored("observed_factors.csv", "The factor file, in the test months.")
    factor_portfolios = _stored(
        "factor_portfolios.parquet", "Factor-mimicking portfolios' returns."
    )
    managed_portfolios = _stored("managed_portfolios.parquet", "One for each characteristic.")
    test_assets = _stored("test_assets.parquet", "The test assets' monthly excess returns.")

    def rescore(
        self,
        *,
        cost_bps: float | None = None,
        aum: float | None = None,
        impact_coefficient: float | None = None,
        borrow_fee: float | None = None,
        weighting: str | None = None,
        microcaps: bool | None = None,
        factor_file: Source | None = None,
        test_assets: Source | None = None,
        test_asset_returns: str | None = None,
        encoding: str = "utf-8",
    ) -> Self:
        """The same forecasts, traded at another cost or weighting, or with new factors or assets.

        Nothing is refitted, and nothing in the folder changes. What is not given stays as it was.

        Parameters
        ----------
        cost_bps, aum, impact_coefficient, borrow_fee : The costs, as for `cavb.run`.
        weighting : The weights within each decile, "equal" or "value".
        microcaps : Whether the deciles may hold microcaps.
        factor_file : A monthly table of factor returns, for alphas and the pricing tests.
        test_assets : A monthly table of portfolios' returns, for the factors to price.
        test_asset_returns : "excess" or "total", if that table does not show which they are.
        encoding : That of both files.
        """
        asked = {"cost_bps": cost_bps, "weighting": weighting, "microcaps": microcaps}
        asked |= {"aum": aum, "impact_coefficient": impact_coefficient, "borrow_fee": borrow_fee}
        asked |= {"test_asset_returns": test_asset_returns}
        asked = {name: value for name, value in asked.items() if value is not None}
        checked = apply_options(StudySettings(), asked, "the report")
        require_caps(checked, self.manifest["data"]["has_caps"])
        require(
            aum is None or self.manifest["settings"].get("volume_column"),
            "--aum needs each stock's daily volume, which this study did not have.\n"
            "Run it again with --volume-column: its fits are kept.",
        )
        require(
            not borrow_fee or "short" in self.backtests,
            "This study is too old to have kept its short positions for --borrow-fee.\n"
            "Run it again.",
        )
        asked.pop("test_asset_returns", None)
        whole = self.whole.with_settings({name: getattr(checked, name) for name in asked})
        settings, tables = dict(whole.manifest["settings"]), dict(whole._tables)
        manifest = whole.manifest | {"settings": settings}
        if factor_file is not None:
            tables["observed_factors.csv"] = observed_factors(factor_file, whole.months, encoding)
            settings["factor_file"] = source_name(factor_file)
        observed = tables.get("observed_factors.csv", whole.observed_factors)
        reading = test_assets, checked.test_asset_returns, encoding
        if assets := own_assets(
            *reading, whole.months, observed, whole._table("risk_free.parquet")
        ):
            tables["test_assets.parquet"], manifest["test_assets"] = assets
            settings["test_assets"] = source_name(test_assets)
            settings["test_asset_returns"] = checked.test_asset_returns
        inputs = self.inputs + input_paths(factor_file, test_assets)
        return replace(whole, manifest=manifest, _tables=tables, inputs=inputs).during(self.period)

    def with_settings(self, changes: dict[str, Any]) -> Self:
        """What `rescore` does, for settings that have been checked.

        Parameters
        ----------
        changes : The new costs or weighting, by name.
        """
        whole = self.whole
        settings = whole.manifest["settings"] | changes
        return replace(
            whole,
            manifest=whole.manifest | {"settings": settings, "as_run": whole.as_run},
            _tables=whole._tables | traded(whole.metrics, whole.backtests, settings),
        ).during(self.period)

    @property
    def as_run(self) -> dict[str, Any]:
        """The settings before any rescoring."""
        return self.manifest.get("as_run", self.manifest["settings"])

    @property
    def weights(self) -> pl.DataFrame:
        """What the deciles and the trading rules held in each test month."""
        now, run = self.manifest["settings"], self.as_run
        require(
            all(now[name] == run[name] for name in ("weighting", "microcaps")),
            "A study keeps the holdings of only the weighting that it was run with.\n"
            "Run it again with this weighting: its fits are kept.",
        )
        return self._table("weights.parquet")

    @property
    def deciles(self) -> pl.DataFrame:
        """The monthly excess return of each decile of forecasts, before costs; 10 is the top."""
        deciles = in_view(self._table("deciles.parquet"), self.manifest["settings"])
        return deciles.drop("weighting", "microcaps")

    @property
    def failed(self) -> pl.DataFrame:
        """The fits that failed, and why."""
        return self.fits.filter(pl.col("failure").is_not_null())


def require_caps(settings: StudySettings, has_caps: bool) -> None:
    require(
        has_caps or (settings.weighting == "equal" and settings.microcaps),
        f"Value weights and the screen on microcaps cannot be computed, because {NO_CAPS}.\n"
        "Leave out --weighting and --no-microcaps, or run it with market caps (--cap-column).",
    )


def source_name(source: Source | None) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "a frame"
