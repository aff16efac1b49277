"""The rolling schedule: which months train, validate and test each fit."""

from dataclasses import dataclass

import numpy as np

from cavb.data.screen import unusable_characteristics
from cavb.errors import DataError
from cavb.panel import Panel, Window, month_label
from cavb.study.settings import StudySettings


@dataclass(frozen=True)
class Split:
    """One window, as positions in the panel. `dropped` says why a characteristic is not used."""

    train: range
    validation: range
    test: range
    dropped: dict[str, str]

    def windows(self, panel: Panel) -> tuple[Window, Window, Window]:
        columns = np.array([name not in self.dropped for name in panel.names])
        train, validation, test = (
            Window(panel, months, columns) for months in (self.train, self.validation, self.test)
        )
        return train, validation, test


def rolling_splits(panel: Panel, settings: StudySettings) -> list[Split]:
    """The window moves by the length of its test block, and the last block may be short."""
    history = settings.train_months + settings.val_months
    if len(panel) <= history:
        raise DataError(_too_short(panel, settings))
    splits = []
    for first in range(history, len(panel), settings.test_months):
        validation = range(first - settings.val_months, first)
        train = range(0 if settings.expanding else first - history, validation.start)
        test = range(first, min(first + settings.test_months, len(panel)))
        splits.append(_split(panel, settings, train, validation, test))
    return splits


def whole_split(
    panel: Panel, settings: StudySettings, validation_months: int, train_months: int | None = None
) -> Split:
    """The last months validate and none tests. Without `train_months`, all the others train."""
    end = len(panel)
    edge = max(end - validation_months, 0)
    if edge < 2:
        raise DataError(
            f"The history is too short: {end} months of returns leave {edge} to train on.\n"
            "Use a longer history, or lower --val-months."
        )
    train = range(max(edge - (train_months or edge), 0), edge)
    return _split(panel, settings, train, range(edge, end), range(end, end))


def _split(
    panel: Panel, settings: StudySettings, train: range, validation: range, test: range
) -> Split:
    dropped = unusable_characteristics(panel, train, settings.min_coverage, settings.keep_binary)
    split = Split(train, validation, test, dropped)
    _check(split, panel)
    return split


def _too_short(panel: Panel, settings: StudySettings) -> str:
    span = f"{month_label(panel.first_month)} to {month_label(panel.first_month + len(panel) - 1)}"
    needed = settings.train_months + settings.val_months + 1
    remedy = "Use a longer history"
    if len(panel) >= 4:
        fits = f"--train-months {len(panel) // 2} --val-months {len(panel) // 4}"
        remedy += f", or a shorter window such as {fits}"
    return (
        f"The history is too short: it has {len(panel)} months of returns ({span}), and the study "
        f"needs at least {needed} ({settings.train_months} to train, {settings.val_months} to "
        f"validate and one to test).\n{remedy}."
    )


def _check(split: Split, panel: Panel) -> None:
    train = split.windows(panel)[0]
    if np.count_nonzero(train.moments.count) < 2:
        raise DataError(
            f"The training months {train} have returns in fewer than two months.\n"
            "Raise --train-months, or leave the gap out with --start and --end."
        )
    if not train.columns.any():
        reasons = "; ".join(f"{name} is {why}" for name, why in list(split.dropped.items())[:5])
        raise DataError(
            f"No characteristic can be used in the training months {train}: {reasons}.\n"
            "Move --start later, or change min_coverage or keep_binary in the --config file."
        )
