"""The risk model's state: all that it has learned from earlier months, and nothing else."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from jaxtyping import Float32, Float64, Int, Int64, Shaped

from cavb.panel import CrossSection, Panel, Past
from cavb.risk.characteristic import factors
from cavb.risk.characteristic.residuals import MONTHS_KEPT
from cavb.risk.characteristic.volatility import SpecificVolatility

# The share of the way to this month's value that a characteristic's usual value moves.
USUAL_RATE = 0.15
# In standard deviations: of a return as it enters the regression, and of a stored residual.
WIDEST_RETURN, WIDEST_RESIDUAL = 7, 4


@dataclass(frozen=True, eq=False)
class Opening:
    """What the model knows of a month's stocks when it begins. `stocks` are their places in it."""

    stocks: Int[np.ndarray, " N"]
    exposures: Float64[np.ndarray, "N K"]
    regressors: Float64[np.ndarray, "N regressors"]
    specific_volatility: Float64[np.ndarray, " N"]
    residuals: Float32[np.ndarray, "N months_kept"]


@dataclass(eq=False)
class CharacteristicModel:
    """A month is `open`ed, which reads only its `Past`, and then `close`d with its returns.

    Attributes
    ----------
    month : The next month to open.
    sectors : Those seen so far. The factors are the characteristics, the market and these.
    factor_returns, counts : For each month so far, with its number of returns.
    residuals : Each stock's, standardised. Month m has the column m modulo `MONTHS_KEPT`.
    usual : The fading mean of each stock's characteristics.
    last_seen : The last month in which each stock was there.
    """

    month: int
    sectors: list[str]
    factor_returns: Float64[np.ndarray, "months K"]
    counts: Int64[np.ndarray, " months"]
    volatility: SpecificVolatility
    residuals: Float32[np.ndarray, "stocks months_kept"]
    usual: Float32[np.ndarray, "stocks P"]
    last_seen: Int64[np.ndarray, " stocks"]

    @classmethod
    def start(cls, month: int, width: int, stocks: int) -> Self:
        return cls(
            month=month,
            sectors=[],
            factor_returns=np.zeros((0, width + 1)),
            counts=np.zeros(0, np.int64),
            volatility=SpecificVolatility.start(width, stocks),
            residuals=np.full((stocks, MONTHS_KEPT), np.nan, np.float32),
            usual=np.zeros((stocks, width), np.float32),
            last_seen=np.full(stocks, month - MONTHS_KEPT - 1),
        )

    @property
    def width(self) -> int:
        return self.usual.shape[1]

    def knows_ids(self, panel: Panel) -> bool:
        """Whether it has most of the stocks that the panel has in the last month that it saw."""
        stop = self.month - panel.first_month
        stocks = panel.stocks[panel.rows(max(stop - 1, 0), stop)]
        return bool(2 * (self.last_seen[stocks] == self.month - 1).sum() >= len(stocks))

    def open(self, past: Past, stocks: Int[np.ndarray, " N"]) -> Opening:
        is_new = self.last_seen[stocks] < self.month - MONTHS_KEPT
        self.usual[stocks[is_new]] = past.characteristics[is_new, : self.width]
        self.volatility.own[stocks[is_new]] = 0
        if past.has("sectors"):
            unseen = sorted(set(past.sectors.tolist()) - {"", *self.sectors})
            self.sectors = self.sectors + unseen
            self.factor_returns = np.pad(self.factor_returns, ((0, 0), (0, len(unseen))))
        design = factors.exposures(past, self.width, self.sectors)
        regressors = self.volatility.regressors(design[:, : self.width + 1], past.coverage, stocks)
        latest_first = (self.month - 1 - np.arange(MONTHS_KEPT)) % MONTHS_KEPT
        residuals = self.residuals[stocks].take(latest_first, axis=1)
        return Opening(stocks, design, regressors, self.volatility.forecast(regressors), residuals)

    def close(self, opening: Opening, month: CrossSection) -> Float64[np.ndarray, "K K"]:
        """Learn from the month's returns. Gives the cross-products of its regression."""
        observed, size = ~np.isnan(month.returns), opening.exposures.shape[1]
        found, gram = np.zeros(size), np.zeros((size, size))
        self.residuals[:, self.month % MONTHS_KEPT] = np.nan
        if observed.any():
            design, returns = opening.exposures[observed], month.returns[observed].astype(float)
            stocks, expected = opening.stocks[observed], opening.specific_volatility[observed]
            middle, reach = np.median(returns), WIDEST_RETURN * expected
            clipped = returns.clip(middle - reach, middle + reach)
            found, gram = factors.regress(design, clipped, expected**-2, self.width)
            residuals = returns - design @ found
            level = self.volatility.update(
                opening.regressors[observed], residuals, expected, stocks
            )
            standardised = (residuals / (level * expected)).clip(-WIDEST_RESIDUAL, WIDEST_RESIDUAL)
            self.residuals[stocks, self.month % MONTHS_KEPT] = standardised
        self.factor_returns = np.vstack([self.factor_returns, found])
        self.counts = np.append(self.counts, observed.sum())
        self.usual[opening.stocks] += USUAL_RATE * self.changes(opening, month.past)
        self.last_seen[opening.stocks] = self.month
        self.month += 1
        return gram

    def changes(self, opening: Opening, past: Past) -> Float32[np.ndarray, "N P"]:
        """Each characteristic's rank, less its usual value."""
        return past.characteristics[:, : self.width] - self.usual[opening.stocks]

    def saved(self, ids: Shaped[np.ndarray, " stocks"]) -> dict[str, np.ndarray]:
        """As arrays of numbers, without the stocks that have been gone too long to matter."""
        kept = self.last_seen >= self.month - MONTHS_KEPT
        labels = json.dumps([self.month, self.sectors, ids[kept].tolist()])
        shared = vars(self.volatility) | {n: vars(self)[n] for n in ("factor_returns", "counts")}
        by_stock = {name: values[kept] for name, values in self._by_stock().items()}
        return shared | by_stock | {"labels": np.frombuffer(labels.encode(), np.uint8)}

    @classmethod
    def restored(cls, saved: dict[str, np.ndarray], ids: Shaped[np.ndarray, " stocks"]) -> Self:
        """For a panel with these `ids`. One that the saved model lacks has no history."""
        month, sectors, known = json.loads(saved["labels"].tobytes())
        model = cls.start(month, saved["usual"].shape[1], len(ids))
        model.sectors = sectors
        model.factor_returns, model.counts = saved["factor_returns"], saved["counts"]
        _, now, then = np.intersect1d(ids, np.array(known, str), return_indices=True)
        by_stock = model._by_stock()
        for name, values in by_stock.items():
            values[now] = saved[name][then]
        for name in {each.name for each in fields(SpecificVolatility)} - by_stock.keys():
            setattr(model.volatility, name, saved[name])
        return model

    def _by_stock(self) -> dict[str, Any]:
        own = {name: vars(self)[name] for name in ("residuals", "usual", "last_seen")}
        return own | {"own": self.volatility.own}
