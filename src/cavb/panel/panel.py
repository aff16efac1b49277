"""The panel: read-only rows grouped by the month in which their return is earned."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import cast
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32, Float64, Int32, Int64, Shaped, UInt8
from numpy.lib.stride_tricks import sliding_window_view

from cavb.panel.moments import Moments
from cavb.panel.month import CrossSection, Past
from cavb.panel.monthly import unformed_products
from cavb.panel.sealed import sealed
from cavb.panel.sides import SideColumns
from cavb.panel.threads import in_threads

DISPERSION_MONTHS = 3


@dataclass(frozen=True, eq=False)
class Profile:
    """What ranking hides about each characteristic in each month.

    `observed` counts its values. `distinct` holds the lowest, the highest and one in between,
    NaN where there is none: enough to tell whether any run of months has more than two values.
    """

    observed: Int64[np.ndarray, "months P"]
    distinct: Float64[np.ndarray, "months P 3"]


@dataclass(frozen=True, eq=False)
class Panel(SideColumns):
    """Each row pairs a stock's ranked characteristics with its excess return in the month after.

    Months are consecutive and may be empty. Month `t` is the calendar month `first_month + t`
    and owns the rows `offsets[t]:offsets[t + 1]`, in the order of their ids. The `SideColumns`
    and row `t` of `macro` were known when the month began; `risk_free`, `portfolios` and
    `observed_factors` are earned in it. A missing return is NaN.
    Series that were not supplied have no columns. Only a panel with the history has `residuals`.
    """

    first_month: int
    names: tuple[str, ...]
    ids: Shaped[np.ndarray, " stocks"]
    offsets: Int64[np.ndarray, " months+1"]
    stocks: Int32[np.ndarray, " rows"]
    characteristics: Float32[np.ndarray, "rows P"]
    returns: Float32[np.ndarray, " rows"]
    risk_free: Float32[np.ndarray, " months"]
    macro: Float32[np.ndarray, "months series"]
    portfolios: Float32[np.ndarray, "months portfolios"]
    observed_factors: Float32[np.ndarray, "months factors"]
    profile: Profile
    moments: Moments
    residuals: Float32[np.ndarray, " rows"] = field(default_factory=lambda: np.zeros(0, np.float32))

    def __post_init__(self) -> None:
        self._broadcast_sides(len(self.returns))
        for record in (self, self.profile, self.moments):
            for value in vars(record).values():
                if isinstance(value, np.ndarray):
                    value.flags.writeable = False

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def rows(self, start: int, stop: int) -> slice:
        """The rows of the months from `start` up to, but not including, `stop`."""
        return slice(int(self.offsets[start]), int(self.offsets[stop]))

    def share(self, copy: Float32[np.ndarray, "rows P"]) -> None:
        """Let go of its characteristics, and read this copy of them from now on."""
        copy.flags.writeable = False
        vars(self).update(characteristics=copy)
        if not self.moments.are_held:
            products = unformed_products(copy, self.returns, self.offsets)
            vars(self).update(moments=replace(self.moments, products=products))
        for made_from_them in ("sections", "_of_residuals"):
            vars(self).pop(made_from_them, None)

    @cached_property
    def sections(self) -> tuple[CrossSection, ...]:
        """Each month by itself. From one, only the earlier ones can be reached."""
        sections: tuple[CrossSection, ...] = ()
        for t in range(len(self)):
            sections += (self._section(t, earlier=sections),)
        return sections

    def before(self, stop: int) -> "Panel":
        """The panel as it stood before month `stop`, from which no later month can be reached."""
        rows, months, listed = self.rows(0, stop), slice(stop), self._first_months < stop
        cut = Panel(
            first_month=self.first_month,
            names=self.names,
            ids=self.ids[listed],
            offsets=self.offsets[: stop + 1].copy(),
            stocks=(listed.cumsum(dtype=np.int32) - 1).take(self.stocks[rows]),
            characteristics=sealed(self.characteristics[rows]),
            returns=sealed(self.returns[rows]),
            risk_free=sealed(self.risk_free[months]),
            macro=sealed(self.macro[months]),
            portfolios=sealed(self.portfolios[months]),
            observed_factors=sealed(self.observed_factors[months]),
            profile=Profile(*(sealed(each[months]) for each in vars(self.profile).values())),
            moments=self._sealed_moments(months),
            residuals=sealed(self.residuals[rows]),
            **self._sides(lambda column: sealed(column[rows])),
        )
        # The months are shared, and with them whatever any model has worked out from one.
        vars(cut).update(sections=self.sections[months], squares=sealed(self.squares[months]))
        _UNCUT[cut] = uncut(self)
        return cut

    def of_residuals(self) -> "Panel":
        """The same panel with its `residuals` in place of its returns."""
        whole = uncut(self)
        if "_of_residuals" not in vars(whole):
            products = np.array([month.of_residuals().moments.zr for month in whole.sections])
            moments = replace(whole.moments, zr=products)
            vars(whole)["_of_residuals"] = replace(whole, returns=whole.residuals, moments=moments)
        return cast(Panel, vars(whole)["_of_residuals"]).before(len(self))

    @cached_property
    def _first_months(self) -> Int64[np.ndarray, " stocks"]:
        first = np.zeros(len(self.ids), np.int64)
        for t in reversed(range(len(self))):
            first[self.stocks[self.rows(t, t + 1)]] = t
        return first

    @cached_property
    def past_dispersion(self) -> Float32[np.ndarray, " months"]:
        """The mean distance of returns from their month's median, over the months just before."""
        totals = np.zeros((DISPERSION_MONTHS + len(self), 2))
        for t in np.flatnonzero(self.moments.count > 1).tolist():
            returns = self.returns[self.rows(t, t + 1)].astype(np.float64)
            distances = np.abs(returns - np.median(returns[~np.isnan(returns)]))
            totals[DISPERSION_MONTHS + t] = np.nansum(distances), self.moments.count[t]
        total, count = sliding_window_view(totals[:-1], DISPERSION_MONTHS, axis=0).sum(axis=-1).T
        return (total / np.where(total > 0, count, np.nan)).astype(np.float32)

    @cached_property
    def squares(self) -> Float64[np.ndarray, " months"]:
        """Each month's sum of squared returns."""
        months = np.split(self.returns, self.offsets[1:-1])
        return np.array([np.nansum(np.square(returns, dtype=np.float64)) for returns in months])

    @cached_property
    def digests(self) -> UInt8[np.ndarray, "months 32"]:
        """A hash of all that a fit can read in each month but the side columns, and of no other."""
        ids = b"".join(hashlib.sha256(each.encode()).digest()[:8] for each in self.ids.tolist())
        digest = partial(self._digest, ids=np.frombuffer(ids, np.uint64))
        digests = b"".join(in_threads(digest, range(len(self)), self.sections))
        return np.frombuffer(digests, np.uint8).reshape(-1, 32)

    def side_digest(self, *names: str, stop: int | None = None) -> str:
        """A hash of these side columns before month `stop`, for the key of a fit that reads any."""
        months = self.sections[:stop]
        digests = (month.past.side_digest(name) for name in names for month in months)
        return hashlib.sha256(b"".join(digests)).hexdigest()

    def _section(self, t: int, earlier: tuple[CrossSection, ...]) -> CrossSection:
        rows = self.rows(t, t + 1)
        past = Past(
            month=self.first_month + t,
            ids=sealed(self.ids[self.stocks[rows]]),
            names=self.names,
            characteristics=sealed(self.characteristics[rows]),
            dispersion=float(self.past_dispersion[t]),
            macro=sealed(self.macro[: t + 1]),
            earlier=earlier,
            **self._sides(lambda column: sealed(column[rows])),
        )
        series = sealed(self.portfolios[t]), sealed(self.observed_factors[t])
        returns, residuals = sealed(self.returns[rows]), sealed(self.residuals[rows])
        return CrossSection(past, returns, self._sealed_moments(t), *series, residuals)

    def _sealed_moments(self, months: int | slice) -> Moments:
        moments = self.moments[months]
        products = sealed(moments.zz) if moments.are_held else moments.products
        return Moments(products, sealed(moments.zr), moments.count.copy())

    def _digest(self, t: int, month: CrossSection, ids: np.ndarray) -> bytes:
        known = month.past
        labels = self.first_month + t, self.names, known.dispersion
        digest = hashlib.sha256(repr(labels).encode())
        digest.update(ids[self.stocks[self.rows(t, t + 1)]].data)
        digest.update(known.characteristics.data)
        for values in (month.returns, known.macro, month.portfolios, month.residuals):
            digest.update(np.nan_to_num(values, nan=np.inf).tobytes())  # NaN has many spellings
        return digest.digest()


_UNCUT: WeakKeyDictionary[Panel, Panel] = WeakKeyDictionary()


def uncut(panel: Panel) -> Panel:
    """The whole panel that `before` cut this one from.

    It is only for what windows share, such as the trees' bins or compiled code's copy.
    """
    return _UNCUT.get(panel, panel)
