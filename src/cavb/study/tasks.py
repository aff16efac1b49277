"""What workers do. Each task takes the panel first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cavb.errors import FitError
from cavb.evaluation import r2
from cavb.models import Ensemble, Fitted, Model
from cavb.panel import Panel, month_label
from cavb.study.contenders import Usage
from cavb.study.forecasts import Forecaster, Predictions, predict, predict_month
from cavb.study.risk import ResidualSpread, Risk
from cavb.study.rules import Book, Trial
from cavb.study.sample import Sample
from cavb.study.schedule import Split
from cavb.study.schemas import RULES
from cavb.study.scores import Scored, Scorer
from cavb.study.settings import StudySettings
from cavb.study.workers.inside import attempt

# A contender's fits: each window, with the ensemble that is tested in it.
Refits = Sequence[tuple[Split, Ensemble]]

# A model's compiled code takes about 30 MB and 600 memory maps, of which Linux allows 65,000.
KEPT_COMPILED = 10
_compiled: set[Model] = set()


def fit_task(
    panel: Panel, model: Model, fits: Sequence[tuple[Split, int, Fitted | None]], lanes: int
) -> list[Fitted | FitError]:
    """For each window and seed, with its fit without the refit if that has been made already."""
    attempts = [partial(attempt, _fit, panel, model, *each) for each in fits]
    if model.compiled:
        _make_room_for(model)
    if lanes == 1 or not model.compiled:
        return [each() for each in attempts]
    from cavb.models.networks.lanes import side_by_side

    return side_by_side(attempts, lanes)


def _make_room_for(model: Model) -> None:
    import jax

    if model not in _compiled and len(_compiled) >= KEPT_COMPILED:
        jax.clear_caches()
        _compiled.clear()
    _compiled.add(model)


def _fit(panel: Panel, model: Model, split: Split, seed: int, first: Fitted | None) -> Fitted:
    train, validation, _ = split.windows(panel)
    return model.fit(train, validation, seed, first)


def validate_task(panel: Panel, refits: Refits, usage: Usage, settings: StudySettings) -> float:
    """A candidate's score on the validation months of its one window."""
    ((split, model),) = refits
    validation = split.windows(panel)[1]
    found = predict(Forecaster(model, usage.premium, settings.premium_months), validation)
    predicted = found.fitted if settings.tune_by == "total_r2" else found.forecast
    return r2(panel.returns[validation.rows], predicted)


def score_task(panel: Panel, refits: Refits, usage: Usage, settings: StudySettings) -> Scored:
    sample = Sample([split.windows(panel)[2] for split, _ in refits])
    return Scorer(sample, settings).score(_predict(panel, refits, usage, settings))


def _predict(panel: Panel, refits: Refits, usage: Usage, settings: StudySettings) -> Predictions:
    books = {name: Book(panel, settings) for name in RULES if usage.rules}
    parts, choices = [], []
    for split, model in refits:
        train, validation, test = split.windows(panel)
        forecaster = Forecaster(model, usage.premium, settings.premium_months)
        if books:
            trial = Trial.run(model, train, validation, usage, settings)
            choices += trial.rows(month_label(panel.first_month + test.months.start))
            rules, spread = trial.best, ResidualSpread.learn(model, train.through(validation))
        months = forecaster.walk(test, whole_past=usage.rules)
        for t, (section, outlook) in zip(test.months, months, strict=True):
            parts.append(predict_month(forecaster, section, outlook))
            risk = Risk(model, spread if books else None, outlook)
            for name, book in books.items():
                book.trade(rules[name], risk, t)
    held = {name: np.concatenate([m.weights for m in book.months]) for name, book in books.items()}
    if books:
        sample = Sample([split.windows(panel)[2] for split, _ in refits])
        held["buffered"] = sample.if_often_traded(held["buffered"])
    return replace(Predictions.join(parts), weights=held, choices=choices)
