"""What a researcher sees of the stocks at a month's end."""

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cavb.datasets.simulate.mispricing.stocks import SIZE_DISPERSION, Stocks

# Characteristics from prices and trading. Every panel has the first lot, and `value`.
CORE = ("size", "dolvol", "spread", "beta", "volatility", "mom1m", "mom12m")
FURTHER = ("abn_volume", "vol12m", "mom6m", "maxret", "high12m", "illiq", "mom36m", "season")
MEDIAN_CAP, MEDIAN_TURNOVER, MEDIAN_SPREAD = 6e8, 0.004, 0.0045
TRADING_DAYS = 21
BLANK = 0.01  # The chance of a gap of one month in a firm characteristic.


def market_columns(characteristics: int) -> tuple[str, ...]:
    """Those from prices and trading: the core, and one in three of any further characteristics."""
    return CORE + FURTHER[: (characteristics - len(CORE)) // 3]


def characteristics_of(
    stocks: Stocks, from_market: tuple[str, ...], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """`mktcap`, the columns named in `from_market`, and the firm characteristics."""
    found = _from_trading(stocks, rng) | _from_returns(stocks.log_returns)
    return {name: found[name] for name in ("mktcap", *from_market)} | _from_firms(stocks, rng)


def _from_returns(log_returns: Float[np.ndarray, "months N"]) -> dict[str, np.ndarray]:
    """Each is missing until the stock has all the months that it needs."""
    year = log_returns[:12]
    return {
        "mom1m": np.expm1(log_returns[0]),
        "mom6m": np.expm1(log_returns[1:6].sum(axis=0)),
        "mom12m": np.expm1(log_returns[1:12].sum(axis=0)),
        "mom36m": np.expm1(log_returns[12:36].sum(axis=0)),
        "high12m": np.exp(np.minimum(year.cumsum(axis=0).min(axis=0), 0)),
        "season": np.expm1(log_returns[11]),
    }


def _from_trading(stocks: Stocks, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """What daily data would give. No days are simulated, so these are the traits plus noise."""
    scores, surprise = stocks.scores, stocks.surprises[0]
    noise = rng.standard_normal((6, len(surprise)))
    log_cap = np.log(MEDIAN_CAP) + SIZE_DISPERSION * scores["size"] + stocks.log_price_level
    usual = stocks.visible_volatility / np.sqrt(TRADING_DAYS)
    daily = usual * np.exp(0.2 * noise[0] + 0.15 * abs(surprise))
    abnormal = 0.45 * scores["abnormal_volume"] + 0.15 * abs(surprise)
    # Illiquidity beyond what size explains lowers the share of a firm that trades.
    turnover = -1.0 * (scores["illiquidity"] + 0.25 * scores["size"]) + 0.2 * scores["volatility"]
    dolvol = MEDIAN_TURNOVER * np.exp(log_cap + turnover + abnormal)
    # The tick puts a floor under spreads.
    wide = np.exp(0.7 * scores["illiquidity"] + 0.1 * scores["volatility"] + 0.42 * noise[1])
    spread = MEDIAN_SPREAD * (0.25 + 0.75 * wide * np.sqrt(stocks.turbulence))
    return {
        "mktcap": np.exp(log_cap),
        "size": log_cap,
        "dolvol": dolvol,
        "spread": np.minimum(spread, 0.2),
        "beta": 1 + 0.3 * scores["beta"] + 0.1 * scores["volatility"] + 0.08 * noise[2],
        "volatility": daily,
        "vol12m": usual * np.exp(0.12 * abs(stocks.surprises[:12]).mean(axis=0) + 0.05 * noise[3]),
        "maxret": 2 * daily * np.exp(0.15 * surprise + 0.2 * noise[4]),
        "abn_volume": abnormal,
        "illiq": 1e6 * daily / dolvol * np.exp(0.3 * noise[5]),
    }


def _from_firms(stocks: Stocks, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Noisy measures of the themes. Small firms lack more of them, and for years at a time."""
    signals = stocks.signals
    values = signals.accuracy * stocks.themes[:, signals.theme]
    values += np.sqrt(1 - signals.accuracy**2) * stocks.measurement_errors
    uncovered = stocks.scores["obscurity"][:, None] > ndtri(1 - signals.missing)
    values[uncovered | (rng.random(values.shape, np.float32) < BLANK)] = np.nan
    return dict(zip(signals.names, values.T, strict=True))
