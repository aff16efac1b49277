"""A factor model as a risk model."""

from dataclasses import dataclass, field
from typing import Self

from cavb.contracts import Covariance, RiskModel
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import Past, Window
from cavb.risk.distribution import ReturnDistribution
from cavb.risk.shocks import rescaled_shocks
from cavb.risk.specific import RESIDUAL_LEVELS, ResidualSpread


@dataclass(eq=False)
class FactorRisk(RiskModel):
    """Specific risk comes from the model's own quantiles or, if it has none, from `spread`."""

    forecaster: FactorForecaster
    spread: ResidualSpread | None
    _latest: tuple[Past, ReturnDistribution] | None = field(default=None, init=False)

    @classmethod
    def learn(cls, forecaster: FactorForecaster, seen: Window) -> Self:
        model = forecaster.model
        return cls(forecaster, None if model.levels else ResidualSpread.learn(model, model.k, seen))

    def covariance(self, past: Past) -> Covariance:
        return self.distribution(past).covariance

    def distribution(self, past: Past) -> ReturnDistribution:
        """Worked out once a month, however many portfolios ask."""
        if self._latest is None or self._latest[0] is not past:
            self._latest = past, self._estimate(past)
        return self._latest[1]

    def _estimate(self, past: Past) -> ReturnDistribution:
        model, forecast = self.forecaster.model, self.forecaster.forecast(past)
        earlier, loadings = self.forecaster.history.judged(past), forecast.loadings
        months = earlier.usable()
        factors = earlier.factors.reshape(-1, loadings.shape[1])[months]
        shocks = rescaled_shocks(factors, earlier.dispersions[months], loadings, past.dispersion)
        if self.spread:
            return ReturnDistribution(loadings, shocks, self.spread(past), RESIDUAL_LEVELS)
        specific = model.quantiles(past, forecast.premia) - forecast.returns[:, None]
        return ReturnDistribution(loadings, shocks, specific, model.levels)
