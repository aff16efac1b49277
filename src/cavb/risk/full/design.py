"""A month's exposures and specific variances, and the factor portfolios that they define."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float64

from cavb.panel import Past
from cavb.panel.ranks import centred_ranks
from cavb.risk.characteristic.history import MonthRisk
from cavb.risk.characteristic.residuals import LATENT_FACTORS

# Volatile stocks move more with a factor than calm ones of the same rank do. So many of the
# characteristics' principal components get a second factor, scaled by specific volatility.
AMPLIFIED = 5
# Stocks of unknown sector share one, and have this much more specific variance.
NO_SECTOR, NO_SECTOR_VARIANCE = "(No sector)", 1.25
# A mix of exposures with a smaller share of their sum of squares is taken for none.
_LEAST_SQUARES = 1e-3


@dataclass(frozen=True, eq=False)
class Opening:
    """What the full model adds to the characteristic model's `known` risk when a month begins.

    Attributes
    ----------
    turn : The rotation that makes the latent exposures most like last month's.
    components : The characteristics' principal components, likewise rotated.
    corrections : Of specific variance, for each fifth of the stocks from the calmest.
    shapes : The quantiles of their standardised residuals.
    """

    known: MonthRisk
    turn: Float64[np.ndarray, "latent latent"]
    components: Float64[np.ndarray, "P amplified"]
    corrections: Float64[np.ndarray, " fifths"]
    shapes: Float64[np.ndarray, "fifths levels"]

    def names(self, past: Past) -> dict[str, list[str]]:
        """The factors of each group, in the order of the exposures. A new sector comes last."""
        width, amplified = self.components.shape
        latent = [f"residual {number + 1}" for number in range(LATENT_FACTORS)]
        latent += ["volatility", *(f"volatility × style {j + 1}" for j in range(amplified))]
        return {
            "market": ["market"],
            "characteristic": list(past.names[:width]),
            "latent": latent,
            "sector": [NO_SECTOR, *self.known.sectors] if self.known.sectors else [],
        }

    def exposures(self, past: Past) -> Float64[np.ndarray, "N K"]:
        volatility, sectors = self.known.specific_volatility.astype(float), self.known.sectors
        usual = volatility.sum() / max(len(volatility), 1)
        styles, relative = past.characteristics[:, : len(self.components)], volatility / usual - 1
        return np.column_stack(
            [
                np.ones(len(styles)),
                styles,
                self.known.latent @ self.turn / usual,
                relative,
                styles @ self.components * relative[:, None],
                past.sectors[:, None] == np.array(["", *sectors] if sectors else [], str),
            ]
        )

    def specific_variance(self, past: Past) -> Float64[np.ndarray, " N"]:
        volatility, latent = self.known.specific_volatility.astype(float), self.known.latent
        variance = volatility**2 - (latent.astype(float) ** 2).sum(axis=1)
        if self.known.sectors:
            variance[past.sectors == ""] *= NO_SECTOR_VARIANCE
        return variance * by_rank(self.corrections, volatility)


def places(values: np.ndarray) -> Float64[np.ndarray, " N"]:
    """Each value's rank, between 0 and 1. Ties share theirs."""
    return (centred_ranks(values) + len(values) / 2) / max(len(values), 1)


def by_rank(of_groups: np.ndarray, values: np.ndarray) -> Float64[np.ndarray, " N"]:
    """A number for each stock, from those of equal groups that are sorted by `values`."""
    return np.interp(places(values), (np.arange(len(of_groups)) + 0.5) / len(of_groups), of_groups)


@dataclass(frozen=True, eq=False)
class Basis:
    """A portfolio for each factor. Their specific returns are uncorrelated, with variances of one.

    The first is the market. The others are neutral to it, and each is as like its own factor as it
    can be (Löwdin's orthogonalisation), so it means much the same in every month.

    Attributes
    ----------
    mixes : The portfolios' weights are exposures · mixes / specific variance.
    loadings : The portfolios' exposures, with each factor's scaled to a length of one.
    presence : How far each portfolio exists: 0 for a sector with no stocks, say.
    """

    mixes: Float64[np.ndarray, "K K"]
    loadings: Float64[np.ndarray, "K K"]
    presence: Float64[np.ndarray, " K"]

    @classmethod
    def of(cls, scaled: Float64[np.ndarray, "N K"]) -> Self:
        """From the exposures of at least one stock, each over its specific volatility."""
        gram = scaled.T @ scaled
        lengths = np.sqrt(np.diag(gram))
        units = 1 / np.where(lengths > 1e-6 * lengths[0], lengths, np.inf)
        on_market = gram[0, 1:] / gram[0, 0]
        neutral = gram[1:, 1:] - np.outer(on_market, gram[0, 1:])
        squares, vectors = np.linalg.eigh(neutral * np.outer(units[1:], units[1:]))
        squares, vectors = squares[kept := squares > _LEAST_SQUARES], vectors[:, kept]
        mixes = np.zeros_like(gram)
        mixes[1:, 1:] = units[1:, None] * (vectors / np.sqrt(squares)) @ vectors.T
        mixes[0] = [units[0], *(-on_market @ mixes[1:, 1:])]
        return cls(mixes, mixes.T @ gram * units, np.append(1, (vectors**2).sum(axis=1)))
