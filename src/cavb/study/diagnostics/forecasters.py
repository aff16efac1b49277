"""What a forecaster's fits have learned: which characteristics move their forecasts."""

from collections.abc import Iterator

import numpy as np

from cavb.evaluation.sample import Sample
from cavb.models import Average
from cavb.panel import Past
from cavb.settings.study import StudySettings
from cavb.storage.tables import Part
from cavb.study.diagnostics.probes import forecast_changes, probed_stocks, ranked_shares
from cavb.study.diagnostics.seeds import seed_scores
from cavb.study.schedule import Split
from cavb.study.stages.score import tangency_record


def forecaster_diagnostics(
    sample: Sample, windows: list[tuple[Split, Average]], settings: StudySettings
) -> Iterator[Part]:
    panel = sample.panel
    months = [(model, panel.sections[t].past) for split, model in windows for t in split.test]
    if months[0][0].tangency(months[0][1]) is not None:
        weights = [np.asarray(model.tangency(past)) for model, past in months]
        yield tangency_record(sample, weights, settings)
    if all(len(model.members) > 1 for _, model in windows):
        yield from seed_scores(sample, [_by_seed(model, past) for model, past in months])
    changes, used = np.zeros(len(panel.names)), np.zeros(len(panel.names), bool)
    for (split, model), window in zip(windows, sample.windows, strict=True):
        probed = probed_stocks(panel, split, 1, len(windows))[1]
        changes[window.columns] += forecast_changes(model, probed, window.columns)
        used |= window.columns
    if changes.any():
        no_fitted = np.full(len(changes), np.nan)
        yield "importance.csv", ranked_shares(np.array([no_fitted, changes]), used, panel.names)


def _by_seed(model: Average, past: Past) -> np.ndarray:
    no_fitted = np.full(len(past.ids), np.nan)
    return np.array([[no_fitted, member.predict(past)] for member in model.members], np.float32)
