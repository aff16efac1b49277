"""Limits that cannot all be met in a forecast: a mistake to refuse, or only the work of drift.

Prices move, stocks leave and risk changes, so holdings that met every limit last month may break
some now, by more than the limits on trading let one month mend. That is no mistake in the settings.
The limits then give way as in a backtest, and the forecast says so.
"""

from dataclasses import replace

import numpy as np

from cavb.errors import SettingsError
from cavb.live.held import Held
from cavb.live.mandate import Mandate
from cavb.portfolio.named import Decision
from cavb.portfolio.optimiser import Problem, Turnover
from cavb.portfolio.optimiser.conflicts import conflict, suspects
from cavb.words import listed

# Holdings have only drifted if trading this share of their value would meet every limit.
MOST_DRIFT = 0.25
_ON_TRADING = {"max_turnover", "max_volume_share", "no_trade"}
# Drift never changes a position's sign.
_ON_SIGNS = {"no_short", "long_only"}


def refuse_conflict(problem: Problem, decision: Decision, mandate: Mandate, held: Held) -> None:
    """Pass only a `decision` whose limits gave way through no fault of the user's."""
    assert mandate.portfolio is not None
    # These two are preferences that the user never stated.
    unstated = {"no_forecast", *([] if mandate.portfolio.max_days_volume else ["max_days_volume"])}
    if decision.relaxed.keys() <= unstated:
        return
    lasting = problem.keeping(set(problem.names) - unstated - _ON_TRADING)
    if suspects(lasting):
        raise _error(conflict(lasting), mandate, decision)
    if decision.relaxed.keys() & _ON_SIGNS or not _has_only_drifted(lasting, mandate, held):
        raise _error(conflict(problem), mandate, decision)


def _has_only_drifted(lasting: Problem, mandate: Mandate, held: Held) -> bool:
    if held.is_drifted and mandate.is_saved:
        return True
    value = float(np.abs(held.weights).sum()) + held.sold
    # The cash from stocks that have left must be put to work too.
    near = Turnover("drift", upper=MOST_DRIFT * value + held.sold)
    return value > 0 and not suspects(replace(lasting, limits=[*lasting.limits, near]))


def _error(names: list[str], mandate: Mandate, decision: Decision) -> SettingsError:
    total = "all the capital" if mandate.portfolio and mandate.portfolio.is_invested else "zero"
    names = [f"budget (weights that sum to {total})" if n == "budget" else n for n in names]
    return SettingsError(
        f"Portfolio {mandate.name} cannot meet these limits together: {listed(names, most=12)}.\n"
        "Loosen or drop one of them. Or pass --relax to do as a backtest does, where "
        f"{listed([*decision.relaxed])} would give way as little as can be."
    )
