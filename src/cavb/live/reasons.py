"""Why each stock has its forecast: its leading characteristics, and a blend's learners."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float64

from cavb.contracts import Forecaster
from cavb.errors import FitError
from cavb.panel import Past
from cavb.panel.history_names import CHANGE, HISTORY, plain_width
from cavb.study.diagnostics.effects import Change, forecast_moves
from cavb.study.diagnostics.learners import blends_of

REASONS = 3
# A smaller share of the largest forecast is only the rounding of single precision.
ROUNDING = 1e-5
PLAIN_WORDS = {
    "residual 1": "own return last month",
    "residual 2-3": "own return 2 to 3 months ago",
    "residual 2-12": "own return 2 to 12 months ago",
    "residual 13-36": "own return 1 to 3 years ago",
    "residual quarters": "own return 3, 6 and 9 months ago",
    "residual season": "own return in this month of past years",
    "specific volatility": "own volatility",
    "factors 1": "its factors' return last month",
    "factors 12": "its factors' return last year",
    "factors season": "its factors' return in this month of past years",
    "peers 1": "its peers' return last month",
    "peers 12": "its peers' return last year",
}
_UNKNOWN = (
    "There are no reasons: with its characteristics changed, the model failed, did not repeat its "
    "own forecasts, or tied the stocks too closely to ask about each. --no-reasons skips the try."
)


def explanation(
    forecaster: Forecaster, past: Past, forecast: Float64[np.ndarray, " N"], reasons: bool
) -> tuple[pl.DataFrame, list[str]]:
    """Further columns for the month's stocks, and any note for the user."""
    columns, notes = {}, []
    if reasons:
        groups = characteristic_groups(past.names)
        try:
            effects = -forecast_moves(forecaster, past, [Change(each) for each in groups.values()])
        except FitError:  # A user's model may fail on rows that it did not expect.
            effects = np.full((len(groups), len(forecast)), np.nan)
        notes = [_UNKNOWN] if np.isnan(effects).all() else []
        columns = _leading(list(groups), effects, forecast)
    return pl.DataFrame(columns | _contributions(forecaster, past)).fill_nan(None), notes


def characteristic_groups(names: Sequence[str]) -> dict[str, list[int]]:
    """The columns behind each reason. A characteristic and the change in it are one."""
    own = plain_width(names)
    groups = {name: [column] for column, name in enumerate(names[:own])}
    for column, name in enumerate(names[own:], own):
        is_change = name.startswith(CHANGE)
        label = name.removeprefix(CHANGE) if is_change else PLAIN_WORDS[name.removeprefix(HISTORY)]
        groups.setdefault(label, []).append(column)
    return groups


def _leading(
    labels: list[str], effects: Float64[np.ndarray, "labels N"], forecast: np.ndarray
) -> dict[str, pl.Series]:
    """The largest effects first, whatever their sign. A stock may have fewer than three."""
    least = ROUNDING * np.abs(np.nan_to_num(forecast)).max()
    blanks = np.full((REASONS, len(forecast)), np.nan)
    effects = np.vstack([np.where(np.abs(effects) > least, effects, np.nan), blanks])
    columns, names = {}, pl.Series([*labels, *[None] * REASONS], dtype=pl.String)
    for place, rows in enumerate(np.argsort(-np.abs(effects), axis=0, kind="stable")[:REASONS], 1):
        effect = effects[rows, np.arange(len(forecast))]
        columns[f"reason_{place}"] = names.gather(np.where(np.isnan(effect), len(labels), rows))
        columns[f"effect_{place}"] = pl.Series(effect)
    return columns


def _contributions(forecaster: Forecaster, past: Past) -> dict[str, pl.Series]:
    """With the mean forecast, a blend's learners' contributions add up to each forecast."""
    if not (blends := blends_of(forecaster)):
        return {}
    parts = np.mean([each.forecast(past).contributions for each in blends], axis=0)
    names = (f"from_{name}" for name in blends[0].signals)
    return dict(zip(names, map(pl.Series, parts.T), strict=True))
