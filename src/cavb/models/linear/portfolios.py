"""A month's returns as a vector of fixed length, which is what a factor network reads."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float32, Float64, Shaped

from cavb.errors import FitError
from cavb.panel import CrossSection, Moments, Window

InputKind = Literal["orthonormal", "managed", "returns", "portfolios"]

# Added to Z'Z/N, whose diagonal is a third, so that thin months and collinear columns are tame.
RIDGE = 1e-3


def characteristic_portfolios(
    moments: Moments, columns: Bool[np.ndarray, " P"], power: float
) -> Float64[np.ndarray, " used+1"]:
    """(Z'Z/N)^power Z'r/N: managed portfolios at power −1, orthonormal ones at −½."""
    known, key = moments.known, (power, columns.tobytes())
    if key not in known:
        used, count = moments.select(columns), max(int(moments.count), 1)
        values, vectors = used.spectrum(count)
        known[key] = vectors @ ((values + RIDGE) ** power * (used.zr @ vectors)) / count
    return known[key]


@dataclass(frozen=True, eq=False)
class EncoderInput:
    """Portfolio returns, rotated to their principal axes in the training months and scaled.

    The K leading axes get a mean square of one and the others keep their size relative to the
    K-th, so weak directions are not blown up. `scales` undoes that, up to a common factor, and in
    its units `residual` is the typical size of what the K leading axes leave out.
    `stocks` lists the training window's ids when the input is the stocks' own returns.
    """

    kind: InputKind
    columns: Bool[np.ndarray, " P"]
    stocks: Shaped[np.ndarray, " stocks"]
    centre: Float64[np.ndarray, " D"]
    axes: Float32[np.ndarray, "D width"]
    scales: Float32[np.ndarray, " width"]
    residual: Float32[np.ndarray, ""]

    @classmethod
    def learn(cls, kind: InputKind, train: Window, k: int, centred: bool) -> "EncoderInput":
        stocks, width = np.array([], str), len(train.columns) + 1
        if kind == "portfolios":
            width = train.panel.portfolios.shape[1]
        elif kind == "returns":
            stocks = np.sort(train.panel.ids[np.unique(train.panel.stocks[train.rows])])
            width = len(train)  # The months span no more than this, however many stocks there are.
        portfolios = np.array([_portfolios(kind, month, train.columns, stocks) for month in train])
        weights = train.moments.count / train.moments.count.sum()
        centre = weights @ portfolios * centred
        _, sizes, directions = np.linalg.svd(
            np.sqrt(weights)[:, None] * (portfolios - centre), full_matrices=False
        )
        if not sizes[0] > 0:
            raise FitError("the training months have no variation in returns to explain")
        spare = max(width, k) - len(sizes)
        sizes, directions = np.pad(sizes, (0, spare)), np.pad(directions, ((0, spare), (0, 0)))
        left = np.sqrt((sizes[k:] ** 2).sum() / max(len(centre) - k, 1))
        sizes = np.maximum(sizes, max(sizes[k - 1], 1e-3 * sizes[0]))
        axes = np.ascontiguousarray(directions.T / sizes, np.float32)
        scales = (sizes / sizes[k - 1]).astype(np.float32)
        residual = np.array(max(left / sizes[k - 1], 0.05), np.float32)
        return cls(kind, train.columns, stocks, centre, axes, scales, residual)

    @property
    def width(self) -> int:
        return len(self.scales)

    def __call__(self, month: CrossSection) -> Float32[np.ndarray, " width"]:
        portfolios = _portfolios(self.kind, month, self.columns, self.stocks)
        return ((portfolios - self.centre) @ self.axes).astype(np.float32)

    def table(self, window: Window) -> Float32[np.ndarray, "panel_months width"]:
        return window.table([self(month) for month in window])


def _portfolios(
    kind: InputKind, month: CrossSection, columns: Bool[np.ndarray, " P"], stocks: np.ndarray
) -> Float64[np.ndarray, " D"]:
    if kind == "portfolios":
        return month.portfolios.astype(np.float64)
    if kind != "returns":
        return characteristic_portfolios(month.moments, columns, -1 if kind == "managed" else -0.5)
    returns = np.zeros(len(stocks))
    places = np.searchsorted(stocks, month.ids).clip(max=len(stocks) - 1)
    known = stocks[places] == month.ids
    returns[places[known]] = np.nan_to_num(month.returns[known])
    return returns
