"""The rolling schedule: which months train, validate and test each fit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool

from cavb.data.preprocessing.screen import unusable_characteristics
from cavb.errors import DataError
from cavb.months import month_label, parse_month
from cavb.panel import Panel, Window
from cavb.panel.history_names import changed_characteristics
from cavb.settings.study import StudySettings
from cavb.words import counted

# With fewer, no window is chosen for the user.
FEWEST_MONTHS = 24
# Nor is one chosen that trains on fewer than this, or validates on under half as many.
SHORTEST_PART = 12


@dataclass(frozen=True)
class Split:
    """One window, as positions in the panel. `dropped` says why a characteristic is not used."""

    train: range
    validation: range
    test: range
    dropped: dict[str, str]

    def columns(self, names: Sequence[str]) -> Bool[np.ndarray, " P"]:
        """Which are in use. The change in a characteristic is dropped with it."""
        pairs = zip(changed_characteristics(names), names, strict=True)
        return np.array([(changed or name) not in self.dropped for changed, name in pairs])

    def windows(self, panel: Panel) -> tuple[Window, Window, Window]:
        columns = self.columns(panel.names)
        train, validation, test = (
            Window(panel, months, columns) for months in (self.train, self.validation, self.test)
        )
        return train, validation, test


def default_window(months: int, settings: StudySettings, given: Collection[str]) -> StudySettings:
    """A shorter window, if the default leaves no month to test. What the user has `given` stays.

    About two fifths of the months then train, one fifth validates and the rest test.
    """
    if months > settings.train_months + settings.val_months or months < FEWEST_MONTHS:
        return settings
    unit = 12 if months >= 120 else 1
    train, validation = (unit * round(share * months / unit) for share in (0.4, 0.2))
    shorter = replace(
        settings,
        train_months=settings.train_months if "train_months" in given else train,
        val_months=settings.val_months if "val_months" in given else validation,
    )
    return shorter if months > shorter.train_months + shorter.val_months else settings


def study_window(
    panel: Panel, settings: StudySettings, given: Collection[str]
) -> tuple[StudySettings, tuple[str, ...]]:
    """The settings with the window that this panel allows, and a note if that is a shorter one."""
    if settings.test_start is None:
        fitted, room = default_window(len(panel), settings, given), f"{len(panel)} months"
    else:
        first = first_test_month(panel, settings)
        fitted = _window_before(first, settings, given)
        room = f"{first} months before {month_label(panel.first_month + first)}"
    note = (
        f"The panel's {room} are too few for the usual window, so this study has "
        f"--train-months {fitted.train_months} --val-months {fitted.val_months}."
    )
    notes = (note,) if fitted != settings else ()
    if settings.test_start is not None and settings.expanding:  # It trains on all that there is.
        fitted = replace(fitted, train_months=max(first - fitted.val_months, fitted.train_months))
    return fitted, notes


def _window_before(months: int, settings: StudySettings, given: Collection[str]) -> StudySettings:
    """A window that fits in the months before --test-start. What the user has `given` stays.

    Left to itself, a third of them validates.
    """
    train, validation = settings.train_months, settings.val_months
    if months >= train + validation or months < FEWEST_MONTHS:
        return settings
    if "val_months" not in given:
        validation = min(validation, months - train if "train_months" in given else months // 3)
    if "train_months" not in given:
        train = months - validation
    if ("train_months" not in given and train < SHORTEST_PART) or (
        "val_months" not in given and validation < SHORTEST_PART // 2
    ):
        return settings
    return replace(settings, train_months=train, val_months=validation)


def first_test_month(panel: Panel, settings: StudySettings) -> int:
    """Its position in the panel: that of --test-start, or else the one after the first window."""
    if settings.test_start is None:
        return settings.train_months + settings.val_months
    first = parse_month(settings.test_start) - panel.first_month
    if not 0 < first < len(panel):
        raise DataError(
            f"--test-start {settings.test_start} leaves no month to "
            f"{'test' if first > 0 else 'train on'}: the panel's returns run from {_span(panel)}.\n"
            "Choose a month inside them, with room for a window before it."
        )
    return first


def rolling_splits(panel: Panel, settings: StudySettings) -> list[Split]:
    """The window moves by the length of its test block, and the last block may be short."""
    history = settings.train_months + settings.val_months
    start = first_test_month(panel, settings)
    if len(panel) <= start:
        raise DataError(_too_short(panel, settings))
    if start < history:
        raise DataError(_too_early(panel, settings, start))
    splits = []
    for first in range(start, len(panel), settings.test_months):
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


def _span(panel: Panel) -> str:
    return f"{month_label(panel.first_month)} to {month_label(panel.first_month + len(panel) - 1)}"


def _too_early(panel: Panel, settings: StudySettings, start: int) -> str:
    history = settings.train_months + settings.val_months
    remedies = ["use a longer history"]
    if history < len(panel):
        remedies.append(f"move --test-start to {month_label(panel.first_month + history)} or later")
    if start >= 3:
        window = f"--train-months {start - start // 3} --val-months {start // 3}"
        remedies.append(f"take a shorter window such as {window}")
    return (
        f"The history before --test-start {settings.test_start} is too short: it has "
        f"{counted(start, 'month')} of returns, and the window needs {history} "
        f"({settings.train_months} to train and {settings.val_months} to validate).\n"
        f"{', or '.join(remedies[::-1]).capitalize()}."
    )


def _too_short(panel: Panel, settings: StudySettings) -> str:
    span = _span(panel)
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
