"""Each stock's risk in the month to come: its volatility, its quantiles and a model's factors."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float64

from cavb.models.factor.risk import FactorRisk
from cavb.panel import CrossSection, Past, month_end
from cavb.panel.moments import has_enough_stocks
from cavb.risk.calibrator import QuantileCalibrator
from cavb.risk.distribution import ReturnDistribution
from cavb.risk.full import FullRisk
from cavb.risk.full.quantiles import return_distribution

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
# A model's own factors leave a stock at least this share of its specific variance.
LEAST_OWN = 0.25


@dataclass(frozen=True, eq=False)
class StockRisk:
    """`factors` are the model's own, if it has any. Before format 3 there was no `full` model."""

    full: FullRisk | None
    factors: FactorRisk | None
    calibrator: QuantileCalibrator

    def distribution(self, past: Past) -> ReturnDistribution:
        if self.full:
            heads = self.factors.heads(past) if self.factors else None
            return return_distribution(self.full, past, heads)
        assert self.factors
        return self.factors.distribution(past)

    def learn(self, month: CrossSection, forecast: Float64[np.ndarray, " N"]) -> None:
        """How wide the quantiles should have been, once the month's `forecast` has been made."""
        self.calibrator.update(self.distribution(month.past), forecast, month.returns)

    def columns(self, past: Past, forecast: Float64[np.ndarray, " N"]) -> dict[str, np.ndarray]:
        """For the table of stocks."""
        distribution = self.distribution(past)
        covariance = self.full.covariance(past) if self.full else distribution.covariance
        own, loadings = covariance.specific_variance, np.zeros((len(forecast), 0))
        if self.factors:
            loadings = self.factors.forecaster.forecast(past).loadings
        if self.factors and self.full:
            common = (loadings @ self.factors.factor_covariance(past) * loadings).sum(axis=1)
            own = np.maximum(covariance.volatility**2 - common, LEAST_OWN * own)
        quantiles = self.calibrator.quantiles(distribution, forecast, LEVELS).T
        return {
            "volatility": covariance.volatility,
            "own_volatility": np.sqrt(own),
            "width": self.calibrator.multiples(distribution),
            **{f"q{round(100 * p):02d}": each for p, each in zip(LEVELS, quantiles, strict=True)},
            **{f"loading_{j + 1}": values for j, values in enumerate(loadings.T)},
        }

    def factor_returns(self, past: Past) -> pl.DataFrame:
        """Every past month that had returns; blank if it cannot identify the factors."""
        if not self.factors:
            return pl.DataFrame(schema={"month": pl.Date})
        history = self.factors.forecaster.history
        judged, months = history.judged(past), history.before(past)
        factors, counts = np.array([month.factors for month in months]), judged.counts
        factors[~(judged.identified & has_enough_stocks(counts, judged.k))] = np.nan
        table = pl.DataFrame(factors, _names(factors), orient="row", nan_to_null=True)
        dates = pl.Series("month", month_end(np.arange(past.month - len(counts), past.month)))
        return table.insert_column(0, dates).filter(counts > 0)

    def factor_risk(self, past: Past, borrowed: bool) -> pl.DataFrame:
        """Each factor's covariance with each in the month to come, and its premium.

        The premia are blank if the forecasts are not made from them, as if they are `borrowed`.
        """
        if not self.factors:
            return pl.DataFrame(schema={"factor": pl.String, "premium": pl.Float64})
        forecaster, covariance = self.factors.forecaster, self.factors.factor_covariance(past)
        premia, names = forecaster.forecast(past).premia, _names(covariance)
        premia = premia * np.nan if borrowed or forecaster.own else premia
        labels = pl.DataFrame({"factor": names, "premium": premia}, nan_to_null=True)
        return labels.hstack(pl.DataFrame(covariance, names, orient="row"))


def _names(table: np.ndarray) -> list[str]:
    return [f"factor_{number + 1}" for number in range(table.shape[1])]
