"""The stocks: their hidden traits, their specific returns, and their entries and exits."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import ndtr

from cavb.datasets.simulate.mispricing.signals import Signals

HISTORY = 48  # Months of each stock's past that are kept.
SECTORS = 20
HIDDEN_FACTORS = 3
# Each trait is a standard normal autoregression, with this monthly persistence.
TRAITS = {
    "beta": 0.985,
    "volatility": 0.975,
    "hidden_risk": 0.99,
    "illiquidity": 0.98,
    "abnormal_volume": 0.55,
    "obscurity": 0.995,
}
# Monthly chances that a stock of middle size delists, and that an empty place is taken.
EXIT, ENTRY = 0.006, 0.1
SPECIFIC_VOLATILITY = 0.084
SIZE_DISPERSION = 1.7  # The standard deviation of log market caps.
# A jump's monthly chance, and its mean in units of specific volatility.
JUMP_CHANCE, JUMP_SIZE = 0.05, 1.9


def ranked(scores: np.ndarray) -> np.ndarray:
    """Standard normal scores as ranks between -1 and 1."""
    return 2 * ndtr(scores) - 1


class Stocks:
    """A fixed number of places, most of which hold a listed stock, as they stand at a month's end.

    Attributes
    ----------
    ids, listed, sector : Each place's stock, whether it is listed, and its sector's number.
    scores : The traits, `size` and `momentum`, each roughly standard normal.
    themes : The true values of the themes that the firm characteristics measure.
    measurement_errors : The error in each firm characteristic, as persistent as its theme.
    hidden_loadings : Loadings on factors that no characteristic shows.
    log_returns : The last months' log returns, the latest first; NaN before a stock was listed.
    surprises : Its specific returns in those months, in standard deviations; zero before then.
    turbulence : The market's volatility in the last month, over its usual one.
    log_price_level : How far the market as a whole has lately risen.
    """

    def __init__(self, rng: np.random.Generator, stocks: int, signals: Signals) -> None:
        self.rng, self.signals = rng, signals
        places = round(stocks * (1 + EXIT / ENTRY))
        self.ids, self.listed = np.arange(places) + 10_001, np.arange(places) < stocks
        self.sector, self._size = self._draw_sectors(places), rng.standard_normal(places)
        parts = (
            list(TRAITS.values()),
            signals.persistence,
            signals.persistence[signals.theme],
            [0.99] * HIDDEN_FACTORS,
        )
        self._persistence = np.concatenate(parts, dtype=np.float32)
        self._cuts = np.cumsum([len(part) for part in parts[:-1]])
        self._state = rng.standard_normal((places, len(self._persistence)), np.float32)
        self.log_returns = np.full((HISTORY, places), np.nan)
        self.surprises, self._market = np.zeros((HISTORY, places)), np.zeros(HISTORY)
        self.turbulence, self.log_price_level = 1.0, 0.0
        self._describe()

    @property
    def visible_volatility(self) -> Float[np.ndarray, " N"]:
        """The part of specific volatility that the characteristics can show."""
        own = np.exp(0.43 * np.clip(self.scores["volatility"], -3, 3))
        return SPECIFIC_VOLATILITY * own * self.turbulence**0.4

    def advance(self, fitted: Float[np.ndarray, " N"], turbulence: float) -> np.ndarray:
        """Live through a month in which the factors earn `fitted`, and give its returns."""
        self.turbulence = turbulence
        volatility = self.visible_volatility * np.exp(0.16 * self.scores["hidden_risk"])
        specific = self._specific_returns(volatility)
        returns = (1 + fitted) * (1 + specific) - 1
        log_returns, surprises = np.log1p(returns), np.clip(specific / volatility, -4, 4)
        market = log_returns.mean()
        self.log_returns = np.vstack([log_returns, self.log_returns[:-1]])
        self.surprises = np.vstack([surprises, self.surprises[:-1]])
        self._market = np.append(market, self._market[:-1])

        # Caps follow returns. Issues and payouts pull them back, or they would spread for ever.
        self.log_price_level = 0.98 * self.log_price_level + market
        grown = self._size + log_returns / SIZE_DISPERSION
        self._size = (grown - grown.mean()) / grown.std()
        news = self.rng.standard_normal(self._state.shape, np.float32)
        value = len(TRAITS)  # A stock whose price falls becomes cheap.
        news[:, value] = 0.8 * news[:, value] - 0.55 * surprises
        self._state = self._persistence * self._state + np.sqrt(1 - self._persistence**2) * news

        # Small stocks leave more often. The last return is reported, so there is no bias in that.
        chance = self.rng.random(len(returns))
        leaving = self.listed & (chance < EXIT * (1 - 0.8 * ranked(self._size)))
        entering = ~self.listed & (chance < ENTRY)
        self.listed = (self.listed & ~leaving) | entering
        self._replace(entering)
        self._describe()
        return returns

    def _specific_returns(self, volatility: Float[np.ndarray, " N"]) -> Float[np.ndarray, " N"]:
        """Lognormal returns of random width, with rare jumps up. Their mean is exactly zero."""
        rng, count = self.rng, len(volatility)
        width = 0.85 * volatility * np.exp(0.3 * rng.standard_normal(count))
        diffusion = np.exp(width * rng.standard_normal(count) - width**2 / 2)
        mean_jump = JUMP_SIZE * volatility
        jumps = (rng.random(count) < JUMP_CHANCE) * rng.exponential(mean_jump)
        return diffusion * (1 + jumps) / (1 + JUMP_CHANCE * mean_jump) - 1

    def _draw_sectors(self, count: int) -> np.ndarray:
        shares = 1 / np.arange(3, SECTORS + 3)
        return self.rng.choice(SECTORS, count, p=shares / shares.sum())

    def _replace(self, entering: Bool[np.ndarray, " N"]) -> None:
        count = int(entering.sum())
        self.ids = np.where(entering, self.ids.max() + np.cumsum(entering), self.ids)
        self.sector[entering] = self._draw_sectors(count)
        self._size[entering] = self.rng.normal(-0.3, 1, count)
        self._state[entering] = self.rng.standard_normal((count, self._state.shape[1]))
        self.log_returns[:, entering], self.surprises[:, entering] = np.nan, 0

    def _describe(self) -> None:
        """Turn the independent states into correlated scores and themes."""
        traits, themes, self.measurement_errors, self.hidden_loadings = np.hsplit(
            self._state, self._cuts
        )
        own, size = dict(zip(TRAITS, traits.T, strict=True)), self._size
        volatility = 0.8 * own["volatility"] + 0.45 * own["beta"] - 0.4 * size
        relative = self.log_returns[1:12] - self._market[1:12, None]
        self.scores = own | {
            "size": size,
            "volatility": volatility,
            "illiquidity": 0.68 * own["illiquidity"] - 0.72 * size - 0.15 * own["beta"],
            "obscurity": 0.8 * own["obscurity"] - 0.6 * size,
            "momentum": np.nansum(relative, axis=0) / 0.35,
            "last_month": np.nan_to_num(self.log_returns[0] - self._market[0]) / 0.1,
        }
        signals = self.signals
        styles = np.column_stack([size, volatility]) @ signals.style_tilts
        self.themes = 0.9 * themes + styles + signals.sector_tilts[self.sector]
