"""Each stock's unbroken price history: bad ticks left out, and unexplained jumps refused."""

from math import exp, log

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.datasets.vendors.daily.adjustment import CONFLICT, traded_price, with_growth
from cavb.datasets.vendors.daily.fields import PERMANENT_ID
from cavb.datasets.vendors.daily.jumps import (
    ABSURD,
    LARGE,
    LONGEST_TICK,
    Jump,
    find_jumps,
    own_moves,
)
from cavb.datasets.vendors.daily.reading import Quotes, follows
from cavb.datasets.vendors.settings import DailySelection
from cavb.errors import DataError, require
from cavb.words import counted, listed

# A ticker that doubles or halves over a pause this long may have passed to another firm.
_LONG_PAUSE = pl.duration(days=14)
# Two opposite jumps this many days apart, or fewer, enclose a stretch of wrong prices.
_LONGEST_STRETCH = 250
_WIDEST_RANGE = 4


def clean_prices(quotes: Quotes, selection: DailySelection, ledger: Ledger) -> pl.DataFrame:
    """Days with `id`, `date`, `month`, `dollars`, `high`, `low` and these three.

    `spell` numbers the unbroken histories, of which a ticker may have several. `price` is a total
    return index for each. A stock is `unsettled` in a month that ends too soon after a doubtful
    jump to tell whether it is a bad tick.
    """
    days = with_growth(quotes, selection, ledger).with_columns(dollars=_dollars(quotes))
    absent = [name for name in ("close", "volume", "high", "low") if name not in days]
    days = days.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    days = _in_spells(days, quotes.called("id", PERMANENT_ID), ledger)
    bad, unsettled, unexplained, untested = _judge_jumps(days, selection)
    if unexplained and selection.jumps == "refuse":
        raise _jump_error(days, unexplained, ledger.name)
    if unexplained:
        ledger.remarks.append(
            f"Started a new history at {counted(len(unexplained), 'unexplained jump')}, with no "
            f"return for that month: {_described(days, [jump.row for jump in unexplained])}."
        )
    if untested:
        ledger.remarks.append(
            f"Gave no return for the month of {counted(len(untested), 'jump')} that the prices end "
            f"too soon to tell from a bad tick: {_described(days, [j.row for j in untested])}. "
            "--real-jumps ID:DATE keeps one that you know to be real."
        )
    if cuts := [jump.row for jump in (*unexplained, *untested)]:
        starts = days["starts"].scatter(cuts, True)
        days = days.with_columns(starts, spell=starts.cum_sum())
    growth = pl.when("starts").then(1.0).otherwise("growth")
    days = days.with_columns(price=growth.cum_prod().over("spell"), unsettled=unsettled)
    if bad.any():
        firsts = np.flatnonzero(bad & ~np.roll(bad, 1)).tolist()
        days = ledger.drop(days, pl.Series(bad), f"bad ticks ({_described(days, firsts)})")
    if days.select((pl.col("starts") & follows("id", "month")).any()).item():
        superseded = pl.col("spell") < pl.col("spell").max().over("id", "month")
        days = ledger.drop(days, superseded, "before a break in that month's prices")
    days = _without_stray_quotes(days, quotes, ledger)
    return days.select(
        "id", "spell", "date", "month", "price", "dollars", "high", "low", "unsettled"
    )


def _dollars(quotes: Quotes) -> pl.Expr:
    days = quotes.days
    values = [pl.col("amount")] if "amount" in days else []
    if "volume" in days and "close" in days:
        values.append(traded_price(quotes) * pl.col("volume"))
    elif "volume" in days and "adjusted" in days and not values:
        values.append(pl.col("adjusted") * pl.col("volume"))
    return pl.coalesce(*values, pl.lit(None, pl.Float64))


def _in_spells(days: pl.DataFrame, permanent: bool, ledger: Ledger) -> pl.DataFrame:
    """A ticker that is absent for a whole month may come back as another firm's."""
    if (days["growth"] == 0).any():
        lost = (pl.col("growth") == 0).fill_null(False).cum_max().shift().over("id")
        days = ledger.drop(days, lost, "after a loss of 100%")
    skips = (pl.col("month").diff() > 1) & (not permanent)
    starts = (~follows("id") | pl.col("growth").is_null() | skips).fill_null(True)
    return days.with_columns(
        starts=starts,
        spell=starts.cum_sum(),
        growth=pl.when(~starts).then("growth"),
        paused=((pl.col("date").diff() > _LONG_PAUSE) & (not permanent)).fill_null(False),
    )


def _judge_jumps(
    days: pl.DataFrame, selection: DailySelection
) -> tuple[np.ndarray, pl.Series, list[Jump], list[Jump]]:
    """Which days are bad ticks and which unsettled, the jumps that nothing explains, and those
    that the prices end too soon to test."""
    real = _real(days, selection)
    moves, spell = own_moves(days), days["spell"].to_numpy()
    stock_month = days.select((~follows("spell", "month")).cum_sum()).to_series().to_numpy()
    last_day = (days["date"] == days["date"].max()).to_numpy()
    bad, unsettled, unexplained, untested = np.zeros(len(days), bool), [], [], []
    judged, earlier = -1, None
    for jump in find_jumps(days, moves):
        row = jump.row
        if row <= judged or real[row]:
            continue
        month_end = int(np.searchsorted(stock_month, stock_month[row], "right"))
        stop = max(row + jump.longest + 1, min(row + LONGEST_TICK + 1, month_end))
        end = int(np.searchsorted(spell, spell[row], "right"))
        stop = min(stop, end)
        back = _way_back(moves[row:stop]) if jump.doubtful else 0
        # A stock's last price is often a real collapse or a bid for it, but seldom a doubling.
        too_late = end - row <= jump.longest and (last_day[end - 1] or _is_wild_rise(jump))
        if too_late and not back and jump.impossible and abs(jump.move) > ABSURD:
            back = stop - row  # The data end before the price can come back.
        # What is known at a month's end must not depend on whether the price comes back later.
        # An impossible jump never stays, so that one can be left out at once.
        never_stays = jump.impossible and selection.jumps == "refuse"
        if jump.doubtful and not never_stays and row + (back or jump.longest) >= month_end:
            unsettled.append(stock_month[row])
        wrong = jump.impossible or jump.is_split
        if back:
            bad[row : row + back], judged = True, row + back
        elif earlier and spell[earlier.row] == spell[row] and _undoes(jump, earlier, wrong):
            # To cut at the way back alone would leave the first jump in as a return.
            unexplained += [earlier, jump]
            earlier = None
        elif wrong:
            unexplained.append(jump)
        elif too_late and jump.doubtful and not _is_crash(jump):
            untested.append(jump)
        elif abs(jump.move) >= LARGE:
            earlier = jump
    unexplained.sort(key=lambda jump: jump.row)
    return bad, pl.Series(np.isin(stock_month, unsettled)), unexplained, untested


def _is_wild_rise(jump: Jump) -> bool:
    return jump.move > log(2) and not (jump.backed or jump.published)


def _is_crash(jump: Jump) -> bool:
    return jump.move < 0 and (jump.backed or jump.published) and not jump.round_ratio


def _real(days: pl.DataFrame, selection: DailySelection) -> np.ndarray:
    """The days whose jumps the user vouches for, each given as an id or as id:date."""
    real = np.zeros(len(days), bool)
    for entry in selection.real_jumps:
        stock = pl.col("id").cast(pl.String)
        named = (stock == entry) | (pl.concat_str(stock, "date", separator=":") == entry)
        rows = days.select(named).to_series().to_numpy()
        require(
            rows.any(),
            f"The prices have no {entry}.\nGive --real-jumps ids, or days as ID:YYYY-MM-DD.",
        )
        real |= rows
    return real


def _way_back(moves: np.ndarray) -> int:
    """The days until a second jump takes the price back to where the first left it, or 0."""
    size, away = abs(moves[0]), abs(moves.cumsum())
    day = int(np.argmax(away < min(size / 2, LARGE)))
    return day if away[day] < 0.3 * size and abs(moves[day]) > size / 2 else 0


def _undoes(jump: Jump, earlier: Jump, wrong: bool) -> bool:
    """Whether the two enclose wrong prices. `jump` may be `wrong` on its own account."""
    cancels = abs(jump.move + earlier.move) < 1.5 * earlier.noise
    # A jump that was believed is doubted again only if it is undone at once.
    longest = _LONGEST_STRETCH if earlier.doubtful else LONGEST_TICK
    unbacked = jump.doubtful and not (jump.backed or earlier.backed)
    return (wrong or unbacked) and cancels and jump.row - earlier.row <= longest


def _without_stray_quotes(days: pl.DataFrame, quotes: Quotes, ledger: Ledger) -> pl.DataFrame:
    """Blank what bad ticks in other columns than the return's would spoil."""
    ratio = pl.col("high") / pl.col("low")
    reason = "impossible ranges of high and low, read as missing"
    days = ledger.blank(days, "high", ~ratio.is_between(1, _WIDEST_RANGE), reason)
    if "amount" in quotes.days or "close" not in quotes.days:
        return days
    basis = (pl.col("close") / pl.col("price")).log()
    if not days.select(((basis.diff().abs() > CONFLICT) & ~pl.col("starts")).any()).item():
        return days
    # Only the month's own days are consulted, which are all known at its end.
    usual = basis.rolling_median(2 * LONGEST_TICK + 1, min_samples=1, center=True)
    stray = (basis - usual).abs().over("spell", "month") > CONFLICT
    reason = "dollar volumes whose close is at odds with the day's return, read as missing"
    return ledger.blank(days, "dollars", stray, reason)


def _described(days: pl.DataFrame, rows: list[int]) -> str:
    return listed([f"{stock} on {date}" for stock, date in days["id", "date"][rows].rows()], 3)


def _jump_error(days: pl.DataFrame, jumps: list[Jump], name: str) -> DataError:
    first, *others = jumps
    stock, date, growth = days["id", "date", "growth"].row(first.row)
    cause = "a wrong price, a change of unit such as pence to pounds, or a reused ticker"
    remedy = "Correct the prices"
    if first.is_split and abs(first.move) < ABSURD:
        ratio = exp(abs(first.move))
        ratio = round(2 * ratio) / 2 if first.round_ratio or ratio > 2 else round(ratio, 1)
        cause = f"a {ratio:g}-for-1 split" if first.move < 0 else f"a 1-for-{ratio:g} reverse split"
        remedy = "Give adjusted prices (--price-column) or daily returns (--return-column)"
    more = f" So too: {_described(days, [jump.row for jump in others])}." if others else ""
    return DataError(
        f"In {name}, the price of {stock} moves by {growth - 1:+.0%} on {date}, which looks like "
        f"{cause}.{more}\n{remedy}, or pass --jumps cut to leave out the return of each such "
        f"month. If you know that the move is real, pass --real-jumps {stock}:{date}."
    )
