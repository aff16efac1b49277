"""Rows that stand in for a stock before its first trade or after its last, to balance a panel."""

from dataclasses import replace

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from cavb.data.io.ledger import Ledger
from cavb.data.schema.histories import Histories, runs
from cavb.data.schema.plain import PlainPanel

# The stocks of a month that show whether its characteristics move.
_WITNESSES = 20
# A stock that stops for so many months may yet reopen: the first always, the second at the most.
_SHORT_SUSPENSION, _LONG_SUSPENSION = 2, 11
# An unchanged price has an excess return of minus the risk-free rate, which is seldom above this.
_HIGHEST_RATE = 0.02

Places = Int[np.ndarray, " places"]
Marks = Bool[np.ndarray, " places"]


def without_padding(plain: PlainPanel, ledger: Ledger) -> PlainPanel:
    """Without the runs of idle rows that begin or end a stock's history, while other stocks move.

    An idle row has no return of its own, and its characteristics are all zero or those of the row
    before. A run with trades on both sides is a suspension. It stays, or the return on reopening
    would be lost.
    """
    histories, months = plain.histories, plain.histories.months
    returns, described = histories.ordered(plain.keys["ret"]), histories.ordered(plain.described)
    follows = histories.steps == 1
    flat = (returns <= 0) & (returns >= -_HIGHEST_RATE)
    repeated = follows & (returns == np.roll(returns, 1))
    still = flat | repeated | np.isnan(returns) | plain.share_a_return
    idle = np.zeros(len(returns), bool)
    idle[_all_zero(plain, np.flatnonzero(flat))] = True
    idle[_unmoved(plain, np.flatnonzero(still & follows & described))] = True
    if not idle.any():
        return plain

    # Where characteristics change once a year, a quiet month or two show nothing.
    telling = idle & _values_move(plain, np.flatnonzero(~still & follows))[months]
    blank = ~described & (np.nan_to_num(returns) == 0)
    padded = idle & _at_either_end(plain, idle | blank, telling, np.nan_to_num(returns) != 0)
    copied = _by_row(histories, telling & ~padded & repeated & ~flat)
    reason = "returns copied from the month before, with every characteristic, read as missing"
    if copied.any():
        plain = replace(plain, keys=ledger.blank(plain.keys, "ret", pl.lit(copied), reason))
    reason = "padding, with no new return and no new value of any characteristic"
    ledger.dropped[reason] += int(padded.sum())
    return plain.filter(_by_row(histories, ~padded)) if padded.any() else plain


def _at_either_end(plain: PlainPanel, quiet: Marks, telling: Marks, earned: Marks) -> Marks:
    """The runs of `quiet` rows, with a `telling` one among them, that are no suspensions."""
    same_stock = plain.histories.steps > 0
    born, gone = runs(same_stock)
    first, last = runs(same_stock & quiet & np.roll(quiet, 1))
    standing = np.bincount(first, telling, len(first))[first] > 0
    # Values that were filled backwards start on a row that has none before it to repeat.
    early = (first == born) | ((first == born + 1) & ~earned[born])
    late, lengths = last == gone, last - first + 1
    starts = standing & ~early & (first == np.arange(len(first)))
    suspensions, endings = lengths[starts & ~late], lengths[starts & late]
    # Where most stocks that stop go on to reopen, one that has only just stopped may do so too.
    # Leaving it out would use the knowledge that it does not.
    longest = np.clip(suspensions.max(initial=0), _SHORT_SUSPENSION, _LONG_SUSPENSION)
    if len(endings) > len(suspensions) and endings.max() > longest:
        longest = 0
    return standing & (early | (late & (lengths > longest)))


def _by_row(histories: Histories, marks: Marks) -> pl.Series:
    by_row = np.empty(len(marks), bool)
    by_row[histories.rows] = marks
    return pl.Series(by_row)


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
