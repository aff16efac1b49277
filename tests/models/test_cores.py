"""The parts of one fit on the cores that a run has to spare."""

from threading import Barrier, get_ident

import pytest
from support import WINDOW, small_simulation

import cavb
from cavb.errors import FitError
from cavb.execution import Compute
from cavb.models.cores import shared_out, using_cores
from cavb.study import tasks


def test_one_core_starts_no_thread():
    assert shared_out({"a": get_ident}, {"b": get_ident}) == dict.fromkeys("ab", get_ident())


def test_a_spare_core_works_meanwhile_and_this_one_takes_what_is_left():
    begun, ended = Barrier(2, timeout=30), Barrier(2, timeout=30)

    def meeting(*barriers):
        for barrier in barriers:
            barrier.wait()
        return get_ident()

    others = {"long": lambda: meeting(begun, ended), "left": lambda: meeting(ended)}
    with using_cores(2):
        found = shared_out({"network": lambda: meeting(begun)}, others)
    assert found["network"] == found["left"] == get_ident() != found["long"]


def test_a_failure_on_a_spare_core_is_the_fits():
    begun = Barrier(2, timeout=30)

    def fail():
        begun.wait()
        raise FitError("no trees")

    with using_cores(2), pytest.raises(FitError, match="no trees"):
        shared_out({"network": begun.wait}, {"trees": fail})


@pytest.mark.parametrize(
    ("jobs", "fits", "cores"),
    [(8, 1, [8]), (8, 3, [2] * 3), (8, 13, [1] * 13), (2, 3, [1, 1, 2]), (1, 1, [1]), (2, 0, [])],
)
def test_fits_together_use_no_more_cores_than_jobs(jobs, fits, cores):
    assert Compute(jobs).cores_each(fits) == cores


def test_a_studys_last_fit_and_a_lone_new_one_get_the_idle_cores(tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(tasks, "using_cores", lambda n: given.append(n) or using_cores(n))
    options = WINDOW | {"models": "ols", "test_months": 8, "jobs": 2, "quiet": True}
    cavb.run(small_simulation().panel, tmp_path, **options)
    assert sorted(given) == [1, 1, 2]

    given.clear()
    min((tmp_path / "fits").glob("*.safetensors")).unlink()
    cavb.run(small_simulation().panel, tmp_path, **options)
    assert given == [2]
