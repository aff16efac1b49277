"""The risk of some holdings, as labelled tables in yearly units."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Float, Shaped

from cavb.contracts import Covariance
from cavb.risk.full.holdings import holdings_risk

YEARLY = np.sqrt(12)


@dataclass(frozen=True, eq=False, repr=False)
class RiskReport:
    """Next month's risk of some holdings. Volatilities and contributions are yearly.

    Attributes
    ----------
    volatility : Of the holdings' return.
    tracking_error : Of their return less the benchmark's. With no benchmark it is the volatility.
    beta : To the benchmark, or else to the equal-weighted market.
    groups, factors, stocks : Each one's `contribution` to the tracking error, and its `share`.
        Those of the groups add up to it, and so do the stocks'. The factors' lack specific risk.
    notes : What was assumed.
    """

    volatility: float
    tracking_error: float
    beta: float
    groups: pl.DataFrame
    factors: pl.DataFrame
    stocks: pl.DataFrame
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        covariance: Covariance,
        ids: Shaped[np.ndarray, " N"] | pl.Series,
        weights: Float[np.ndarray, " N"],
        benchmark: Float[np.ndarray, " N"] | None = None,
    ) -> Self:
        found = holdings_risk(covariance, weights, benchmark)

        def table(contributions: object, **columns: object) -> pl.DataFrame:
            monthly = np.array(contributions)
            shares = monthly / (found.tracking_error or np.nan)
            added = {"contribution": YEARLY * monthly, "share": shares}
            return pl.DataFrame(columns | added, nan_to_null=True)

        groups = table(list(found.by_group.values()), group=list(found.by_group))
        factors = table(
            found.by_factor,
            group=covariance.groups,
            factor=covariance.names,
            exposure=found.exposures,
            volatility=YEARLY * np.sqrt(np.diag(covariance.factors)),
        )
        stocks = table(
            found.by_stock,
            id=ids,
            weight=weights,
            active=weights if benchmark is None else weights - benchmark,
            volatility=YEARLY * covariance.volatility,
            beta=covariance.betas(benchmark),
        )
        totals = float(YEARLY * found.volatility), float(YEARLY * found.tracking_error)
        return cls(*totals, found.beta, groups, factors, stocks)

    def __repr__(self) -> str:
        active = f", tracking error {self.tracking_error:.2%}"
        active = "" if self.tracking_error == self.volatility else active
        parts = (f"{name} {value:z.2%}" for name, value, _ in self.groups.iter_rows())
        first = f"Volatility {self.volatility:.2%} a year{active}, beta {self.beta:z.2f}."
        return "\n".join([first, f"Contributions: {', '.join(parts)}.", *self.notes])
