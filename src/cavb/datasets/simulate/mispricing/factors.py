"""The true model: loadings on many factors, and those factors' premia and returns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from cavb.datasets.simulate.mispricing.signals import Signals
from cavb.datasets.simulate.mispricing.stocks import HIDDEN_FACTORS, SECTORS, Stocks, ranked

# Monthly premia and volatilities. But for the market and the sectors, they are per standard
# deviation of the loading.
MARKET = 0.006, 0.056
STYLES = {
    "volatility": (0, 0.016),
    "momentum": (0.0005, 0.016),
    "abnormal_volume": (0, 0.005),
    "last_month": (0.0022, 0.011),
    "size": (-0.0004, 0.011),
    "illiquidity": (0.0004, 0.009),
    "beta": (0, 0.005),
}
VALUE = 0.0006, 0.011
THEME_RISK, SECTOR_RISK, HIDDEN_RISK, ANOMALY_RISK = 0.008, 0.027, 0.008, 0.006
# The first styles are anomalies too, with these signs and weights beside a theme's. So is value.
# Arbitrage leaves little on the large factors.
STYLE_ANOMALIES, VALUE_ANOMALY = [-0.25, 0.25, 0.8], 0.5
# The standard deviation of mispricing among stocks with middling limits to arbitrage, and the
# mean shares of it that are linear, in the tails, and in products.
MISPRICING, SHARES = 0.011, np.array([0.42, 0.2, 0.38])
# Premia for a standard deviation of a stock's own specific returns: in the last month, in the
# eleven before it, and in the coming calendar month of earlier years.
OWN_PAST = np.array([-0.0045, 0.0002, 0.0007])


@dataclass(frozen=True, eq=False)
class Anomalies:
    """The shapes in which the styles and the priced themes, the drivers, are mispriced.

    Each of `single` counts once by its rank, and once more in the tail that `sides` gives.
    Each row of `pairs` counts by the product of two ranks.
    """

    single: Int[np.ndarray, " singles"]
    sides: Int[np.ndarray, " singles"]
    pairs: Int[np.ndarray, "products 2"]

    def loadings(self, drivers: Float[np.ndarray, "N drivers"]) -> Float[np.ndarray, "N anomalies"]:
        """Each has a mean near zero and a variance near one."""
        ranks = np.sqrt(3) * ranked(drivers)
        beyond = np.clip(self.sides * drivers[:, self.single] - 1, 0, 2)
        tails = self.sides * (beyond - 0.083) / 0.26
        products = ranks[:, self.pairs[:, 0]] * ranks[:, self.pairs[:, 1]]
        return np.hstack([ranks[:, self.single], tails, products])


@dataclass(frozen=True, eq=False)
class TrueModel:
    """A factor earns its premium of the month plus a shock of mean zero.

    The factors are the market, the styles, the themes, the sectors, the hidden ones, the
    anomalies, and three on a stock's own past. `turbulence` scales all their volatilities.
    """

    anomalies: Anomalies
    premia: Float[np.ndarray, "months K"]
    shocks: Float[np.ndarray, "months K"]
    turbulence: Float[np.ndarray, " months"]

    @classmethod
    def draw(cls, rng: np.random.Generator, signals: Signals, months: int, premia: bool) -> Self:
        anomalies, mispricing = _draw_anomalies(rng, signals.priced)
        # Themes' risks fall away in a long tail, in an order that has no bearing on their premia.
        tail = THEME_RISK / np.sqrt(1 + rng.permutation(len(signals.persistence) - 1))
        own_risks = ANOMALY_RISK * rng.uniform(0.3, 1.3, len(mispricing))
        own_risks *= (25 / len(mispricing)) ** 0.25  # Where there are more, each is smaller.
        means, volatilities = np.transpose(
            [
                MARKET,
                *STYLES.values(),
                VALUE,
                *((0, risk) for risk in tail),
                *[(0, SECTOR_RISK)] * SECTORS,
                *[(0, HIDDEN_RISK)] * HIDDEN_FACTORS,
                *zip(mispricing, own_risks, strict=True),
                *((premium, 0.003) for premium in OWN_PAST),
            ]
        )
        # Slow drift in the premia is what gives the factors momentum. The market has none.
        drift = np.hypot(0.11 * volatilities, 0.4 * means)
        drift[0] = 0
        drifting = means + drift * _autoregressions(rng, 0.96, (months, len(means)))
        turbulence = np.exp(0.35 * _autoregressions(rng, 0.9, (months,)) - 0.35**2)
        shocks = rng.standard_t(8, drifting.shape) * np.sqrt(6 / 8)
        shocks *= volatilities * turbulence[:, None]
        return cls(anomalies, drifting if premia else np.zeros_like(drifting), shocks, turbulence)

    def loadings(self, stocks: Stocks) -> Float[np.ndarray, "N K"]:
        scores, past = stocks.scores, stocks.surprises
        drivers = np.column_stack([*(scores[name] for name in STYLES), stocks.themes])
        rank = {name: ranked(scores[name]) for name in ("volatility", "illiquidity", "size")}
        # Mispricing lasts where trading against it is risky or costly.
        limits = np.exp(0.3 * rank["volatility"] + 0.25 * rank["illiquidity"] - 0.15 * rank["size"])
        own_past = past[0], past[1:12].sum(axis=0) / np.sqrt(11), past[11::12].sum(axis=0) / 2
        return np.column_stack(
            [
                1 + 0.3 * scores["beta"] + 0.2 * rank["volatility"],
                2.5 * np.tanh(drivers / 2.2),  # Nearly the score, but bounded.
                stocks.sector[:, None] == np.arange(SECTORS),
                stocks.hidden_loadings,
                limits[:, None] * np.column_stack([self.anomalies.loadings(drivers), *own_past]),
            ]
        )

    def predictions(self, stocks: Stocks, t: int) -> tuple[np.ndarray, np.ndarray]:
        """Each stock's expected return in month `t`, and its expected return given the factors."""
        loadings = self.loadings(stocks)
        # The bounds keep returns above -100%. A shock is symmetric, so its mean stays zero.
        forecast = np.clip(loadings @ self.premia[t], -0.2, 0.2)
        return forecast, forecast + np.clip(loadings @ self.shocks[t], -0.7, 0.7)


def _draw_anomalies(rng: np.random.Generator, themes: int) -> tuple[Anomalies, np.ndarray]:
    """The anomalies, and their mean premia. Each seed has its own mix of the three shapes, so
    that no kind of learner suits them all."""
    drivers = len(STYLES) + themes
    single = np.append(np.arange(len(STYLE_ANOMALIES)), np.arange(len(STYLES), drivers))
    pairs = rng.permutation(np.transpose(np.triu_indices(drivers, 1)))[: len(single)]
    anomalies = Anomalies(single, rng.choice([-1, 1], len(single)), pairs)

    weights = np.array([*STYLE_ANOMALIES, VALUE_ANOMALY, *rng.choice([-1, 1], themes - 1)])
    linear = weights * rng.gamma(5, size=len(single))
    parts = linear, linear * rng.random(len(single)), rng.standard_normal(len(pairs))
    sizes = np.sqrt(rng.dirichlet(12 * SHARES))
    premia = np.concatenate(
        [size * part / np.linalg.norm(part) for size, part in zip(sizes, parts, strict=True)]
    )
    sample = anomalies.loadings(rng.standard_normal((2000, drivers))) @ premia
    return anomalies, MISPRICING * premia / sample.std()


def _autoregressions(
    rng: np.random.Generator, persistence: float, shape: tuple[int, ...]
) -> np.ndarray:
    """Standard normal series that run down the first axis."""
    from scipy.signal import lfilter  # It takes long to load.

    news = rng.standard_normal(shape)
    news[1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], news, axis=0)
