"""--test-start pins the test months while the window changes."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import small_panel, small_simulation

import cavb
from cavb.months import month_label
from cavb.settings.study import StudySettings
from cavb.study.schedule import rolling_splits, study_window


def month(place):
    return month_label(small_panel().first_month + place)


def schedule(place=48, **given):
    settings = StudySettings(**{"test_start": month(place)} | given)
    settings, notes = study_window(small_panel(), settings, given)
    return rolling_splits(small_panel(), settings), settings, notes


@pytest.mark.parametrize(
    ("given", "train", "validation"),
    [
        ({"train_months": 20, "val_months": 6}, range(22, 42), range(42, 48)),
        ({"train_months": 48, "val_months": 0, "test_months": 5}, range(48), range(48, 48)),
        ({"train_months": 20, "val_months": 6, "expanding": True}, range(42), range(42, 48)),
        ({"train_months": 30}, range(30), range(30, 48)),
        ({"val_months": 8}, range(40), range(40, 48)),
        ({}, range(32), range(32, 48)),
    ],
)
def test_the_test_months_stay_while_the_window_changes(given, train, validation):
    splits, settings, notes = schedule(**given)
    assert [t for split in splits for t in split.test] == list(range(48, len(small_panel())))
    assert (splits[0].train, splits[0].validation) == (train, validation)
    assert all(split.validation.stop == split.test.start for split in splits)
    assert settings.train_months == len(train)
    assert bool(notes) == (not {"train_months", "val_months"} <= given.keys())


def test_a_day_may_follow_the_month():
    assert schedule(test_start=f" {month(48)}-28")[0] == schedule()[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train_months": 40, "val_months": 12}, f"48 months.*needs 52.*\n.*{month(52)} or later"),
        ({"place": 10}, "10 months.*\n.*--train-months 7 --val-months 3"),
        ({"train_months": 47}, "too short"),
        ({"place": 0}, "no month to train on"),
        ({"place": 500}, "no month to test"),
        ({"test_start": "spring"}, "not a month"),
    ],
)
def test_a_start_that_leaves_no_room_is_refused(given, message):
    with pytest.raises(cavb.CavbError, match=message):
        schedule(**given)


@pytest.mark.slow
def test_fits_are_reused_where_windows_coincide_and_later_months_change_no_forecast(tmp_path):
    panel = small_simulation().panel
    usual = {"models": "ipca", "factors": 2, "quiet": True, "jobs": 1}
    usual |= {"train_months": 40, "val_months": 12, "test_months": 8}
    whole = cavb.run(panel, tmp_path, **usual)
    pinned = cavb.run(panel, tmp_path, test_start=month(60), **usual)
    assert pinned.fits["reused"].all()
    assert_frame_equal(pinned.forecasts, whole.between(month(60)).forecasts)
    later = pl.col("date") >= pinned.months[0]
    changed = panel.with_columns(ret=pl.when(later).then(-pl.col("ret")).otherwise("ret"))
    other = cavb.run(changed, test_start=month(60), check_returns=False, **usual)
    first, again = (s.forecasts.filter(month=pinned.months[0]) for s in (pinned, other))
    assert first["forecast"].equals(again["forecast"])
    assert not first["realized"].equals(again["realized"])
