"""Two ways to grow boosted trees: LightGBM's own, and a quicker one for a large sample."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Int

from cavb.models.forecast.binned import binned
from cavb.models.forecast.forest import Forest
from cavb.models.forecast.library import load_lightgbm
from cavb.models.forecast.scaling import demeaned_returns
from cavb.panel import Window

# On a large sample, so many trees in a row see the same rows.
TREES_PER_DRAW = 10


def grow(train: Window, parameters: dict[str, Any], rounds: Sequence[int]) -> Iterator[str]:
    """The first so many trees, for each of the rising `rounds`, in LightGBM's text format."""
    lightgbm = load_lightgbm()
    data = lightgbm.Dataset(train.observations()[0], demeaned_returns(train))
    booster = lightgbm.train(parameters, data, rounds[-1], keep_training_booster=True)
    return (booster.model_to_string(num_iteration=each) for each in rounds)


def grow_on_draws(
    train: Window, parameters: dict[str, Any], rounds: Sequence[int], l2: float
) -> Iterator[str]:
    """The same for a large sample. No tree is grown before it is asked for.

    LightGBM finds the splits on a draw of the rows, given what the earlier trees have left of their
    returns. Each leaf's value then comes from all the rows, shrunk by `l2`, which makes up for the
    draw's being small.
    """
    lightgbm, bins = load_lightgbm(), binned(train, parameters["max_bin"])
    rng, observed = np.random.default_rng(parameters["seed"]), ~np.isnan(train.returns)
    draws = _draws(np.flatnonzero(observed), parameters["bagging_fraction"], rng)
    residuals, unobserved = np.zeros(len(observed)), np.flatnonzero(~observed)
    residuals[observed] = demeaned_returns(train)
    own = parameters | bins.data.params | {"bagging_freq": 0, "boost_from_average": False}

    def with_all_rows(ends: Int[np.ndarray, " rows"]) -> str:
        """A tree's line of leaf values. They are taken off the residuals."""
        ends = ends.astype(np.intp)
        counts = np.bincount(ends)
        counts -= np.bincount(ends[unobserved], minlength=len(counts))
        values = parameters["learning_rate"] * np.bincount(ends, residuals) / (counts + l2)
        np.subtract(residuals, values.take(ends), out=residuals)
        residuals[unobserved] = 0
        return "leaf_value=" + " ".join(map(repr, values.tolist()))

    def more_trees(count: int) -> str:
        rows = next(draws)
        data = bins.sample(train.rows.start + rows, residuals[rows])
        booster = lightgbm.Booster(own | {"seed": int(rng.integers(2**31))}, data)
        for _ in range(count):
            booster.update()
        text = booster.model_to_string()
        lines = map(with_all_rows, bins.ends(Forest.parse(text), train.rows))
        return re.sub("leaf_value=.*", lambda _: next(lines), text)

    texts: list[str] = []
    for start, stop in pairwise([0, *rounds]):
        for first in range(start, stop, TREES_PER_DRAW):
            texts.append(more_trees(min(TREES_PER_DRAW, stop - first)))
        yield _joined(texts)


def _draws(
    rows: Int[np.ndarray, " rows"], share: float, rng: np.random.Generator
) -> Iterator[Int[np.ndarray, " drawn"]]:
    """Random shares of the rows, in order. They take turns, so that each row counts alike."""
    size = max(int(share * len(rows)), 1)
    while True:
        shuffled = rng.permutation(rows)
        for start in range(0, len(rows) - size + 1, size):
            yield np.sort(shuffled[start : start + size])


def _joined(texts: Sequence[str]) -> str:
    """Several models as one that LightGBM can read."""
    parts = [re.split(r"Tree=\d+\n", text.partition("end of trees")[0]) for text in texts]
    trees = (tree for _, *own in parts for tree in own)
    numbered = "".join(f"Tree={number}\n{tree}" for number, tree in enumerate(trees))
    return re.sub(r"tree_sizes=.*\n", "", parts[0][0]) + numbered + "end of trees\n"
