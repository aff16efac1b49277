"""What each learner of a blend weighed, foresaw and earned in the test months."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float64

from cavb.contracts import Forecaster, RiskModel
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.ranks import rank_correlation
from cavb.evaluation.sample import Sample
from cavb.models.blend import Blend, BlendedForecast
from cavb.panel import CrossSection
from cavb.risk.characteristic.history import risk_history
from cavb.storage.tables import OTHER, Part
from cavb.study.diagnostics.positions import PositionSplit, hedged
from cavb.study.walk import Observer


def blends_of(forecaster: Forecaster) -> list[Blend]:
    """The blends whose mean is this forecaster, one for each seed. Most forecasters have none."""
    return [each for each in getattr(forecaster, "own", [forecaster]) if isinstance(each, Blend)]


class LearnerLog:
    """A blend's forecasts in their parts, for each test month in turn. It makes learners.csv."""

    def __init__(self) -> None:
        self.months: list[tuple[list[str], tuple[BlendedForecast, ...]]] = []

    def add(self, names: Sequence[str], *seeds: BlendedForecast) -> None:
        self.months.append((list(names), seeds))

    def observer(self, forecaster: Forecaster) -> Observer:
        """For a walk. A blend remembers its latest forecast, so no learner predicts twice."""

        def observe(month: CrossSection, _: np.ndarray) -> None:
            if blends := blends_of(forecaster):
                self.add(list(blends[0].signals), *(each.forecast(month.past) for each in blends))

        return observe

    def parts(self, sample: Sample, found: Predictions) -> list[Part]:
        """The profit is that of the default portfolio, or else of the equal-weighted deciles."""
        if not self.months:
            return []
        if "chosen" in found.weights:
            rows = self._rows(sample, found.weights["chosen"], risk_history(sample.panel))
        else:
            deciles = sample.ends(found.forecast, np.ones(len(found.forecast)))[1]
            rows = self._rows(sample, deciles, None)
        names = "month", "learner", "weight", "scale", "skill", "correlation", "profit"
        return [("learners.csv", dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))]

    def _rows(
        self, sample: Sample, weights: Float64[np.ndarray, " rows"], risk: RiskModel | None
    ) -> Iterator[tuple]:
        # Tuning may give the windows different learners.
        learners = list(dict.fromkeys(name for names, _ in self.months for name in names))
        split = PositionSplit(len(sample.panel.ids), len(learners))
        arrays = map(sample.by_month, (sample.stocks, weights))
        for (names, seeds), month, stocks, held in zip(
            self.months, sample.whole, *arrays, strict=True
        ):
            date, returns = month.past.date, month.returns
            places = [learners.index(name) for name in names]
            contributions, signals = np.zeros((2, len(stocks), len(learners)))
            contributions[:, places] = np.mean([each.contributions for each in seeds], axis=0)
            signals[:, places] = np.mean([each.signals for each in seeds], axis=0)
            shares = np.zeros(len(learners))
            shares[places] = np.mean([each.weights for each in seeds], axis=0)
            earned = np.nan_to_num(returns.astype(np.float64))
            aims = contributions
            if risk and held.any():
                aims = hedged(contributions, risk.covariance(month.past))
            profits = earned @ split.update(stocks, held, aims)
            scale = contributions.sum(axis=1).std() if len(stocks) else np.nan
            skill = np.mean([each.skill for each in seeds])
            for j, name in enumerate(learners):
                correlation = rank_correlation(signals[:, j], returns)
                yield date, name, shares[j], scale, skill, correlation, profits[j]
            yield date, OTHER, np.nan, scale, skill, np.nan, earned @ held - profits.sum()
