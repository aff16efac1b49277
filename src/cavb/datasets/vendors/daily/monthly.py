"""The source `daily`: from days to the months in which each stock is eligible."""

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.data.io.rows import OUT_OF_BOUNDS
from cavb.datasets.vendors.daily.characteristics import (
    LONGEST_PAUSE,
    daily_mean,
    formulas,
    is_padded,
    monthly_sums,
)
from cavb.datasets.vendors.daily.cleaning import clean_prices
from cavb.datasets.vendors.daily.reading import Quotes, read_quotes
from cavb.datasets.vendors.draft import KEYS, Draft, Inputs
from cavb.datasets.vendors.momentum import on_calendar
from cavb.datasets.vendors.settings import DailySelection
from cavb.errors import DataError, require
from cavb.panel import month_end

_DOLLAR_LEVELS = ("log_dolvol", "illiq")
_DOLLAR_CHANGES = ("std_dolvol", "dolvol_trend")


def draft_daily(inputs: Inputs, selection: DailySelection) -> Draft:
    quotes, ledger = read_quotes(inputs, selection)
    _require_days(quotes.days, ledger.name)
    # The days of an unfinished month still tell whether the last price before them was bad.
    days = _whole_months(clean_prices(quotes, selection, ledger), ledger)
    _require_days(days, ledger.name)
    wanted = _wanted(quotes, days, selection, ledger)

    # Each spell is a stock of its own here, so that no window reaches into another firm's past.
    months = (
        on_calendar(monthly_sums(days.rename({"id": "stock", "spell": "id"})))
        .with_columns(ret=(pl.col("price") / pl.col("price").shift() - 1).over("id"))
        .with_columns(formula.over("id").alias(name) for name, formula in wanted.items())
        .drop_nulls("price")
        .with_columns(id="stock")
    )
    returns = months.select(*KEYS, "ret")
    book = inputs.ledger("those days, summed up by month")
    book.read = len(months)
    outside = ~pl.col("month").is_between(selection.months.start, selection.months.stop - 1)
    months = book.drop(months, outside, OUT_OF_BOUNDS)
    stopped = pl.col("date").max().over("month") - pl.col("date") > LONGEST_PAUSE
    months = book.drop(months, stopped, "not trading at the month's end")
    months = book.drop(months, is_padded(), "the same price and volume on every day")
    reason = "a jump in the month's last days that could not yet be told from a bad tick"
    months = book.drop(months, pl.col("unsettled"), reason)
    if floor := selection.min_dollar_volume:
        thin = ~(daily_mean("dollars") >= floor).fill_null(False)
        months = book.drop(months, thin, f"mean daily dollar volume under {floor:,.0f}")
    characteristics = {name: months[name].cast(pl.Float32) for name in wanted}
    return Draft(months.select(KEYS).with_row_index("row"), characteristics, returns)


def _whole_months(days: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """Without the last month, if the data stop short of its end by more than a holiday."""
    date, month = days.select(pl.max("date"), pl.max("month")).row(0)
    unfinished = np.busday_count(np.datetime64(date) + 1, month_end(month) + 1) > 1
    return ledger.drop(days, (pl.col("month") == month) & unfinished, "in an unfinished last month")


def _require_days(days: pl.DataFrame, name: str) -> None:
    if days.is_empty() or len(days) < 5 * days.select(pl.struct(KEYS).rle_id().max() + 1).item():
        raise DataError(
            f"{name} does not hold whole months of daily prices.\n"
            "Give daily rows. A monthly panel goes straight to `cavb run`."
        )


def _wanted(
    quotes: Quotes, days: pl.DataFrame, selection: DailySelection, ledger: Ledger
) -> dict[str, pl.Expr]:
    """The formulas that were asked for, of those that these prices allow."""
    known = formulas()
    for name in (*selection.characteristics, *selection.exclude):
        remedy = f"Choose from: {', '.join(known)}."
        require(name.lower() in known, f"{name!r} is not made from prices.\n{remedy}")
    barred = {}
    if days["dollars"].is_null().all():
        reason = "the prices come with no volume (--volume-column names it)"
        barred = dict.fromkeys((*_DOLLAR_LEVELS, *_DOLLAR_CHANGES), reason)
    elif quotes.names.keys().isdisjoint(["close", "amount"]):
        reason = "an adjusted price's level foretells splits and dividends, and no close is given"
        barred = dict.fromkeys(_DOLLAR_LEVELS, reason)
    if barred and selection.min_dollar_volume:
        raise DataError(
            f"The dollar volume in {ledger.name} is not known, as {reason}.\n"
            "Give the volume and the close as traded (--close-column), or drop --min-dollar-volume."
        )
    if (days["high"] / days["low"]).is_null().all():
        barred["hl_range"] = "the prices come with no range (--high-column, --low-column)"
    ledger.ignored |= {name: why for name, why in barred.items() if selection.wants(name)}
    return {name: known[name] for name in known if selection.wants(name) and name not in barred}
