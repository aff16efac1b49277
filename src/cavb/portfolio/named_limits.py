"""A named portfolio's settings as one month's limits for the optimiser."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float64

from cavb.contracts import Covariance
from cavb.panel import Past
from cavb.portfolio.limits import MAX_DAYS_VOLUME, MAX_LEVERAGE, MAX_WEIGHT, liquid_weights
from cavb.portfolio.optimiser import Bounds, Leverage, Limit, Linear, RiskCeiling, Turnover
from cavb.settings.portfolio import PortfolioSettings

# The targets for a year where none is given, and the leverage of 130% long and 30% short.
VOLATILITY, TRACKING_ERROR, EXTENDED_LEVERAGE = 0.1, 0.04, 1.6
# When a month's limits conflict, they give way in this order. Risk is first, as only an estimate.
# max_volume_share and no_trade never do. Not trading meets both, so some portfolio is always found.
RELAX_ORDER = (
    "tracking_error",
    "volatility",
    "no_forecast",
    "max_days_volume",
    "max_turnover",
    "max_exposure",
    "max_beta",
    "max_sector_active",
    "max_active_weight",
    "max_leverage",
    "max_weight",
    "not_allowed",
    "budget",
    "no_short",
    "long_only",
)


def risk_target(settings: PortfolioSettings) -> RiskCeiling:
    """For a month, and named after its setting."""
    if settings.volatility or not settings.is_invested:
        return RiskCeiling("volatility", upper=(settings.volatility or VOLATILITY) / np.sqrt(12))
    tracking_error = settings.tracking_error or TRACKING_ERROR
    return RiskCeiling("tracking_error", upper=tracking_error / np.sqrt(12))


@dataclass(frozen=True, eq=False)
class MonthLimits:
    """Iterating gives the limits, each named after its setting.

    Attributes
    ----------
    benchmark : All zero for a portfolio that has none.
    departed : The weights, in absolute value, of the holdings that have left and are sold.
    allowed, has_forecast : The stocks that may be held, and those on which there is a view.
    """

    settings: PortfolioSettings
    aum: float | None
    past: Past
    covariance: Covariance
    benchmark: Float64[np.ndarray, " N"]
    held: Float64[np.ndarray, " N"]
    departed: float
    allowed: Bool[np.ndarray, " N"]
    has_forecast: Bool[np.ndarray, " N"]

    def __iter__(self) -> Iterator[Limit]:
        yield from self._whole_portfolio()
        yield from self._exposures()
        yield from self._positions()
        yield from self._trades()

    def _whole_portfolio(self) -> Iterator[Limit]:
        settings, total = self.settings, float(self.settings.is_invested)
        yield Linear("budget", np.ones(len(self.held)), lower=total, upper=total)
        yield risk_target(settings)
        if not settings.long_only:
            usual = EXTENDED_LEVERAGE if settings.is_invested else MAX_LEVERAGE
            yield Leverage("max_leverage", upper=settings.max_leverage or usual)

    def _exposures(self) -> Iterator[Limit]:
        settings, past = self.settings, self.past
        if settings.max_sector_active is not None:
            # The stocks in no known sector count as one more.
            sectors = past.sectors == np.unique(past.sectors)[:, None]
            yield self._active("max_sector_active", sectors, settings.max_sector_active)
        if settings.max_beta is not None:
            market = self.benchmark if settings.is_invested else None
            yield self._active("max_beta", self.covariance.betas(market), settings.max_beta)
        if settings.max_exposure:
            ranks = np.array([past[name] for name in settings.max_exposure])
            yield self._active("max_exposure", ranks, np.array([*settings.max_exposure.values()]))

    def _active(self, name: str, rows: np.ndarray, room: float | np.ndarray) -> Linear:
        centre = np.atleast_2d(rows) @ self.benchmark
        return Linear(name, rows, lower=centre - room, upper=centre + room)

    def _positions(self) -> Iterator[Limit]:
        settings, benchmark, held = self.settings, self.benchmark, self.held
        if settings.long_only:
            yield Bounds("long_only", lower=0)
        elif settings.no_short:
            yield Bounds("no_short", lower=np.where(self._among(settings.no_short), 0, -np.inf))
        if settings.max_weight is not None:
            yield Bounds("max_weight", lower=-settings.max_weight, upper=settings.max_weight)
        if settings.max_active_weight is not None:
            room = np.where(self.allowed, settings.max_active_weight, np.inf)
            yield _near("max_active_weight", benchmark, room)
        elif settings.max_weight is None:
            name = "max_active_weight" if settings.is_invested else "max_weight"
            yield _near(name, benchmark, np.where(self.allowed, MAX_WEIGHT, np.inf))
        liquid = liquid_weights(self.past, self.aum, settings.max_days_volume or MAX_DAYS_VOLUME)
        if np.isfinite(liquid).any():
            lower, upper = np.minimum(-liquid, held), np.maximum(benchmark + liquid, held)
            yield Bounds("max_days_volume", lower=lower, upper=upper)
        if not self.allowed.all():
            yield _fixed("not_allowed", 0, ~self.allowed)
        if (unknown := self.allowed & ~self.has_forecast & ~self._among(settings.no_trade)).any():
            yield _fixed("no_forecast", benchmark, unknown)

    def _trades(self) -> Iterator[Limit]:
        settings = self.settings
        if settings.max_turnover is not None:
            yield Turnover("max_turnover", upper=settings.max_turnover, forced=self.departed)
        if settings.max_volume_share is not None:
            room = liquid_weights(self.past, self.aum, days=settings.max_volume_share)
            yield _near("max_volume_share", self.held, room)
        if settings.no_trade:
            yield _fixed("no_trade", self.held, self._among(settings.no_trade))

    def _among(self, ids: tuple[str | int, ...]) -> Bool[np.ndarray, " N"]:
        return np.isin(self.past.ids, [str(each) for each in ids])


def _near(name: str, centre: np.ndarray | float, room: np.ndarray) -> Bounds:
    return Bounds(name, lower=centre - room, upper=centre + room)


def _fixed(name: str, weights: np.ndarray | float, stocks: Bool[np.ndarray, " N"]) -> Bounds:
    return _near(name, weights, np.where(stocks, 0, np.inf))
