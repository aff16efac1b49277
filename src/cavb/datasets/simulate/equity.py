"""A panel that behaves like listed stocks, with five factors and nonlinear loadings."""

import numpy as np
import polars as pl
from jaxtyping import Float
from scipy.special import ndtr

from cavb.datasets.simulate.simulation import Simulation, check_size, dates

# The characteristics that matter, with their monthly persistence. Any others are noise that is
# correlated with these.
PERSISTENCE = {
    "size": 0.995,
    "beta": 0.98,
    "value": 0.97,
    "momentum": 0.88,
    "quality": 0.97,
    "volatility": 0.96,
    "investment": 0.93,
    "reversal": 0.3,
}
# Monthly means and volatilities of the market, size, value, momentum and quality factors.
PREMIA = np.array([0.0065, 0.0017, 0.0064, 0.0077, 0.0064])
VOLATILITIES = np.array([0.042, 0.026, 0.024, 0.030, 0.020])
IDIOSYNCRATIC_VOLATILITY = 0.1
# Monthly chances that a stock delists, that its place is taken, that its row is absent, and
# that one value is blank.
EXIT, ENTRY, ABSENT, BLANK = 0.006, 0.1, 0.002, 0.02


def true_loadings(ranks: Float[np.ndarray, "N 8"]) -> Float[np.ndarray, "N 5"]:
    size, beta, value, momentum, quality, volatility, investment, reversal = ranks.T
    return np.column_stack(
        [
            1 + 0.45 * beta + 0.25 * volatility * (1 + beta) / 2,
            1.6 * np.maximum(-size, 0) ** 2 - 0.4 * size - 0.25,
            value * (1 - 0.6 * size) - 0.3 * investment,
            np.tanh(2 * momentum) * (0.7 + 0.4 * volatility) - 0.3 * reversal,
            0.5 * quality - 1.3 * quality * investment + 0.9 * (1 / 3 - volatility**2),
        ]
    )


def simulate_equity(
    stocks: int, months: int, characteristics: int, seed: int, premia: bool = True
) -> Simulation:
    """About `stocks` stocks in each of `months` return months. Without `premia`, every expected
    return is zero."""
    check_size(stocks, months, characteristics, len(PERSISTENCE), seed)
    # The factors have their own stream, so a seed has the same history at any width of panel.
    rng, for_factors = np.random.default_rng(seed).spawn(2)
    core, extra = len(PERSISTENCE), characteristics - len(PERSISTENCE)
    names = [*PERSISTENCE, *(f"noise{number + 1}" for number in range(extra))]
    persistence = np.append(list(PERSISTENCE.values()), rng.uniform(0.5, 0.99, extra))
    mixing = _mixing(rng, characteristics)
    shocks, turbulence = _factors(for_factors, months + 1)
    means = PREMIA * premia

    places = round(stocks * (1 + EXIT / ENTRY))
    ids, listed = np.arange(places) + 10_001, np.arange(places) < stocks
    state = rng.standard_normal((places, characteristics), np.float32)
    scores = state @ mixing
    rows, truths = [], []
    for t, date in enumerate(dates(months)):
        ranks = 2 * ndtr(scores[:, :core].astype(float)) - 1
        loadings = true_loadings(ranks)
        fitted = loadings @ (means + shocks[t])
        returns = np.maximum(fitted + _idiosyncratic(rng, ranks) * turbulence[t], -0.98)
        truth = {"id": ids, "fitted": fitted, "forecast": loadings @ means}
        truths.append(pl.DataFrame({"month": np.full(places, date), **truth}).filter(listed))

        leaving = listed & (rng.random(places) < EXIT)
        entering = ~listed & (rng.random(places) < ENTRY)
        ids = np.where(entering, ids.max() + np.cumsum(entering), ids)
        kept = np.where(entering[:, None], 0, persistence).astype(np.float32)
        state = kept * state + np.sqrt(1 - kept**2) * rng.standard_normal(state.shape, np.float32)
        scores = state @ mixing
        # A stock's first row has no return, and its last has nothing else.
        blank = leaving[:, None] | (rng.random(state.shape, np.float32) < BLANK)
        keys = {
            "date": np.full(places, date),
            "id": ids,
            "ret": np.where(listed, returns, np.nan).astype(np.float32),
            "mktcap": np.where(leaving, np.nan, np.exp(6.5 + 1.8 * scores[:, 0])),
        }
        values = dict(zip(names, np.where(blank, np.nan, scores).T, strict=True))
        reported = (listed | entering) & (rng.random(places) >= ABSENT)
        rows.append(
            pl.DataFrame({n: v[reported] for n, v in (keys | values).items()}, nan_to_null=True)
        )
        listed = (listed & ~leaving) | entering
    return Simulation(pl.concat(rows), pl.concat(truths[1:]), k=len(PREMIA))


def _mixing(rng: np.random.Generator, characteristics: int) -> Float[np.ndarray, "P P"]:
    """Turns independent states into correlated characteristics of unit variance."""
    core = len(PERSISTENCE)
    at = {name: index for index, name in enumerate(PERSISTENCE)}
    mixing = np.eye(characteristics)
    mixing[at["size"], at["volatility"]] = -0.6
    mixing[at["beta"], at["volatility"]] = 0.4
    mixing[at["momentum"], at["value"]] = -0.3
    mixing[at["size"], at["quality"]] = 0.3
    extra = np.arange(core, characteristics)
    mixing[rng.integers(core, size=len(extra)), extra] = rng.uniform(-1, 1, len(extra))
    return (mixing / np.linalg.norm(mixing, axis=0)).astype(np.float32)


def _factors(
    rng: np.random.Generator, months: int
) -> tuple[Float[np.ndarray, "months 5"], Float[np.ndarray, " months"]]:
    """Factor shocks with clustered volatility, and how much stocks' own risk moves with it."""
    persistence, spread = 0.92, 0.3
    log_volatility = spread * rng.standard_normal(months)
    for t in range(1, months):
        shock = np.sqrt(1 - persistence**2) * log_volatility[t]
        log_volatility[t] = persistence * log_volatility[t - 1] + shock
    level = np.exp(log_volatility - spread**2)
    shocks = rng.standard_normal((months, len(PREMIA)))
    return VOLATILITIES * level[:, None] * shocks, np.sqrt(level)


def _idiosyncratic(rng: np.random.Generator, ranks: Float[np.ndarray, "N 8"]) -> np.ndarray:
    """Fat-tailed shocks of mean zero. Small, volatile stocks have wider and more skewed ones."""
    size, volatility = ranks[:, 0], ranks[:, 5]
    skew = 0.22 + 0.12 * volatility - 0.06 * size
    lognormal = np.exp(skew * rng.standard_normal(len(ranks)) - skew**2 / 2)
    shocks = (lognormal - 1) / np.sqrt(np.expm1(skew**2))
    fat_tails = np.sqrt(6 / rng.chisquare(8, len(ranks)))
    return IDIOSYNCRATIC_VOLATILITY * np.exp(0.45 * volatility - 0.2 * size) * shocks * fat_tails
