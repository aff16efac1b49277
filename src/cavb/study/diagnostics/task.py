"""Every diagnostic of one model. They run apart from its scores, which no failure here erases."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cavb.evaluation.sample import Sample
from cavb.models import FittedFactors
from cavb.months import month_label
from cavb.panel import Panel
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.storage.tables import SCHEMAS, Part
from cavb.study.diagnostics.factors import factor_diagnostics
from cavb.study.diagnostics.forecasters import forecaster_diagnostics
from cavb.study.diagnostics.probes import probed_stocks
from cavb.study.stages.combine import Refits


def diagnostics_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> list[Part]:
    sample = Sample([split.windows(panel)[2] for split, _ in refits])
    windows: list[Any] = [(split, fits.forecaster()) for split, fits in refits]
    has_factors = isinstance(refits[0][1].members[0], FittedFactors)
    general = factor_diagnostics if has_factors else forecaster_diagnostics
    return [*general(sample, windows, settings), *_models_own(panel, refits)]


def _models_own(panel: Panel, refits: Refits) -> Iterator[Part]:
    """The mean over the seeds. A table that has no column `window` gets the last window's."""
    for split, fits in refits:
        probed = probed_stocks(panel, split, fits.members[0].model.k or 1, len(refits))[1]
        seeds = [member.diagnostics(probed) for member in fits.members]
        for table, columns in seeds[0].items():
            means = {
                name: np.mean([each[table][name] for each in seeds], axis=0)
                for name, values in columns.items()
                if isinstance(values, np.ndarray)
            }
            if "window" in SCHEMAS[table] or split is refits[-1][0]:
                window = month_label(panel.first_month + split.test.start)
                yield table, columns | means | {"window": window}
