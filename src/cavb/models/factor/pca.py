"""Principal components of stocks' returns, and the risk-premium form of Lettau and Pelger (2020).

Each stock has its own constant loadings. X has a row for each month and a column for each stock.
"""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Float32, Float64, Shaped

from cavb.errors import require
from cavb.models.base import Ending, Fitted, TrainingStage
from cavb.models.factor.base import LatentFactorModel
from cavb.models.factor.by_stock import FittedByStock, positions
from cavb.models.linear.identification import identified_part
from cavb.panel import CrossSection, Past, Window
from cavb.panel.moments import has_enough_stocks, pseudo_inverse


class FittedPCA(FittedByStock):
    """`loadings` has a row for each of `info["ids"]`, and `gram` is β'β/N in the fit's months."""

    @cached_property
    def _ids(self) -> Shaped[np.ndarray, " stocks"]:
        return np.array(self.info["ids"], str)

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        rows = positions(past.ids, self._ids)
        return np.where(rows[:, None] >= 0, self.arrays["loadings"][rows], self.arrays["average"])

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """The regression of returns on loadings, less any mix that its stocks hardly load on.

        New stocks all have the same loadings, so a month with few others tells little apart.
        """
        observed = ~np.isnan(month.returns)
        loadings = self.loadings(month.past)[observed]
        products = loadings.T @ loadings
        factors = pseudo_inverse(products) @ (month.returns[observed] @ loadings)
        gram = products / max(len(loadings), 1)
        return identified_part(factors[None], gram[None], self.arrays["gram"])[0]


@dataclass(frozen=True, kw_only=True)
class PCA(LatentFactorModel):
    """The loadings are √N times the leading eigenvectors of X'X/T + `gamma`·x̄x̄'.

    Missing returns are filled in first. That pulls a stock towards the average stock, as would
    `prior_months` of average returns times the share of the months that it lacks. Filling ends
    once an iteration cuts its loss by less than `tolerance`, as a share of the squared returns.
    """

    description = "Principal components of stocks' returns: constant loadings for each stock"

    refit: bool = True
    gamma: float = 0.0
    prior_months: float = 48.0
    tolerance: float = 1e-5
    max_iterations: int = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("prior_months", "tolerance", "max_iterations")
        require(
            -1 <= self.gamma < np.inf,
            f"gamma = {self.gamma} does not work.\nMake it -1 or more.",
        )

    @property
    def is_random(self) -> bool:
        return False

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedPCA

    def check(self, train: Window, validation: Window) -> None:
        counts = train.moments.count
        months, stocks = has_enough_stocks(counts, self.k).sum(), counts.max(initial=0)
        require(
            self.k <= min(months, stocks),
            f"Principal components cannot have {self.k} factors: the training months {train} "
            f"have at most {stocks} returns each, and {months} of them have enough.\n"
            "Ask for fewer with --factors, or raise --train-months.",
        )

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began = time.perf_counter()
        ids, returns = _return_matrix(train, self.k)
        filled, losses, ending = self._filled(returns)
        loadings = np.sqrt(len(ids)) * _eigenvectors(filled, self.k, self.gamma)
        loadings *= np.where(filled.mean(axis=0) @ loadings < 0, -1, 1)
        shares = np.isfinite(returns).sum(axis=0) / np.isfinite(returns).sum()
        arrays = {
            "loadings": loadings,
            "average": shares @ loadings,
            "gram": (shares * loadings.T) @ loadings,
            "columns": train.columns,
        }
        steps, seconds = len(losses), time.perf_counter() - began
        stage = TrainingStage("least squares", ending, steps, steps, steps, seconds, losses, [])
        return FittedPCA(self, arrays, (stage,), {"ids": ids.tolist()})

    def _filled(
        self, returns: Float32[np.ndarray, "T N"]
    ) -> tuple[Float32[np.ndarray, "T N"], list[float], Ending]:
        """X with no gaps, by expectation-maximisation (Stock and Watson 2002), and its losses.

        It minimises the squared errors of K factors. A missing return counts as the month's mean
        return, with a small weight: with none, a short history would be fitted exactly.
        """
        missing = np.isnan(returns)
        weight = min(self.prior_months / len(returns), 1)
        means = np.nanmean(returns, axis=1, keepdims=True)
        target = np.where(missing, means, returns)
        weights = np.where(missing, np.float32(weight), np.float32(1))
        squares = float(np.nansum(np.square(returns), dtype=np.float64)) or 1.0
        filled, losses = target, []
        vectors = _eigenvectors(filled, self.k, gamma=0).astype(np.float32)
        for _ in range(self.max_iterations):
            fitted = filled @ vectors @ vectors.T
            errors = target - fitted
            weighted = weights * errors
            losses.append(float(np.vecdot(weighted, errors).sum(dtype=np.float64)) / squares)
            filled = np.add(fitted, weighted, out=fitted)
            if len(losses) > 1 and losses[-2] - losses[-1] < self.tolerance:
                return np.where(missing, filled, returns), losses, "converged"
            # One step of the power method keeps up with the eigenvectors, at little of their cost.
            vectors = np.linalg.qr(filled.T @ (filled @ vectors)).Q
        return np.where(missing, filled, returns), losses, "hit its limit"


@dataclass(frozen=True, kw_only=True)
class RPPCA(PCA):
    """A positive `gamma` favours factors that explain mean returns, even if they vary little."""

    description = "Risk-premium principal components, which also fit stocks' mean returns"

    gamma: float = 10.0


def _return_matrix(
    window: Window, k: int
) -> tuple[Shaped[np.ndarray, " N"], Float32[np.ndarray, "T N"]]:
    """The sorted ids of the stocks that have a return, and X, for the months with stocks enough."""
    panel, months = window.panel, np.array(window.months)
    months = months[has_enough_stocks(window.moments.count, k)]
    returns = np.full((len(months), len(panel.ids)), np.nan, np.float32)
    for row, month in zip(returns, months, strict=True):
        rows = panel.rows(month, month + 1)
        row[panel.stocks[rows]] = panel.returns[rows]
    stocks = np.flatnonzero(np.isfinite(returns).any(axis=0))
    stocks = stocks[panel.ids[stocks].argsort()]
    return panel.ids[stocks], returns.take(stocks, axis=1)


def _eigenvectors(
    returns: Float[np.ndarray, "T N"], k: int, gamma: float
) -> Float64[np.ndarray, "N K"]:
    """The leading ones of X'X/T + γ·x̄x̄', from a T by T matrix, since stocks outnumber months."""
    # That matrix is Y'Y/T, where Y is X with its mean scaled by √(1 + γ).
    scaled = returns + (np.sqrt(1 + gamma) - 1) * returns.mean(axis=0, dtype=np.float64)
    over_time = np.linalg.eigh(scaled @ scaled.T).eigenvectors[:, ::-1][:, :k]
    return np.linalg.qr(scaled.T @ over_time).Q
