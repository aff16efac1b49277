"""Firm characteristics, which come in clusters: each is a noisy measure of a hidden theme."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int

USELESS_SHARE = 0.3
SLOWEST = 0.98
# The standard deviation of a theme's mean across sectors, and of its slopes on size and volatility.
SECTOR_TILT, STYLE_TILT = 0.3, 0.3


@dataclass(frozen=True, eq=False)
class Signals:
    """The themes, and the columns that measure them.

    Attributes
    ----------
    names : The columns: `value`, then `signal1`, ... and the useless `noise1`, ...
    theme, accuracy : Each column's theme, and its correlation with that theme.
    missing : The share of stocks that have no value in each column.
    priced : How many themes predict returns. They come first, and the very first is value.
    persistence : Each theme's monthly autocorrelation.
    sector_tilts, style_tilts : How each theme leans on a stock's sector, size and volatility.
    """

    names: list[str]
    theme: Int[np.ndarray, " columns"]
    accuracy: Float[np.ndarray, " columns"]
    missing: Float[np.ndarray, " columns"]
    priced: int
    persistence: Float[np.ndarray, " themes"]
    sector_tilts: Float[np.ndarray, "sectors themes"]
    style_tilts: Float[np.ndarray, "2 themes"]

    @classmethod
    def draw(cls, rng: np.random.Generator, columns: int, sectors: int) -> Self:
        useless = int(USELESS_SHARE * columns)
        useful = columns - useless
        # Clusters grow with the panel: 12 columns measure 6 themes, and 130 measure 38.
        priced, unpriced = round(useful**0.75), round(useless**0.75)
        theme = np.append(
            _clusters(rng, useful, priced), priced + _clusters(rng, useless, unpriced)
        )
        names = ["value", *(f"signal{number}" for number in range(1, useful))]
        names += [f"noise{number + 1}" for number in range(useless)]
        decay = np.append(np.geomspace(1 - SLOWEST, 1, priced), rng.uniform(0.02, 0.5, unpriced))
        return cls(
            names,
            theme,
            accuracy=rng.uniform(0.7, 0.95, columns),
            missing=rng.uniform(0, 0.5, columns) ** 2,
            priced=priced,
            persistence=1 - decay,
            # Sector, size and volatility last, so a fast theme can lean on them but little.
            sector_tilts=rng.normal(0, SECTOR_TILT, (sectors, len(decay))) * (1 - decay),
            style_tilts=rng.normal(0, STYLE_TILT, (2, len(decay))) * (1 - decay),
        )


def _clusters(rng: np.random.Generator, columns: int, themes: int) -> Int[np.ndarray, " columns"]:
    """Each column's theme, in order. Every theme has a column, and some have several."""
    return np.sort(np.append(np.arange(themes), rng.choice(themes, columns - themes)))
