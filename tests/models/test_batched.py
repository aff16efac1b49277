"""Fits that share compiled calls, as on a GPU, are the fits that they would be alone."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import brief_model, fitted_returns, small_panel, windows

from cavb.errors import FitError
from cavb.execution.inside import attempt
from cavb.models import GROUPS
from cavb.models.networks import batched as batching

EDGES = (0, 40, 52, 72), (5, 50, 60, 72)


@pytest.mark.parametrize(
    "name",
    [n if n == "cavb" else pytest.param(n, marks=pytest.mark.slow) for n in GROUPS["all"][1:]],
)
def test_side_by_side_is_as_alone_whoever_the_neighbours_are(name):
    model = brief_model(name)
    splits = [windows(small_panel(), *edges) for edges in EDGES]
    fits = [partial(model.fit, *split[:2], seed) for seed, split in enumerate(splits)]
    together = batching.side_by_side(fits, 3)
    for fit, batched, (_, _, test) in zip(fits, together, splits, strict=True):
        expected = fitted_returns(fit(), test)
        np.testing.assert_allclose(
            fitted_returns(batched, test), expected, atol=expected.std() / 20
        )
    (lonely,) = batching.side_by_side(fits[1:], 3)
    np.testing.assert_equal(lonely.arrays, together[1].arrays)


def test_fits_of_unequal_lengths_stay_in_step_and_a_failure_spares_the_others(monkeypatch):
    shared, sizes, answer = jnp.arange(3.0), [], batching._answer

    @partial(jax.jit, static_argnums=0)
    def add(times, total, values):
        return total + times * values.sum()

    def fit(*lengths):
        total = 0.0
        for stage, length in enumerate(lengths, 1):
            batching.begin_stage()
            for _ in range(length):
                total = batching.call(add, stage, total, shared, trains=True)
        if not lengths[-1]:
            raise FitError("planted")
        return total

    monkeypatch.setattr(
        batching, "_answer", lambda group, width: (sizes.append(len(group)), answer(group, width))
    )
    fits = [partial(attempt, fit, *lengths) for lengths in [(1, 2), (3, 1), (2, 0)]]
    first, second, failed = batching.side_by_side(fits, 4)
    assert (first, second, str(failed)) == (15, 15, "planted")
    assert sizes == [3, 2, 1, 2, 1]


@pytest.mark.parametrize(("room", "widths"), [(2, [8, 4, 2]), (1, [8, 4, 2, 1]), (0, [8, 4, 2, 1])])
def test_a_batch_that_runs_out_of_memory_is_halved_until_it_fits(room, widths, monkeypatch):
    tried, mapped = [], batching._mapped

    def cramped(*arguments):
        def call(values):
            tried.append(len(values))
            if len(values) > room:
                raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
            return mapped(*arguments)(values)

        return call

    def fit(value):
        batching.begin_stage()
        for _ in range(2):
            value = batching.call(jnp.multiply, 3, value, trains=True)
        return value

    monkeypatch.setattr(batching, "_mapped", cramped)
    found = batching.side_by_side([partial(attempt, fit, value) for value in range(5)], 8)
    assert list(dict.fromkeys(tried)) == widths and tried == sorted(tried, reverse=True)
    if room:
        assert found == [0, 9, 18, 27, 36]
    else:
        assert all("out of memory on its device. Use fewer --jobs" in str(each) for each in found)
