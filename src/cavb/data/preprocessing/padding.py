"""Rows that only stand in for a stock that was not trading, as a balanced panel has them."""

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from cavb.data.io.ledger import Ledger
from cavb.data.schema.histories import runs
from cavb.data.schema.plain import PlainPanel

# The stocks of a month that show whether its characteristics move.
_WITNESSES = 20
# A live stock can stand still too: one among this many, for up to so many months.
_ONE_AMONG, _MONTHS_STILL = 500, 2

Places = Int[np.ndarray, " places"]


def without_padding(plain: PlainPanel, ledger: Ledger) -> PlainPanel:
    """Without the rows in which nothing happened, in months when other stocks' values moved.

    Such a row repeats the stock's row before, with a return that is zero, blank or repeated too.
    Or else its return and all its characteristics are zero. Later months have no say in this.
    """
    histories, months = plain.histories, plain.histories.months
    returns = histories.ordered(plain.keys["ret"])
    follows = histories.steps == 1
    still = (np.nan_to_num(returns) == 0) | (follows & (returns == np.roll(returns, 1)))
    padded = np.zeros(len(returns), bool)
    padded[_all_zero(plain, np.flatnonzero(returns == 0))] = True
    padded[
        _unmoved(plain, np.flatnonzero(still & follows & histories.ordered(plain.described)))
    ] = True
    if not padded.any():
        return plain

    common = np.bincount(months, padded) * _ONE_AMONG >= np.bincount(months)
    months_before = np.arange(len(padded)) - runs(padded & np.roll(padded, 1) & follows)[0]
    padded &= common[months] | (months_before >= _MONTHS_STILL)
    padded &= _values_move(plain, np.flatnonzero(~still & follows))[months]
    reason = "padding, with no new return and no new value of any characteristic"
    ledger.dropped[reason] += int(padded.sum())
    kept = np.empty(len(padded), bool)
    kept[histories.rows] = ~padded
    return plain.filter(pl.Series(kept)) if padded.any() else plain


def _values_move(plain: PlainPanel, traded: Places) -> Bool[np.ndarray, " months"]:
    """For each month, whether the stocks that traded in it nearly all have some new value."""
    months = plain.histories.months
    turn = pl.DataFrame({"month": months[traded]}).select(pl.int_range(pl.len()).over("month"))
    witnesses = traded[turn.to_series().to_numpy() < _WITNESSES]
    seen, unmoved = (
        np.bincount(months[places], minlength=months.max() + 1)
        for places in (witnesses, _unmoved(plain, witnesses))
    )
    return (seen >= 3) & (unmoved <= 0.1 * seen)


def _all_zero(plain: PlainPanel, places: Places) -> Places:
    for column in plain.characteristics:
        places = places[column.to_numpy()[plain.histories.rows[places]] == 0]
    return places


def _unmoved(plain: PlainPanel, places: Places) -> Places:
    """Those of the `places` whose every value is that of the place before."""
    for column in plain.characteristics:
        now, before = column.to_numpy()[plain.histories.rows[[places, places - 1]]]
        places = places[(now == before) | ~(np.isfinite(now) | np.isfinite(before))]
    return places
