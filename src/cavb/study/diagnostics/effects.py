"""How far a stock's forecast moves when its characteristics change, and no other stock's do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from cavb.contracts import Forecaster
from cavb.models.alpha.residual_signal import ResidualSignal
from cavb.models.blend import Signal
from cavb.models.forecast.gbm import FittedGBM
from cavb.panel import Past
from cavb.study.diagnostics.terms import Viewed, terms
from cavb.study.diagnostics.trees import tree_moves

# The rank of the median stock.
MEDIAN = 0.0
# For a user's model that reads the whole cross-section: the error that an effect may have, as a
# share of the outputs' standard deviation, and how many calls of the model are allowed for that.
TOLERANCE, MOST_CALLS = 0.01, 20_000
_BATCH_ROWS = 50_000


class Change(NamedTuple):
    """These `columns` of a stock's characteristics are all given one `rank`."""

    columns: Sequence[int]
    rank: float = MEDIAN


def forecast_moves(
    forecaster: Forecaster, past: Past, changes: Sequence[Change], tolerance: float = TOLERANCE
) -> Float64[np.ndarray, "changes N"]:
    """Each stock's forecast after each change, less its forecast now; NaN where that is unknown.

    What a model takes from the month as a whole stays as it is: the factors' premia, and the
    mean and standard deviation by which a blend standardises each learner.
    """
    moved = np.zeros((len(changes), len(past.ids)))
    for slope, signal, is_ours in terms(forecaster, past):
        quick = _of_trees(signal, past, changes)
        moved += slope * (
            moves(signal, past, changes, is_ours, tolerance) if quick is None else quick
        )
    return moved


def moves(
    output: Callable[[Past], np.ndarray],
    past: Past,
    changes: Sequence[Change],
    is_ours: bool,
    tolerance: float = TOLERANCE,
) -> Float64[np.ndarray, "changes N *outputs"]:
    """The same for any `output` that has a row for each stock, such as loadings.

    Our own models read a stock's row alone, so many changes go into one call.
    """
    if is_ours:
        return np.concatenate(list(_in_batches(output, past, changes)))
    return _in_groups(output, past, changes, tolerance)


def linear_moves(
    slopes: Float64[np.ndarray, "P+1 K"], past: Past, changes: Sequence[Change]
) -> Float64[np.ndarray, "changes N K"]:
    """The same as `moves`, for outputs that have these `slopes`, without a copy for each change."""
    z = past.characteristics.astype(np.float64)
    return np.array([(rank - z[:, columns]) @ slopes[columns, :] for columns, rank in changes])


def _of_trees(signal: Signal, past: Past, changes: Sequence[Change]) -> np.ndarray | None:
    """The same as `moves`, sooner, if the signal is of trees and no column is in two changes."""
    signal = signal.signal if isinstance(signal, Viewed) else signal
    on_residuals = isinstance(signal, ResidualSignal)
    fitted = getattr(signal, "fitted" if on_residuals else "__self__", None)
    columns = [column for change in changes for column in change.columns]
    if not isinstance(fitted, FittedGBM) or len(set(columns)) < len(columns):
        return None
    change_of = np.full(len(past.names), -1)
    change_of[columns] = np.repeat(range(len(changes)), [len(each.columns) for each in changes])
    ranks = np.array([change.rank for change in changes])
    moved = tree_moves(fitted, past.characteristics, change_of, ranks)
    return moved * past.specific_volatility if on_residuals else moved


def _in_batches(
    output: Callable[[Past], np.ndarray], past: Past, changes: Sequence[Change]
) -> Iterator[np.ndarray]:
    """Each batch has the stocks unchanged too, so a mean that a model takes off cancels."""
    stocks, width = past.characteristics.shape
    step = max(_BATCH_ROWS // stocks, 1)
    for start in range(0, len(changes), step):
        batch = changes[start : start + step]
        repeated = past.subset(np.tile(np.arange(stocks), 1 + len(batch)))
        copies = repeated.characteristics.reshape(-1, stocks, width)
        for copy, change in zip(copies[1:], batch, strict=True):
            copy[:, change.columns] = change.rank
        found = np.asarray(output(repeated), np.float64)
        found = found.reshape(len(copies), stocks, *found.shape[1:])
        yield found[1:] - found[0]


def _in_groups(
    output: Callable[[Past], np.ndarray], past: Past, changes: Sequence[Change], tolerance: float
) -> np.ndarray:
    """A user's model may compare stocks, so it is always shown the month's own, a group changed.

    The groups shrink, to one stock if need be, until changing one leaves the other stocks still.
    All is NaN if that takes too many calls, or if the model does not repeat its own answer.
    """
    now, stocks, calls = output(past), len(past.ids), 0
    moved = np.full((len(changes), *now.shape), np.nan)
    if np.isnan(now).all() or np.isinf(now).any():
        return moved
    allowed = tolerance * np.sqrt(np.nanmean((now - np.nanmean(now, axis=0)) ** 2))
    allowed += 1e-6 * np.nanmax(np.abs(now))  # For rounding.
    if not np.allclose(output(past), now, rtol=0, atol=allowed, equal_nan=True):
        return moved
    # Neighbouring ids may be alike, so the groups are drawn at random.
    order = np.random.default_rng(0).permutation(stocks)
    for row, change in zip(moved, changes, strict=True):
        groups, done = min(2, stocks), 0
        while done < groups:
            if (calls := calls + 1) > MOST_CALLS:
                return np.full_like(moved, np.nan)
            group, changed = order[done::groups], past.characteristics.copy()
            changed[group[:, None], change.columns] = change.rank
            found = output(replace(past, characteristics=changed)) - now
            row[group], done = found[group], done + 1
            if groups < stocks and (np.abs(np.delete(found, group, axis=0)) > allowed).any():
                groups, done = min(4 * groups, stocks), 0
    return moved
