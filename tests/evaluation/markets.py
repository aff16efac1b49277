"""Made-up monthly series whose true scores are known. Each array is months by markets."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from cavb.datasets.simulate.equity import PREMIA, _factors, true_loadings

SPELL, STOCKS = 6, 200
LOADINGS = true_loadings(np.random.default_rng(0).uniform(-1, 1, (STOCKS, 8)))


def autoregression(shocks, persistence):
    """Of unit variance from the first month on, if the shocks are."""
    shocks = shocks * np.r_[1, np.full(len(shocks) - 1, np.sqrt(1 - persistence**2))][:, None]
    return lfilter([1], [1, -persistence], shocks, axis=0)


@dataclass(frozen=True)
class Design:
    """`skew` is the σ of a lognormal, so 0.45 is a skewness of 1.5. `tails` is Student's degrees
    of freedom. `clustering` is the spread of a log volatility with this `persistence`. `spell`
    multiplies the volatility of one half-year, and with `rewarded` its mean too."""

    skew: float = 0
    tails: float = 0
    clustering: float = 0
    persistence: float = 0.92
    autocorrelation: float = 0
    spell: float = 1
    rewarded: bool = False

    def shocks(self, rng, shape):
        shocks = rng.standard_normal(shape)
        if self.skew:
            lognormal = np.expm1(abs(self.skew) * shocks - self.skew**2 / 2)
            shocks = np.sign(self.skew) * lognormal / np.sqrt(np.expm1(self.skew**2))
        if self.tails:
            shocks *= np.sqrt((self.tails - 2) / rng.chisquare(self.tails, shape))
        return autoregression(shocks, self.autocorrelation)

    def volatility(self, rng, shape):
        """Its mean square is one."""
        months, markets = shape
        slow = self.clustering * autoregression(rng.standard_normal(shape), self.persistence)
        since = np.arange(months)[:, None] - rng.integers(max(months - SPELL, 0) + 1, size=markets)
        spell = np.where((since >= 0) & (since < SPELL), self.spell, 1)
        return np.exp(slow - self.clustering**2) * spell / np.sqrt(np.mean(spell**2))

    def portfolios(self, rng, shape, sharpes, shared=0.7):
        """Returns with these annual Sharpe ratios, or the nearest that the design allows, and
        the true ratios. `shared` is their correlation. They have the same volatility."""
        volatility, common = self.volatility(rng, shape), self.shocks(rng, shape)
        reward = volatility / volatility.mean() if self.rewarded else np.ones(1)
        found = []
        for mean in np.divide(sharpes, np.sqrt(12)):
            shocks = np.sqrt(shared) * common + np.sqrt(1 - shared) * self.shocks(rng, shape)
            truth = np.sqrt(12) * mean / np.sqrt(1 + mean**2 * reward.var())
            found.append((0.03 * (mean * reward + volatility * shocks), truth))
        return found

    def squares(self, rng, shape, sharpe, flaws):
        """The sums of squared returns of 200 stocks with two factors, the second with this Sharpe
        ratio; and for each model, its squared errors in explaining them and in forecasting them.

        A model's `flaw` is the error in its loadings and premia, which is drawn anew each year.
        """
        volatility, (months, markets) = self.volatility(rng, shape), shape
        risks = np.array([0.045, 0.02])[:, None, None]
        premia = risks * np.array([0.4, sharpe])[:, None, None] / np.sqrt(12)
        factors = premia + risks * volatility * [self.shocks(rng, shape) for _ in risks]
        common = (factors**2).sum(axis=0)
        own = 0.01 * volatility * rng.gamma(50, 1 / 50, shape)
        total, predictive = [], []
        for flaw in flaws:
            yearly = rng.standard_normal((3, months // 12 + 1, markets)).repeat(12, axis=1)
            yearly, luck = yearly[:, :months], rng.standard_normal(shape) / np.sqrt(STOCKS)
            missed = 0.05 * flaw * np.exp(0.1 * yearly[0]) * common
            total.append(own + missed + 2 * np.sqrt(own * missed) * luck)
            guesses = premia + 0.002 * flaw * yearly[1:]
            predictive.append(own + ((factors - guesses) ** 2).sum(axis=0))
        return own + common, total, predictive


# The methods' constants were chosen on these designs, with other seeds than the tests use.
DESIGNS = {
    "normal": Design(),
    "right skew": Design(skew=0.45),
    "left skew": Design(skew=-0.45),
    "fat tails": Design(tails=4),
    "clustering": Design(clustering=0.3),
    "autocorrelation": Design(autocorrelation=0.2),
    "turbulent spell": Design(spell=5),
    "rewarded spell": Design(spell=8, rewarded=True),
    "all, right skew": Design(0.35, 8, 0.25, autocorrelation=0.15, spell=3),
    "all, left skew": Design(-0.35, 8, 0.25, autocorrelation=0.15, spell=3),
}
# No constant was fitted to these.
FRESH_DESIGNS = {
    "quick clustering, left skew": Design(-0.4, clustering=0.4, persistence=0.8),
    "slow clustering, fat tails": Design(tails=5, clustering=0.25, persistence=0.96),
    "autocorrelated spell": Design(0.2, autocorrelation=0.2, spell=4),
    "rewarded spell, left skew": Design(-0.3, 6, spell=3, rewarded=True),
}


def history(rng, months, models):
    """Months by models: each R²'s errors and squares, long-short returns, and then the factors.

    The stocks have the equity simulator's factors, whose volatility persists for years. Each model
    guesses the loadings and premia anew every twelve months, as a refit does. All guess equally
    well, except the last, which knows only one factor.
    """
    factors, turbulence = _factors(rng, months)
    noise = 0.08 * turbulence[:, None] * rng.standard_t(6, (months, STOCKS))
    returns = (factors @ LOADINGS.T + noise).reshape(-1, 12, STOCKS)
    guesses = LOADINGS + 0.2 * rng.standard_normal((models, months // 12, STOCKS, 5))
    guesses[-1, ..., 1:] = 0
    premia = PREMIA + 0.002 * rng.standard_normal((models, months // 12, 1, 5))
    fitted, forecast = factors.reshape(-1, 12, 5) @ guesses.mT, premia @ guesses.mT
    weights = forecast - forecast.mean(axis=-1, keepdims=True)
    weights *= 2 / np.abs(weights).sum(axis=-1, keepdims=True)
    total, predictive, squares, earned = (
        values.sum(axis=-1).reshape(models, months).T
        for values in np.broadcast_arrays(
            (returns - fitted) ** 2, (returns - forecast) ** 2, returns**2, weights * returns
        )
    )
    return (total, squares), (predictive, squares), earned, factors
