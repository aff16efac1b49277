"""A quick, exact way to find how boosted trees' forecasts move when columns are set to one rank.

A stock's path through a tree meets only a few columns, and a change in any other leaves it alone.
So each path is followed once, and forks where a change would send the stock the other way.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.models.forecast.gbm import FittedGBM


class Tree(NamedTuple):
    """One of a `Forest`."""

    columns: Int[np.ndarray, " nodes"]
    thresholds: Float64[np.ndarray, " nodes"]
    children: Int[np.ndarray, "nodes 2"]
    leaves: Float64[np.ndarray, " leaves"]


def tree_moves(
    fitted: FittedGBM,
    characteristics: Float[np.ndarray, "N P"],
    change_of: Int[np.ndarray, " P"],
    ranks: Float[np.ndarray, " changes"],
) -> Float64[np.ndarray, "changes N"]:
    """`change_of` says which change gives each column its one of the `ranks`; -1 if none does."""
    moved = np.zeros((len(ranks), len(characteristics)))
    forest = fitted.forest
    for tree in map(Tree, forest.columns, forest.thresholds, forest.children, forest.leaves):
        changes, stocks, values = _forks(tree, characteristics, change_of[tree.columns], ranks)
        moved[changes, stocks] += values
    return fitted.info["scale"] * moved


def _forks(
    tree: Tree, characteristics: np.ndarray, change_at: Int[np.ndarray, " nodes"], ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each change and stock whose path differs, and by how much its leaf does."""
    changed_side = (ranks[change_at] > tree.thresholds).astype(int)
    forked = np.zeros((len(ranks), len(characteristics)), bool)
    forks = []

    def own_side(stocks: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        return (characteristics[stocks, tree.columns[nodes]] > tree.thresholds[nodes]).astype(int)

    ends = np.zeros(len(characteristics), int)
    while len(stocks := np.flatnonzero(ends >= 0)):
        nodes = ends[stocks]
        side, changes = own_side(stocks, nodes), change_at[nodes]
        new = (changes >= 0) & (side != changed_side[nodes]) & ~forked[changes, stocks]
        forked[changes[new], stocks[new]] = True
        forks.append((changes[new], stocks[new], tree.children[nodes[new], 1 - side[new]]))
        ends[stocks] = tree.children[nodes, side]

    changes, stocks, others = map(np.concatenate, zip(*forks, strict=True))
    while len(going := np.flatnonzero(others >= 0)):
        nodes = others[going]
        is_changed = change_at[nodes] == changes[going]
        side = np.where(is_changed, changed_side[nodes], own_side(stocks[going], nodes))
        others[going] = tree.children[nodes, side]
    return changes, stocks, tree.leaves[-1 - others] - tree.leaves[-1 - ends[stocks]]
