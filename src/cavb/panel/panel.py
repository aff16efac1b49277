"""The panel: read-only rows grouped by the month in which their return is earned."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from jaxtyping import Float32, Float64, Int32, Int64, Shaped, UInt8
from numpy.lib.stride_tricks import sliding_window_view

from cavb.panel.moments import Moments
from cavb.panel.section import CrossSection, Formation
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
class Panel:
    """Each row pairs a stock's ranked characteristics with its excess return in the month after.

    Months are consecutive and may be empty. Month `t` is the calendar month `first_month + t`
    and owns the rows `offsets[t]:offsets[t + 1]`, in the order of their ids. `caps` and row `t`
    of `macro` were known when the month began; `risk_free` and `portfolios` are earned in it.
    A missing return or cap is NaN. Series that were not supplied have no columns.
    """

    first_month: int
    names: tuple[str, ...]
    ids: Shaped[np.ndarray, " stocks"]
    offsets: Int64[np.ndarray, " months+1"]
    stocks: Int32[np.ndarray, " rows"]
    characteristics: Float32[np.ndarray, "rows P"]
    returns: Float32[np.ndarray, " rows"]
    caps: Float32[np.ndarray, " rows"]
    risk_free: Float32[np.ndarray, " months"]
    macro: Float32[np.ndarray, "months series"]
    portfolios: Float32[np.ndarray, "months portfolios"]
    profile: Profile
    moments: Moments

    def __post_init__(self) -> None:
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
        vars(self).pop("sections", None)

    @cached_property
    def sections(self) -> tuple[CrossSection, ...]:
        return tuple(self._section(t) for t in range(len(self)))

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
        """A hash of all that a fit can read in each month, and of nothing in any other."""
        ids = b"".join(hashlib.sha256(each.encode()).digest()[:8] for each in self.ids.tolist())
        digest = partial(self._digest, ids=np.frombuffer(ids, np.uint64))
        digests = b"".join(in_threads(digest, range(len(self)), self.sections))
        return np.frombuffer(digests, np.uint8).reshape(-1, 32)

    def _section(self, t: int) -> CrossSection:
        rows = self.rows(t, t + 1)
        return CrossSection(
            formation=Formation(
                self.characteristics[rows], float(self.past_dispersion[t]), self.macro[: t + 1]
            ),
            ids=self.ids[self.stocks[rows]],
            returns=self.returns[rows],
            moments=self.moments[t],
            portfolios=self.portfolios[t],
        )

    def _digest(self, t: int, month: CrossSection, ids: np.ndarray) -> bytes:
        known = month.formation
        labels = self.first_month + t, self.names, known.dispersion
        digest = hashlib.sha256(repr(labels).encode())
        digest.update(ids[self.stocks[self.rows(t, t + 1)]].data)
        digest.update(known.characteristics.data)
        for values in (month.returns, known.macro, month.portfolios):
            digest.update(np.nan_to_num(values, nan=np.inf).tobytes())  # NaN has many spellings
        return digest.digest()


def monthly_moments(
    characteristics: Float32[np.ndarray, "rows P"],
    returns: Float32[np.ndarray, " rows"],
    offsets: Int64[np.ndarray, " months+1"],
) -> Moments:
    months, width = len(offsets) - 1, characteristics.shape[1] + 1
    zz, zr = np.empty((months, width, width)), np.empty((months, width))
    count = np.empty(months, np.int64)

    def fill(t: int) -> None:
        rows = slice(offsets[t], offsets[t + 1])
        month = Moments.of(characteristics[rows], returns[rows])
        zz[t], zr[t], count[t] = month.zz, month.zr, month.count

    in_threads(fill, range(months))
    return Moments(zz, zr, count)
