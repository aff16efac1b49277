"""A panel like real stocks, in which most of what predicts lies outside the large factors.

`signals` draws the firm characteristics, `factors` the true model, `stocks` moves the stocks
through time, and `columns` is what a researcher sees of them. benchmarks/calibration.py compares
the result with real panels.
"""

import numpy as np
import polars as pl

from cavb.datasets.simulate.mispricing.columns import CORE, characteristics_of, market_columns
from cavb.datasets.simulate.mispricing.factors import TrueModel
from cavb.datasets.simulate.mispricing.signals import Signals
from cavb.datasets.simulate.mispricing.stocks import HISTORY, SECTORS, Stocks
from cavb.datasets.simulate.simulation import Simulation, check_size, dates

ABSENT = 0.002  # The chance that a listed stock has no row in a month.


def simulate_mispricing(
    stocks: int, months: int, characteristics: int, seed: int, premia: bool = True
) -> Simulation:
    """About `stocks` stocks in each of `months` return months. Without `premia`, every expected
    return is zero."""
    check_size(stocks, months, characteristics, len(CORE) + 1, seed)
    # The true model has its own stream, so a seed has the same one at any number of stocks.
    rng, for_model = np.random.default_rng(seed).spawn(2)
    from_market = market_columns(characteristics)
    signals = Signals.draw(for_model, characteristics - len(from_market), SECTORS)
    model = TrueModel.draw(for_model, signals, HISTORY + months + 1, premia)
    market = Stocks(rng, stocks, signals)
    sector_names = pl.Series("sector", [f"sector{number + 1:02}" for number in range(SECTORS)])

    rows, truths, month_ends = [], [], dates(months)
    for t in range(HISTORY + months + 1):
        forecast, fitted = model.predictions(market, t)
        ids, was_listed = market.ids, market.listed
        returns = market.advance(fitted, model.turbulence[t])
        if t < HISTORY:
            continue  # These months only give the first stocks a past.
        date = np.full(len(ids), month_ends[t - HISTORY])
        truth = {"month": date, "id": ids, "fitted": fitted, "forecast": forecast}
        truths.append(pl.DataFrame(truth).filter(was_listed))

        # A stock's first row has no return, and its last has no characteristics.
        reported = (was_listed | market.listed) & (rng.random(len(ids)) >= ABSENT)
        keys = {
            "date": date,
            "id": market.ids,
            "ret": np.where(was_listed, returns, np.nan).astype(np.float32),
            "sector": sector_names.gather(market.sector),
        }
        values = {
            name: np.where(market.listed, column, np.nan).astype(np.float32)
            for name, column in characteristics_of(market, from_market, rng).items()
        }
        rows.append(pl.DataFrame(keys | values, nan_to_null=True).filter(reported))
    return Simulation(pl.concat(rows), pl.concat(truths[1:]), k=model.premia.shape[1])
