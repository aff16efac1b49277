"""How a worker scores a user's table of forecasts, or a blend.

Each task gives the scores, and why the trading rules failed if they did.
"""

from collections.abc import Mapping

from cavb.errors import FitError
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import Panel
from cavb.settings.study import StudySettings
from cavb.storage.tables import Key
from cavb.study.blends.entries import BlendEntry
from cavb.study.blends.walk import blended
from cavb.study.diagnostics.learners import LearnerLog
from cavb.study.outside_rules import Replay, with_rules
from cavb.study.schedule import Split
from cavb.study.stages.score import Scored, Scorer


def table_task(
    panel: Panel,
    found: Predictions,
    replay: Replay,
    rules: bool,
    splits: list[Split],
    settings: StudySettings,
) -> tuple[Scored, str | None]:
    sample, failure = Sample([split.windows(panel)[2] for split in splits]), None
    if rules:
        found, failure = _traded(found, replay, sample, splits, settings)
    return Scorer(sample, settings).score(found, replay.scaled), failure


def blend_task(
    panel: Panel,
    blend: BlendEntry,
    members: Mapping[Key, Replay],
    first: int,
    splits: list[Split],
    settings: StudySettings,
) -> tuple[Scored, str | None]:
    """`first` is the calendar month in which the blend's record begins."""
    sample, failure = Sample([split.windows(panel)[2] for split in splits]), None
    found, replay = blended(blend, members, first, sample, log := LearnerLog())
    if blend.rules:
        found, failure = _traded(found, replay, sample, splits, settings)
    scored = Scorer(sample, settings).score(found, replay.scaled)
    return scored._replace(parts=scored.parts + log.parts(sample, found)), failure


def _traded(
    found: Predictions, replay: Replay, sample: Sample, splits: list[Split], settings: StudySettings
) -> tuple[Predictions, str | None]:
    try:
        return with_rules(found, replay, sample, splits, settings), None
    except FitError as error:  # Its deciles are still scored.
        return found, str(error)
