"""The full risk model's state: what the months so far have shown."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float64, Int64, Shaped
from scipy.linalg import orthogonal_procrustes
from scipy.special import stdtrit

from cavb.panel import CrossSection, Past
from cavb.risk.characteristic.history import MonthRisk
from cavb.risk.characteristic.residuals import LATENT_FACTORS
from cavb.risk.full.design import AMPLIFIED, Basis, Opening, places
from cavb.risk.specific import RESIDUAL_LEVELS, TAIL_DEGREES

# Older months hardly count.
MONTHS_USED = 144
# The correction of specific variance: its groups of stocks, and its half-life in months.
FIFTHS, CORRECTION_HALF_LIFE = 5, 12
SHAPE_HALF_LIFE = 36
# A residual is clipped at so many standard deviations, or more if the whole month is wild.
WIDEST_RESIDUAL, MEDIAN_SIZE = 7, 0.55
# The ridge of the factors' returns is this, plus the number of factors for each stock.
LEAST_RIDGE = 0.02
_SAVED = "full_"


class MonthRecord(NamedTuple):
    """A month's `Basis` portfolios returned loadings · `factors` + `rest`, among its `stocks`.

    Characteristics' correlations change, so a later month's portfolios have other loadings.
    `market` is the first one's return, on a scale that does not grow with the number of stocks.
    """

    factors: Float64[np.ndarray, " K"]
    rest: Float64[np.ndarray, " K"]
    presence: Float64[np.ndarray, " K"]
    stocks: int
    market: float


def stacked(
    months: list[MonthRecord], size: int
) -> tuple[Float64[np.ndarray, "3 months K"], Int64[np.ndarray, " months"]]:
    """The months' three vectors, with zeros for factors that came later, and their counts."""
    vectors = np.zeros((3, len(months), size))
    for t, month in enumerate(months):
        vectors[:, t, : len(month.factors)] = month[:3]
    return vectors, np.array([month.stocks for month in months], np.int64)


@dataclass(eq=False)
class Record:
    """A month is `open`ed, which reads only its `Past`, and then `close`d with its returns.

    Attributes
    ----------
    months : Each one so far that had returns.
    squares : For each fifth of the stocks, fading sums of squared residuals, found and expected.
    shapes : For each fifth, the fading sum of the quantiles of its standardised residuals.
    components, ids, latent : Those of the last month, to which the next one's are matched.
    """

    months: list[MonthRecord]
    squares: Float64[np.ndarray, "2 fifths"]
    shapes: Float64[np.ndarray, "fifths levels"]
    components: Float64[np.ndarray, "P amplified"]
    ids: Shaped[np.ndarray, " N"]
    latent: Float64[np.ndarray, "N latent"]

    @classmethod
    def start(cls, width: int) -> Self:
        components, latent = np.eye(width)[:, :AMPLIFIED], np.zeros((0, LATENT_FACTORS))
        shapes = np.tile(stdtrit(TAIL_DEGREES, RESIDUAL_LEVELS), (FIFTHS, 1))
        return cls([], np.zeros((2, FIFTHS)), shapes, components, np.zeros(0, str), latent)

    def open(self, past: Past, known: MonthRisk) -> Opening:
        turn = np.eye(LATENT_FACTORS)
        if len(past.ids):
            latent = known.latent / known.specific_volatility[:, None].astype(float)
            _, now, then = np.intersect1d(past.ids, self.ids, True, return_indices=True)
            turn = orthogonal_procrustes(latent[now], self.latent[then])[0]
            self.ids, self.latent = past.ids, latent @ turn
            width, amplified = self.components.shape
            styles = past.characteristics[:, :width].astype(float)
            largest = np.linalg.eigh(styles.T @ styles)[1][:, -amplified:]
            self.components = largest @ orthogonal_procrustes(largest, self.components)[0]
        found, expected = self.squares + 1 / FIFTHS  # One month's worth of trust in the forecast.
        return Opening(known, turn, self.components, found / expected, self.shapes)

    def close(self, opening: Opening, month: CrossSection) -> None:
        seen = ~np.isnan(month.returns)
        volatility = np.sqrt(opening.specific_variance(month.past))[seen]
        scaled = opening.exposures(month.past)[seen] / volatility[:, None]
        basis, returns = Basis.of(scaled), month.returns[seen] / volatility
        portfolios = scaled @ basis.mixes
        fitted = portfolios @ (returns @ portfolios)
        reach = WIDEST_RESIDUAL * max(1, np.median(np.abs(returns - fitted)) / MEDIAN_SIZE)
        returns = returns.clip(fitted - reach, fitted + reach)
        found = returns @ portfolios

        fifths = (places(opening.known.specific_volatility)[seen] * FIFTHS).astype(int)
        residuals = returns - portfolios @ found
        squares = residuals**2 * opening.corrections[fifths]
        freedom = 1 - (portfolios**2).sum(axis=1)
        sums = np.array([np.bincount(fifths, each, FIFTHS) for each in (squares, freedom)])
        self.squares = 0.5 ** (1 / CORRECTION_HALF_LIFE) * self.squares + sums / len(returns)
        self.shapes = self.shapes.copy()
        for fifth, shape in enumerate(self.shapes):
            # A stock that the factors fit all but exactly says nothing of its residual.
            if len(own := residuals[(fifths == fifth) & (freedom > 0.25)]) >= len(shape):
                quantiles = np.quantile(own, RESIDUAL_LEVELS, method="hazen")
                shape[:] = 0.5 ** (1 / SHAPE_HALF_LIFE) * shape + quantiles

        ridge = np.full(len(found), LEAST_RIDGE + basis.presence.sum() / len(returns))
        ridge[0], loadings = 0, basis.loadings
        factors = np.linalg.solve(loadings.T @ loadings + np.diag(ridge), found @ loadings)
        rest = found - loadings @ factors
        market = float(found[0] / np.sqrt(len(returns)))
        self.months.append(MonthRecord(factors, rest, basis.presence, len(returns), market))

    def saved(self) -> dict[str, np.ndarray]:
        """As arrays of numbers, whose names differ from those of the characteristic model's."""
        months = self.months[-MONTHS_USED:]
        vectors, counts = stacked(months, len(months[-1].factors) if months else 0)
        ids = np.frombuffer(json.dumps(self.ids.tolist()).encode(), np.uint8)
        market = np.array([month.market for month in months])
        arrays = vars(self) | {"months": vectors, "counts": counts, "market": market, "ids": ids}
        return {_SAVED + name: array for name, array in arrays.items()}

    @classmethod
    def restored(cls, saved: dict[str, np.ndarray]) -> Self:
        saved = {n.removeprefix(_SAVED): a for n, a in saved.items() if n.startswith(_SAVED)}
        months = list(map(MonthRecord, *saved["months"], saved["counts"].tolist(), saved["market"]))
        ids = np.array(json.loads(saved["ids"].tobytes()), str)
        shared = saved["squares"], saved["shapes"], saved["components"]
        return cls(months, *shared, ids, saved["latent"])
