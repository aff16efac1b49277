"""Each day's total return, from whatever a file has that allows for splits and dividends."""

from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.datasets.vendors.daily.fields import VENDORS_OWN, is_field
from cavb.datasets.vendors.daily.reading import Quotes, follows
from cavb.datasets.vendors.settings import DailySelection
from cavb.errors import DataError
from cavb.words import counted

# A day's return may hide a split, or allows for splits, or is the one that its vendor published.
UNCHECKED, ADJUSTED, PUBLISHED = 0, 1, 2
# Two accounts of a day that differ by this much, in logs, cannot both be right.
CONFLICT = 0.2
# The median daily move is under this as a decimal, and over it in percent.
_TYPICAL_MOVE = 0.1
# A step of this size shows by itself against the noise of a day's return.
_CLEAR_STEP = 0.04


@dataclass(frozen=True, eq=False)
class Account:
    """One way to tell each day's gross return, with its `source` in the user's words."""

    source: str
    growth: pl.Series
    check: int


def with_growth(quotes: Quotes, selection: DailySelection, ledger: Ledger) -> pl.DataFrame:
    """The days with `growth`, the gross return since the row before, and its `check`."""
    days, accounts = quotes.days, _accounts(quotes, selection, ledger)
    growth = pl.Series([None], dtype=pl.Float64).new_from_index(0, len(days))
    chosen = pl.zeros(len(days), pl.Int8, eager=True)
    continues = days.select(follows("id").shift(-1).fill_null(False)).to_series()
    for number, account in enumerate(accounts):
        # A jump that another column does not show is a split or a bad tick in the first. A stale
        # price shows nothing, nor does the last price of a stock that then delists.
        calmer = growth.log().abs() > account.growth.log().abs() + CONFLICT
        better = (calmer & (account.growth != 1) & continues).fill_null(False)
        better = (better | growth.is_null()) & account.growth.is_not_null()
        growth = account.growth.zip_with(better, growth)
        chosen = chosen.scatter(better.arg_true(), number)

    counts = np.bincount(chosen.filter(growth.is_not_null()).to_numpy(), minlength=len(accounts))
    used = [
        f"{account.source} ({counted(count, 'day')}"
        + (", taken as adjusted)" if account.check == UNCHECKED else ")")
        for account, count in zip(accounts, counts, strict=True)
        if count
    ]
    ledger.remarks.append(f"Returns come from {' and '.join(used)}.")
    checks = pl.Series([account.check for account in accounts], dtype=pl.Int8)
    # No price can be zero, so a total loss is always a published return.
    check = checks.gather(chosen).scatter((growth == 0).arg_true(), PUBLISHED)
    return days.with_columns(growth=growth, check=check)


def traded_price(quotes: Quotes) -> pl.Expr:
    """The close, with any adjustment for later dividends undone: its level would foretell them."""
    close = pl.col("close")
    if "dividend" not in quotes.days or "adjusted" in quotes.days or _adds_dividends(quotes):
        return close
    if "factor" in quotes.days:
        return close
    # Yahoo scales all earlier prices by 1 - dividend / close, whose inverse is this running sum.
    paid = pl.when(follows("id")).then(pl.col("dividend") / close.shift()).fill_null(0)
    return close * (1 + paid.shift(-1, fill_value=0).cum_sum(reverse=True).over("id"))


def _accounts(quotes: Quotes, selection: DailySelection, ledger: Ledger) -> list[Account]:
    """In the order in which they are believed."""
    days, names = quotes.days, quotes.names
    found: dict[str, Account] = {}
    if "adjusted" in days:
        found["adjusted"] = Account(names["adjusted"], _change(days, "adjusted"), ADJUSTED)
    if "close" in days:
        found["close"] = _from_close(quotes)
    price = next((_change(days, f) for f in ("close", "adjusted") if f in days), None)
    for field, readings in _readings(quotes, price is None).items():
        growth = readings[0] if price is None else _agreeing(readings, price)
        if growth is not None:
            departs = price is None or ((growth / price).log().abs() > CONFLICT).any()
            growth = growth if price is None else _without_short_returns(growth, price, days)
            check = ADJUSTED if departs else UNCHECKED
            if quotes.called(field, VENDORS_OWN) or quotes.called("id", "permno"):
                check = PUBLISHED
            found[field] = Account(names[field], growth, check)
        elif field == "ret" and selection.return_column:
            raise DataError(
                f"{names[field]} in {ledger.name} is not the return since the day before: on most "
                "days it differs from the price's change.\nCorrect or leave out --return-column."
            )
        else:
            ledger.ignored[names[field]] = "at odds with the price's change on most days"

    order = ["adjusted", "ret", "previous", "index", "close"]
    if selection.return_column:
        order = ["ret", "adjusted", "previous", "index", "close"]
    elif selection.price_column and is_field(selection.price_column, ["close"]):
        order = ["ret", "previous", "close", "adjusted", "index"]
    elif "close" in found and found["close"].source != names["close"]:
        # A return that a user took from the raw close must not hide the factors beside it.
        order.sort(key=lambda f: f != "close" and f in found and found[f].check == UNCHECKED)
    return [found[field] for field in order if field in found]


def _change(days: pl.DataFrame, field: str) -> pl.Series:
    return days.select(
        pl.when(follows("id")).then(pl.col(field) / pl.col(field).shift())
    ).to_series()


def _readings(quotes: Quotes, priceless: bool) -> dict[str, list[pl.Series]]:
    """The gross returns that a column beside the price could stand for, the likeliest first."""
    days, readings = quotes.days, {}
    if "ret" in days:
        ret = days["ret"]
        units = [ret, ret / 100, ret - 1, ret / 10_000]
        if priceless:
            moves = ret.filter(ret != 0).abs()
            large = (moves > _TYPICAL_MOVE).sum() > len(moves) / 2
            units = [ret if not large else ret / 100 if (ret < 0).any() else ret - 1]
        simple, logs = [1 + unit for unit in units], [unit.exp() for unit in units[:2]]
        every = logs + simple if quotes.called("ret", ".*(log|ln).*") else simple + logs
        readings["ret"] = [growth.set((growth < 0).fill_null(False), None) for growth in every]
    if "previous" in days and "close" in days:
        readings["previous"] = [days["close"] / days["previous"]]
    if "index" in days and "close" in days:
        readings["index"] = [_change(days, "index")]
    return readings


def _agreeing(readings: list[pl.Series], price: pl.Series) -> pl.Series | None:
    """The reading that follows the price's own change on ordinary days, if one does."""
    moved = ((price != 1) & readings[0].is_not_null()).fill_null(False).arg_true()
    if moved.is_empty():
        return readings[0]
    moved = moved.gather_every(1 + len(moved) // 100_000)
    change = price.gather(moved).to_numpy()
    best, least = None, inf
    for reading in readings:
        error = np.median(abs(reading.gather(moved).fill_null(0).to_numpy() - change))
        if error < least / 2:  # Rounding must not decide between a log return and a simple one.
            best, least = reading, float(error)
    return best if least < np.median(abs(change - 1)) / 4 else None


def _without_short_returns(growth: pl.Series, price: pl.Series, days: pl.DataFrame) -> pl.Series:
    """Null after missing rows, if the returns there cover one day and not the whole gap."""
    after_gap = (days["date"].rank("dense").cast(pl.Int32).diff() > 1).fill_null(False)
    if _agreeing([growth.filter(after_gap)], price.filter(after_gap)) is not None:
        return growth
    no_split = (growth / price).log().abs() < CONFLICT
    return growth.set((after_gap & no_split).fill_null(False), None)


def _from_close(quotes: Quotes) -> Account:
    """The close's change, with each factor, split and dividend that it does not yet allow for."""
    days, sources = quotes.days, [quotes.names["close"]]
    growth = _change(days, "close")
    for field in (field for field in ("factor", "split", "reinvested") if field in days):
        steps, cumulative = _steps(days, field)
        usual = int(cumulative and not quotes.called(field, "factor"))  # Qlib's close has it in.
        if quotes.called(field, "cfacpr|(dly)?cumfacpr|ajexdi"):
            usual = -1
        if power := _power(growth, steps, usual, (1, 0, -1)):
            growth, sources = growth * steps**power, [*sources, quotes.names[field]]
    if "dividend" in days and "factor" not in days and _adds_dividends(quotes):
        growth, sources = growth * _payouts(days), [*sources, quotes.names["dividend"]]
    # A column called just "factor" may be anything.
    vouched = "factor" in days and not quotes.called("factor", "factor")
    return Account(" with ".join(sources), growth, ADJUSTED if vouched else UNCHECKED)


def _steps(days: pl.DataFrame, field: str) -> tuple[pl.Series, bool]:
    """A factor's step on each day, and whether it is cumulative rather than that day's own."""
    values = days[field]
    odd = values != 1
    cumulative = (odd & (values == values.shift())).sum() >= odd.sum() / 2 or odd.sum() == len(odd)
    if not cumulative or values.null_count() > len(values) * 0.9:
        return values.fill_null(1), False
    filled = days.select("id", pl.col(field).forward_fill().over("id"))
    return _change(filled, field).fill_null(1), True


def _payouts(days: pl.DataFrame) -> pl.Series:
    return 1 + (days["dividend"] / days["close"]).fill_null(0).clip(0)


def _adds_dividends(quotes: Quotes) -> bool:
    """Whether the close falls by its dividends. yfinance's does only beside an Adj Close."""
    usual = "adjusted" in quotes.days or not quotes.called("split", "stocksplits")
    return bool(_power(_change(quotes.days, "close"), _payouts(quotes.days), int(usual), (1, 0)))


def _power(growth: pl.Series, steps: pl.Series, usual: int, powers: tuple[int, ...]) -> int:
    """The power of `steps` that best cancels the price's moves on their days.

    Vendors differ on whether to multiply or divide, and on whether the close is adjusted already.
    The `usual` power stands unless another is better by more than noise could make it.
    """
    stepped = ((steps != 1) & growth.is_not_null()).fill_null(False)
    moves, sizes = growth.filter(stepped).log().to_numpy(), steps.filter(stepped).log().to_numpy()
    noise = np.sqrt(np.sum(sizes[abs(sizes) < _CLEAR_STEP] ** 2))
    costs = {p: abs(moves + p * sizes).sum() + (p != usual) * 3 * noise for p in (usual, *powers)}
    return min(costs, key=lambda power: costs[power])
