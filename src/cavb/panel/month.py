"""One month of a panel: the `Past`, known when it began, and the returns that followed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import cast

import numpy as np
from jaxtyping import Bool, Float32, Shaped

from cavb.panel.dates import month_end
from cavb.panel.moments import Moments, with_constant
from cavb.panel.sealed import Shared
from cavb.panel.sides import SideColumns, column_digest


@dataclass(frozen=True, eq=False, repr=False)
class Past(SideColumns):
    """All that was known when a month began. It is read-only, and no later month is in reach.

    Attributes
    ----------
    month : The month to come, numbered as in `cavb.months`.
    ids : The stocks that can be bought.
    names, characteristics : Their characteristics, ranked between -1 and 1.
    caps, sectors, spreads, volumes, benchmark, coverage : Their `SideColumns`, not ranked.
    dispersion : How far apart returns lay in the last three months; NaN if there were none.
    macro : The macro series, with a row for each month so far.
    earlier : Every earlier month with its returns, the latest last.
    """

    month: int
    ids: Shaped[np.ndarray, " N"]
    names: tuple[str, ...]
    characteristics: Float32[np.ndarray, "N P"]
    dispersion: float
    macro: Float32[np.ndarray, "months_so_far series"]
    earlier: tuple["CrossSection", ...]

    def __post_init__(self) -> None:
        self._broadcast_sides(len(self.ids))

    def __repr__(self) -> str:
        return f"Past(before {self.date:%Y-%m}: {len(self.ids)} stocks)"

    def __getitem__(self, name: str) -> Float32[np.ndarray, " N"]:
        """One characteristic's ranks."""
        if name not in self.names:
            raise KeyError(f"{name!r} is not among the characteristics: {', '.join(self.names)}")
        return self.characteristics[:, self.names.index(name)]

    @property
    def date(self) -> date:
        """The last day of the month to come."""
        return cast(date, month_end(self.month).item())

    def subset(self, stocks: np.ndarray) -> "Past":
        """The same for some of the stocks, given by a mask or by their positions."""
        ids, characteristics = self.ids[stocks], self.characteristics[stocks]
        sides = self._sides(lambda column: column[stocks])
        return replace(self, ids=ids, characteristics=characteristics, **sides)

    def side_digest(self, name: str) -> bytes:
        """A hash of one side column in this month."""
        if name not in self._side_digests:
            self._side_digests[name] = column_digest(getattr(self, name))
        return self._side_digests[name]

    @cached_property
    def _side_digests(self) -> dict[str, bytes]:
        return {}


@dataclass(frozen=True, eq=False, repr=False)
class CrossSection(Shared):
    """A month that has happened.

    Attributes
    ----------
    past : What was known when it began.
    returns : Each stock's excess return; NaN where none was reported.
    moments : The cross-products of the characteristics and the returns.
    portfolios, observed_factors : The month's row of each of those tables, if they were given.
    residuals : The risk-adjusted returns, in a panel with the history; else empty.
    """

    past: Past
    returns: Float32[np.ndarray, " N"]
    moments: Moments
    portfolios: Float32[np.ndarray, " portfolios"]
    observed_factors: Float32[np.ndarray, " factors"]
    residuals: Float32[np.ndarray, " N"] = field(default_factory=lambda: np.zeros(0, np.float32))

    def __repr__(self) -> str:
        return f"CrossSection({self.past.date:%Y-%m}: {len(self.ids)} stocks)"

    @property
    def ids(self) -> Shaped[np.ndarray, " N"]:
        return self.past.ids

    def subset(
        self, stocks: Bool[np.ndarray, " N"], moments: Moments | None = None
    ) -> "CrossSection":
        past, returns = self.past.subset(stocks), self.returns[stocks]
        moments = moments or Moments.of(past.characteristics, returns)
        residuals = self.residuals[stocks] if len(self.residuals) else self.residuals
        return replace(self, past=past, returns=returns, moments=moments, residuals=residuals)

    def of_residuals(self) -> "CrossSection":
        """The same month with its `residuals` in place of its returns."""
        if "_of_residuals" not in vars(self):
            products = np.nan_to_num(self.residuals) @ with_constant(self.past.characteristics)
            moments = replace(self.moments, zr=products)
            vars(self)["_of_residuals"] = replace(self, returns=self.residuals, moments=moments)
        return cast(CrossSection, vars(self)["_of_residuals"])

    def halves(self) -> Iterator[tuple[Bool[np.ndarray, " N"], "CrossSection"]]:
        """Every other stock in the order of their ids, and then the rest."""
        return ((stocks, self.subset(stocks, moments)) for stocks, moments in self._halves)

    @cached_property
    def _halves(self) -> list[tuple[Bool[np.ndarray, " N"], Moments]]:
        even = np.arange(len(self.ids)) % 2 == 0
        first, whole = self.subset(even).moments, self.moments
        if not (first.are_held and whole.are_held):
            return [(even, first), (~even, self.subset(~even).moments)]
        # A difference is cheaper, but of two equal sums it would be only their rounding errors.
        rest = Moments(whole.zz - first.zz, whole.zr - first.zr, whole.count - first.count)
        return [(even, first), (~even, rest if rest.count else self.subset(~even).moments)]
