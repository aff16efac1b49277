"""Is the risk-free rate a decimal rate for one month, and is it still to be taken off?"""

import numpy as np
import polars as pl

from cavb.data.io.ledger import Ledger
from cavb.errors import DataError
from cavb.words import month_spans

# The US rate has passed this only around 1981. With high inflation it can be 30 times as much.
HIGH_RATE = 0.01
# A stock market's monthly standard deviation is at least this.
CALMEST_MARKET = 0.03


def audit_rates(rows: pl.DataFrame, column: str, ledger: Ledger) -> None:
    """`rows` has month, ret and rf. `column` is the name by which --trust knows the rate."""
    rows = rows.drop_nulls(["ret", "rf"])
    _refuse_excess_returns(rows, column, ledger.name)
    months = rows.group_by("month").agg(pl.col("ret", "rf").cast(pl.Float64).mean()).sort("month")
    if not len(high := months.filter(pl.col("rf").abs() > HIGH_RATE)):
        return
    # Where a month's rate is truly high, prices are rising fast, and stocks keep up with it.
    rates, earned = high["rf"].abs().to_numpy(), high["ret"].to_numpy() * np.sign(high["rf"])
    noise = max(np.std(months["ret"].to_numpy()), CALMEST_MARKET)
    shortfalls = np.asarray(rates - earned) / noise
    throughout = shortfalls.mean() * np.sqrt(len(high)) > 2.3 and earned.mean() < 0.6 * rates.mean()
    if throughout or (shortfalls > 4.5).any():
        odd = high if throughout else high.filter(shortfalls > 4.5)
        rate, market = odd.select(pl.col("rf", "ret").mean()).row(0)
        kind = "percent" if abs(rate) > 0.15 else "an annual rate, or percent"
        raise DataError(
            f"The risk-free rate in {ledger.name} looks like {kind}: it averages {rate:.3g} in "
            f"{month_spans(odd['month'])}, when the stocks earn {market:.3f} a month.\n"
            "Give a decimal rate for one month, such as 0.004 for 4.8% a year. If it is one "
            f"already, pass --trust {column}."
        )
    if rates.max() > 2 * HIGH_RATE:
        ledger.remarks.append(
            f"The risk-free rate reaches {rates.max():.1%} a month. The stocks' returns are "
            "consistent with that, so it was taken as a monthly rate."
        )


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
