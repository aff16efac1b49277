"""Is the risk-free rate a decimal rate for one month, and is it still to be taken off?"""

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.errors import DataError
from cavb.words import month_spans

# The US rate has never passed this. With high inflation a rate can be 20 times as much.
HIGH_RATE = 0.014
# A stock market's monthly standard deviation is at least this.
CALMEST_MARKET = 0.03
EQUITY_PREMIUM = 0.005
# A log likelihood ratio: odds of 20 to 1.
CONVINCING = 3.0


def audit_rates(rows: pl.DataFrame, column: str, ledger: Ledger) -> None:
    """`rows` has month, ret and rf. `column` is the name by which --trust knows the rate."""
    rows = rows.drop_nulls(["ret", "rf"])
    _refuse_excess_returns(rows, column, ledger.name)
    months = rows.group_by("month").agg(pl.col("ret", "rf").cast(pl.Float64).mean()).sort("month")
    size = pl.col("rf").abs()
    if months.filter(size > 0.009).is_empty():
        return
    high = months.filter(size > HIGH_RATE)
    noise = max(float(np.std(months["ret"].to_numpy())), CALMEST_MARKET)
    support = _support(high, noise)
    remedy = (
        "Give a decimal rate for one month, such as 0.004 for 4.8% a year. If it is one already, "
        f"pass --trust {column}."
    )
    if len(odd := _not_earned(high, noise, support)):
        rate, market = odd.select(pl.col("rf", "ret").mean()).row(0)
        kind = "percent" if abs(rate) > 0.15 else "an annual rate, or percent"
        raise DataError(
            f"The risk-free rate in {ledger.name} looks like {kind}: it averages {rate:.3g} in "
            f"{month_spans(odd['month'])}, when the stocks earn {market:.3f} a month.\n{remedy}"
        )
    if support < CONVINCING and _moves_in_leaps(months["rf"].to_numpy()):
        low, top = months["rf"].to_numpy().min(), months["rf"].to_numpy().max()
        raise DataError(
            f"The risk-free rate in {ledger.name} looks like percent: it moves between {low:.3g} "
            f"and {top:.3g} in leaps that no rate for one month makes.\n{remedy}"
        )
    if (highest := months.select(size.max()).item()) > 0.02:
        verdict = "bear that out" if support > CONVINCING else "neither confirm nor contradict that"
        ledger.remarks.append(
            f"The risk-free rate reaches {highest:.1%}, and was taken as a decimal rate for one "
            f"month. The stocks' returns {verdict}."
        )


def _support(months: pl.DataFrame, noise: float) -> float:
    """The log likelihood ratio that stocks earn the rate and a premium, and not a premium alone.

    Where a month's rate is truly high, prices are rising fast, and stocks keep up with it.
    """
    rates, earned = months["rf"].to_numpy(), months["ret"].to_numpy()
    return float(rates @ (earned - EQUITY_PREMIUM - rates / 2)) / noise**2


def _moves_in_leaps(rates: np.ndarray) -> bool:
    """Whether it moves by whole percents, or doubles and halves, as a rate near zero in percent."""
    whole = np.ptp(rates) > 0.005 and np.allclose(rates, rates.round(2), atol=1e-6)
    larger = np.maximum(abs(rates[1:]), abs(rates[:-1]))
    return bool(whole or (abs(np.diff(rates)) > np.maximum(larger / 2, 0.003)).sum() >= 3)


def _not_earned(high: pl.DataFrame, noise: float, support: float) -> pl.DataFrame:
    """The months in which stocks fall far short of the rate: all together, or each alone."""
    if high.is_empty():
        return high
    rates, signs = abs(high["rf"].to_numpy()), np.sign(high["rf"].to_numpy())
    earned = high["ret"].to_numpy() * signs
    shortfalls = (rates - earned) / noise
    throughout = shortfalls.mean() * np.sqrt(len(high)) > 2.3 and earned.mean() < 0.6 * rates.mean()
    alone = high.filter(shortfalls > 4.5)
    return high if throughout or (alone.is_empty() and support < -CONVINCING) else alone


def _refuse_excess_returns(rows: pl.DataFrame, column: str, name: str) -> None:
    """A price that does not move returns exactly zero, and so an excess return of exactly -rf."""
    ret, rf = pl.col("ret"), pl.col("rf")
    flat, less_the_rate, plus_the_rate = (
        rows.filter(rf > 1e-5)
        .select(
            (value.abs() < 1e-7).sum().alias(str(i))
            for i, value in enumerate((ret, ret + rf, ret - rf))
        )
        .row(0)
    )
    if less_the_rate > 20 + 5 * max(flat, plus_the_rate):
        raise DataError(
            f"The returns in {name} seem to be excess returns already: {less_the_rate:,} of them "
            f"are exactly minus the risk-free rate, and {flat:,} are zero.\n"
            "Pass --excess-returns, so that the rate is not taken off twice, or else "
            f"--trust {column}."
        )
