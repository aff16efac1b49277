"""How much capital a portfolio can take. The trades stay the same, and only their impact grows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.net_returns import charged
from cavb.storage.tables import floats, schema

_KEY = ("model", "k", "portfolio")
# A curve starts where the dearest portfolio's impact takes this much a year, and goes on at least
# until it takes this much.
FIRST_IMPACT, LAST_IMPACT = 0.005, 0.2
POINTS_A_DECADE = 4


def capacities(backtests: pl.DataFrame, settings: Mapping[str, Any]) -> pl.DataFrame:
    """Each portfolio's yearly `profit`, and the AUM at which impact takes half of it and all.

    The profit is after all other costs, and over any benchmark's return. Where there is none the
    AUM are blank, and a portfolio that has no impact has no row.
    """
    profit, impact = pl.col("profit"), pl.col("impact")
    # Impact grows with the square root of the AUM.
    limit = pl.when(profit > 0).then((profit / impact) ** 2)
    return _at_one_dollar(backtests, settings).select(
        *_KEY, profit, aum_half=limit / 4, aum_zero=limit
    )


def aum_curves(backtests: pl.DataFrame, settings: Mapping[str, Any]) -> pl.DataFrame:
    """Each portfolio's yearly `mean` and `sharpe` ratio after costs, over a range of `aum`."""
    curves = [pl.DataFrame(schema=schema(portfolio=pl.String, **floats("aum", "mean", "sharpe")))]
    paying, net = _at_one_dollar(backtests, settings), pl.col("net")
    records = backtests.join(paying, _KEY, "semi", maintain_order="left")
    for aum in _range(paying, settings) if len(paying) else ():
        portfolios = charged(records, settings, aum).group_by(_KEY, maintain_order=True)
        sharpe = 12**0.5 * net.mean() / net.std()
        curves.append(portfolios.agg(aum=pl.lit(aum), mean=12 * net.mean(), sharpe=sharpe))
    return pl.concat(curves).fill_nan(None)


def _at_one_dollar(backtests: pl.DataFrame, settings: Mapping[str, Any]) -> pl.DataFrame:
    portfolios = charged(backtests, settings, aum=1.0).group_by(_KEY, maintain_order=True)
    benchmark = pl.col("benchmark").fill_null(0) if "benchmark" in backtests else 0
    profit = 12 * (pl.col("net") + pl.col("impact") - benchmark).mean()
    return portfolios.agg(profit=profit, impact=12 * pl.mean("impact")).filter(pl.col("impact") > 0)


def _range(paying: pl.DataFrame, settings: Mapping[str, Any]) -> list[float]:
    """Evenly spaced in logs, past each portfolio's capacity and the study's own AUM."""
    profit, impact = paying["profit", "impact"].to_numpy().T
    ends = [*(np.array([FIRST_IMPACT, LAST_IMPACT]) / impact.max()) ** 2]
    ends += [
        2 * (profit / impact).clip(min=0).max() ** 2 or ends[0],
        settings.get("aum") or ends[0],
    ]
    first, last = POINTS_A_DECADE * np.log10([min(ends), max(ends)])
    return (10 ** (np.arange(np.floor(first), np.ceil(last) + 1) / POINTS_A_DECADE)).tolist()
