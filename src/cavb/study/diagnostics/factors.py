"""What a factor model's fits have learned: their factors, loadings and tangency portfolio."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from cavb.evaluation.factors import Basis, tangency_weights
from cavb.evaluation.sample import Sample
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.past_factors import PastFactors
from cavb.panel import CrossSection, Panel, Past
from cavb.panel.moments import has_enough_stocks
from cavb.settings.study import StudySettings
from cavb.storage.tables import Part
from cavb.study.diagnostics.probes import Probe, importance, loading_curves, probed_stocks
from cavb.study.diagnostics.seeds import seed_scores
from cavb.study.schedule import Split
from cavb.study.stages.score import tangency_record
from cavb.study.walk import walk


class FactorRecord:
    """What one window's fit did in each of its test months."""

    def __init__(self, panel: Panel, split: Split, forecaster: FactorForecaster) -> None:
        self.panel, self.split, self.forecaster = panel, split, forecaster
        self.model = forecaster.model
        self.premia: list[np.ndarray] = []
        self.targets: list[np.ndarray] = []
        self.tangency: list[np.ndarray] = []
        self.by_seed: list[Any] = []
        self.grams: list[np.ndarray] = []
        self.products: list[np.ndarray] = []
        # The fit has found the factors of its own months already.
        own = np.hstack([member.arrays["factors"] for member in self.model.members])
        forecaster.history.fitted = dict(enumerate(own, panel.first_month + split.train.start))
        walk(split.windows(panel)[2], self, self._update)

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        """β'λ alone. A model's own forecasts may be slow, and the scores have made them already."""
        return self.forecaster.forecast(past).returns

    def since_training(self, past: Past, stop: int) -> PastFactors:
        """The months from the first training month to `stop`, judged against those stocks."""
        history = self.forecaster.history
        months = [history.of(month) for month in self.panel.sections[self.split.train.start : stop]]
        return history.judge(months, past)

    def _update(self, month: CrossSection, _: Float[np.ndarray, " N"]) -> None:
        past, forecast = month.past, self.forecaster.forecast(month.past)
        earlier = self.since_training(past, past.month - self.panel.first_month)
        # For normal returns the variance is π/2 times the squared mean absolute deviation.
        specific_variance = np.pi / 2 * past.dispersion**2
        known = earlier.factors[earlier.usable()]
        self.tangency.append(tangency_weights(forecast.loadings, known, specific_variance))
        self.premia.append(forecast.premia)
        self.targets.append(forecast.gram)
        # All stocks are bought, as it is not yet known which will lack a return. Those earn zero.
        loadings = forecast.loadings.astype(np.float64)
        self.grams.append(loadings.T @ loadings)
        self.products.append(np.nan_to_num(month.returns) @ loadings)
        if (seeds := len(self.model.members)) > 1:
            factors = self.forecaster.history.of(month).factors
            terms = forecast.loadings * np.array([factors, forecast.premia])[:, None]
            by_seed = seeds * np.array(np.dsplit(terms, seeds), np.float32).sum(axis=-1)
            if self.forecaster.own:
                by_seed[:, 1] = [each.predict(past) for each in self.forecaster.own]
            self.by_seed.append(by_seed)


def factor_diagnostics(
    sample: Sample, windows: list[tuple[Split, FactorForecaster]], settings: StudySettings
) -> Iterator[Part]:
    panel = sample.panel
    records = [FactorRecord(panel, split, forecaster) for split, forecaster in windows]
    yield tangency_record(sample, [w for each in records for w in each.tangency], settings)
    yield from seed_scores(sample, [month for each in records for month in each.by_seed])
    if len({each.model.k for each in records}) > 1:  # Such factors cannot be lined up.
        return
    probes, parts = _aligned(panel, records)
    yield from parts
    shares = importance(probes, panel.names)
    # A model that ignores the characteristics has nothing to show.
    if shares["fitted"].any() or shares["forecast"].any():
        yield "importance.csv", shares
        yield from loading_curves(probes, panel.names, shares)


def _aligned(panel: Panel, records: list[FactorRecord]) -> tuple[list[Probe], list[Part]]:
    """Each refit's factors are turned to match the last one's, on the months that both have."""
    probes: list[Probe] = []
    parts: list[Part] = []
    earlier = None
    for each in records:
        split, k = each.split, each.model.k
        latest, probed = probed_stocks(panel, split, k, len(records))
        past = each.since_training(latest, split.test.stop)
        places = past.usable(slice(-len(split.test)))
        known = past.factors[places]
        basis, match = Basis.principal(each.model.loadings(latest), known, k), [None] * k
        if earlier is not None:
            target = earlier[split.train.start + places]
            basis = basis.turned_towards(known, target)
            with np.errstate(divide="ignore", invalid="ignore"):
                match = np.corrcoef((known @ basis.of_factors).T, target.T).diagonal(k).tolist()
        earlier = np.zeros((split.test.stop, k))
        earlier[split.train.start :] = past.factors @ basis.of_factors
        # A month that cannot tell the factors apart would give a guess that dwarfs the others.
        shown = (has_enough_stocks(past.counts, k) & past.identified)[-len(split.test) :, None]
        dates = Sample(list(split.windows(panel)[2:])).dates
        for factor, values in enumerate(np.where(shown, earlier[split.test], np.nan).T):
            columns = {
                "factor": factor + 1,
                "month": dates,
                "value": values,
                "match": match[factor],
            }
            parts.append(("factors.csv", columns))
        mimicking = basis.mimicking_returns(np.array(each.grams), np.array(each.products))
        for factor, values in enumerate(np.where(shown, mimicking, np.nan).T, 1):
            columns = {"factor": factor, "month": dates, "value": values}
            parts.append(("factor_portfolios.parquet", columns))
        columns_used = split.windows(panel)[0].columns
        premia = each.model.identified_part(
            np.array(each.premia), np.array(each.targets), past.target
        )
        probes.append(
            Probe(each.forecaster, probed, columns_used, known, premia.mean(axis=0), basis)
        )
    return probes, parts
