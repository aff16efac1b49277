"""Do the rows follow each stock month by month, until it is gone and no longer?"""

import numpy as np

from cavb.data.schema.histories import runs
from cavb.data.schema.plain import PlainPanel
from cavb.errors import DataError
from cavb.words import counted, listed, month_spans

_PERIODS = {2: "every other month's", 3: "quarterly", 6: "half-yearly", 12: "annual"}
# Trading in a live stock is suspended for this long only rarely.
LONGEST_STANDSTILL = 12


def refuse_longer_periods(plain: PlainPanel) -> None:
    """Refuse rows that come a quarter or a year apart, in any part of the panel."""
    histories = plain.histories
    steps, months = histories.steps, histories.months - histories.months.min()
    first, last = runs(steps == np.roll(steps, 1))
    for step, period in _PERIODS.items():
        # Rows that are missing at random do not keep one step for so long.
        spaced = (steps == step) & (last - first >= (7 if step == 2 else 3))
        counts = np.bincount(months, spaced)
        odd = (counts >= 3) & (counts > 0.2 * np.bincount(months))
        if spaced.mean() > 0.01 or odd.sum() >= 3:
            stocks = plain.ids(np.unique(histories.stocks[spaced]))
            dated = histories.months[spaced]
            raise DataError(
                f"{plain.name} has {period} rows, not monthly ones, for "
                f"{counted(len(stocks), 'stock')} (id {listed(stocks, most=3)}) within "
                f"{month_spans(range(dated.min(), dated.max() + 1))}.\n"
                "Give one row for each stock and month, with that month's return. A slower "
                "characteristic may repeat its last known value."
            )


def refuse_padding(plain: PlainPanel) -> None:
    """Refuse stocks whose rows begin or end with a year or more of one and the same return."""
    histories = plain.histories
    buyable = histories.ordered(plain.keys["eligible"] & plain.described)
    returns = np.nan_to_num(histories.ordered(plain.keys["ret"]))
    continues = histories.steps > 0
    first, last = runs(continues & buyable & np.roll(buyable, 1) & (returns == np.roll(returns, 1)))
    born, gone = runs(continues)
    padded = (last - first + 1 >= LONGEST_STANDSTILL) & ((first == born) | (last == gone))
    # Months in which no stock has a return come before or after the study, and harm nothing.
    padded &= np.bincount(histories.months, returns != 0)[histories.months] > 0
    lengths = np.bincount(histories.stocks, padded)
    stocks = np.flatnonzero(lengths >= LONGEST_STANDSTILL)
    if len(stocks) >= 2 and lengths[stocks].sum() > 0.01 * buyable.sum():
        raise DataError(
            f"{plain.name} has {counted(len(stocks), 'stock')} whose return is zero, blank or "
            f"unchanged for their first or last {lengths[stocks].min():.0f} months or more "
            f"(id {listed(plain.ids(stocks), most=3)}), as if their rows were padded.\n"
            "Delete the rows before a stock's first trade and after its last, or mark them false "
            "in a column `eligible`."
        )
