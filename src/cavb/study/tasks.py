"""What workers do. Each task takes the panel first."""

from collections.abc import Sequence

import numpy as np

from cavb.evaluation import r2
from cavb.models import Ensemble, Fitted, Model
from cavb.panel import Panel
from cavb.study.contenders import Usage
from cavb.study.forecasts import Forecaster, Predictions, predict
from cavb.study.schedule import Split
from cavb.study.settings import StudySettings

# A contender's fits: each window, with the ensemble that is tested in it.
Refits = Sequence[tuple[Split, Ensemble]]


def fit_task(panel: Panel, model: Model, split: Split, seed: int) -> Fitted:
    train, validation, _ = split.windows(panel)
    fitted = model.fit(train, validation, seed)
    fitted.arrays["factors"] = np.array(
        [fitted.factors(month) for month in train.through(validation)]
    )
    return fitted


def validate_task(panel: Panel, refits: Refits, usage: Usage, settings: StudySettings) -> float:
    """A candidate's score on the validation months of its one window."""
    ((split, model),) = refits
    validation = split.windows(panel)[1]
    found = predict(Forecaster(model, usage.premium, settings.premium_months), validation)
    predicted = found.fitted if settings.tune_by == "total_r2" else found.forecast
    return r2(panel.returns[validation.rows], predicted)


def predict_task(
    panel: Panel, refits: Refits, usage: Usage, settings: StudySettings
) -> Predictions:
    return Predictions.join(
        [
            predict(Forecaster(model, usage.premium, settings.premium_months), test)
            for split, model in refits
            for test in split.windows(panel)[2:]
        ]
    )
