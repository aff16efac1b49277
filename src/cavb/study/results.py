"""A finished study's tables: their columns, and reading them back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import polars as pl

from cavb.errors import FolderError
from cavb.study.folder import read_manifest

_SCORES = (
    "total_r2",
    "predictive_r2",
    "total_r2_managed",
    "predictive_r2_managed",
    "sharpe_long_only",
    "sharpe_long_short",
    "total_r2_cross_fitted",
    "predictive_r2_demeaned",
    "predictive_r2_market_mean",
    "sharpe_long_only_gross",
    "sharpe_long_short_gross",
    "turnover_long_only",
    "turnover_long_short",
    *(
        column
        for rule in ("buffered", "mean_variance", "chosen")
        for column in (f"sharpe_{rule}", f"sharpe_{rule}_gross", f"turnover_{rule}")
    ),
)


def _schema(**columns: Any) -> dict[str, Any]:
    return {"model": pl.String, "k": pl.Int64, **columns}


SCHEMAS = {
    "metrics.csv": _schema(
        **dict.fromkeys(_SCORES, pl.Float64),
        **dict.fromkeys(["months", "stock_months", "missing_returns"], pl.Int64),
    ),
    "forecasts.parquet": _schema(
        month=pl.Date, id=pl.String, **dict.fromkeys(["realized", "fitted", "forecast"], pl.Float32)
    ),
    "weights.parquet": _schema(portfolio=pl.String, month=pl.Date, id=pl.String, weight=pl.Float64),
    "portfolios.csv": _schema(
        portfolio=pl.String,
        month=pl.Date,
        **dict.fromkeys(["gross", "turnover", "cost", "net"], pl.Float64),
        missing=pl.Int64,
    ),
    "calibration.csv": _schema(level=pl.Float64, coverage=pl.Float64),
    "fits.csv": _schema(
        window=pl.String,
        seed=pl.Int64,
        stage=pl.String,
        ending=pl.String,
        steps=pl.Int64,
        best_step=pl.Int64,
        epochs=pl.Float64,
        seconds=pl.Float64,
        active_factors=pl.Int64,
        reused=pl.Boolean,
        failure=pl.String,
    ),
    "tuning.csv": _schema(
        window=pl.String, part=pl.String, settings=pl.String, score=pl.Float64, chosen=pl.Boolean
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The files are held as they were when read, so a later run in the folder changes nothing."""

    manifest: dict[str, Any]
    _files: dict[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = read_manifest(folder)
        if manifest is None:
            raise FolderError(f"There is no study in {folder}. Give the folder that --out named.")
        missing = [name for name in SCHEMAS if not (folder / name).is_file()]
        if missing or not manifest["finished"]:
            cause = f"has lost {missing[0]}" if manifest["finished"] else "has not finished"
            raise FolderError(f"The study in {folder} {cause}. Run it again: its fits are kept.")
        return cls(manifest, {name: (folder / name).read_bytes() for name in SCHEMAS})

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row of scores for each model and K."""
        return self._table("metrics.csv")

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """Each stock's realized, fitted and forecast excess return in each test month."""
        return self._table("forecasts.parquet")

    @cached_property
    def weights(self) -> pl.DataFrame:
        """What each portfolio held in each test month."""
        return self._table("weights.parquet")

    @cached_property
    def portfolios(self) -> pl.DataFrame:
        """Each portfolio's monthly return before and after costs, and its turnover."""
        return self._table("portfolios.csv")

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """The share of returns below each quantile, for the models that have quantiles."""
        return self._table("calibration.csv")

    @cached_property
    def fits(self) -> pl.DataFrame:
        """How each stage of each fit ended."""
        return self._table("fits.csv")

    @cached_property
    def tuning(self) -> pl.DataFrame:
        """Each setting that was tried in each window, its validation score, and the choice."""
        return self._table("tuning.csv")

    @property
    def failed(self) -> pl.DataFrame:
        """The fits that failed, and why."""
        return self.fits.filter(pl.col("failure").is_not_null())

    def _table(self, name: str) -> pl.DataFrame:
        try:
            if name.endswith(".csv"):
                table = pl.read_csv(self._files[name], schema_overrides=SCHEMAS[name])
            else:
                table = pl.read_parquet(self._files[name])
            return table.select(list(SCHEMAS[name]))
        except pl.exceptions.PolarsError as error:
            raise FolderError(
                f"The study's {name} has been changed or damaged. "
                "Run the study again to rewrite it: its fits are kept."
            ) from error
