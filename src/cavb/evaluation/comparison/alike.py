"""Making studies comparable: the same months, the same costs and the same stocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, Self

import polars as pl

from cavb.errors import require
from cavb.evaluation.analysis import Analysis
from cavb.evaluation.period import Period
from cavb.evaluation.stock_months import PREDICTED, stock_correlations, stock_losses
from cavb.settings.study import StudySettings

Studies = Mapping[str, Analysis]
# The settings that `rescore` can change.
TRADING = ("cost_bps", "aum", "impact_coefficient", "borrow_fee", "weighting", "microcaps")
# Returns that are this close are the same return, stored in single precision.
SAME_RETURN = 1e-6
_ROW = ("month", "id")


def common_period(studies: Studies) -> Period:
    period = reduce(and_, (study.period for study in studies.values()))
    each = "; ".join(f"{name}: {study.period}" for name, study in studies.items())
    require(
        period,
        f"The studies have no test month in common ({each}).\n"
        "Run them again with the same --test-start and --end.",
    )
    return period


def trading_changes(study: Analysis, first: Analysis) -> dict[str, Any]:
    """The `first` study's costs and weighting, where this one's differ and can be changed.

    What the user has rescored was meant to differ, and stays.
    """
    own, wanted, run = map(
        _trading, (study.manifest["settings"], first.manifest["settings"], study.as_run)
    )
    has_caps = study.manifest["data"]["has_caps"]
    possible = {
        "aum": study.manifest["settings"].get("volume_column"),
        "borrow_fee": "short" in study.backtests,
        "weighting": has_caps,
        "microcaps": has_caps,
    }
    return {
        name: wanted[name]
        for name in TRADING
        if wanted[name] != own[name] == run[name] and possible.get(name, True)
    }


def _trading(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A study that is older than a setting has its default."""
    return {name: settings.get(name, getattr(StudySettings, name)) for name in TRADING}


@dataclass(frozen=True, eq=False)
class SharedStocks:
    """The stock-months on which the studies' forecasts are scored.

    Attributes
    ----------
    rows : The `month` and `id` of those that have a return in every study of `counts`.
    counts : How many stock-months with a return each of those studies has.
    apart : The studies that cannot share them, each with the reason.
    """

    rows: pl.DataFrame
    counts: dict[str, int]
    apart: dict[str, str]

    @classmethod
    def of(cls, studies: Studies) -> Self:
        returns = {name: _returns(study) for name, study in studies.items()}
        (first, own), *others = returns.items()
        rows, counts, apart = own.select(_ROW), {first: len(own)}, {}
        for name, other in others:
            both = own.join(other, _ROW)
            unlike = both.filter(
                (pl.col("realized") - pl.col("realized_right")).abs() > SAME_RETURN
            )
            left = rows.join(other, _ROW, "semi")
            if len(unlike):
                apart[name] = (
                    f"has other returns than {first} in {len(unlike):,} of the {len(both):,} "
                    "stock-months that both hold"
                )
            elif left.is_empty():
                apart[name] = f"has no stock that is in {' and in '.join(counts)}"
            else:
                rows, counts[name] = left, len(other)
        return cls(rows, counts, apart)

    def is_cut(self, name: str) -> bool:
        """Whether this study loses some of its stock-months."""
        return self.counts.get(name, 0) > len(self.rows)

    def monthly(self, name: str, study: Analysis) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A study's losses and rank correlations, on the shared rows if it shares them."""
        losses = study.losses.filter(pl.col("score").is_in(list(PREDICTED)))
        if not self.is_cut(name):
            return losses, study.rank_correlations
        new_losses, correlations = map(pl.concat, zip(*self._rescored(study), strict=True))
        # An entry has no R² that it had none of, as when its forecasts only rank the stocks.
        return new_losses.join(losses, ["model", "k", "score"], "semi"), correlations

    def _rescored(self, study: Analysis) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        months = pl.Series(study.months)
        for model, k in (
            study.rank_correlations.select("model", "k").unique(maintain_order=True).rows()
        ):
            own = study.forecasts_of((model, k)).cast({"id": pl.String})
            rows = own.join(self.rows, _ROW, "semi", maintain_order="left")
            labels = pl.lit(model).alias("model"), pl.lit(k, pl.Int64).alias("k"), pl.all()
            yield (
                stock_losses(rows, months).select(labels),
                stock_correlations(rows, months).select(labels),
            )


def _returns(study: Analysis) -> pl.DataFrame:
    return study.realized.drop_nulls().cast({"id": pl.String})
