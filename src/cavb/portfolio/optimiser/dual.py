"""The dual of a problem: a concave function of a few prices, whose peak gives the best weights.

The prices are, in order: one for each factor, one for each row of the linear limits, and those of
leverage, turnover and risk. The dual's slope in a price is how far that limit is broken.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from cavb.portfolio.optimiser.limits import (
    Bounds,
    Leverage,
    Linear,
    RiskCeiling,
    Stocks,
    Turnover,
)
from cavb.portfolio.optimiser.problem import Problem
from cavb.portfolio.optimiser.stocks import StockTerms

Prices = Float[np.ndarray, " P"]
LEVERAGE, TURNOVER, RISK = -3, -2, -1
# Limits that can only be met with a weight this many times the capital count as impossible.
LARGEST_WEIGHT = 100.0


@dataclass(frozen=True)
class Anchor:
    """A pull towards `weights`, which makes the dual smooth even with no aversion to risk.

    It costs strength/2 times the variance of the distance, with one specific variance for all.
    """

    weights: Stocks
    factors: Float[np.ndarray, " K"]
    strength: float


@dataclass(frozen=True)
class Point:
    """The best weights at some prices. `levels` are what the prices limit, one for each."""

    prices: Prices
    levels: Prices
    weights: Stocks
    softness: Stocks
    factors: Float[np.ndarray, " K"]
    aversion: float
    edge: Stocks
    terms: StockTerms

    @cached_property
    def largest_edge(self) -> float:
        """The size of the terms that make up an edge, by which its rounding goes."""
        at_least = self.terms.curvature.min() / len(self.weights)
        return (
            np.abs(self.edge).max() + np.abs(self.prices[len(self.factors) : RISK]).max() + at_least
        )


class Dual:
    """A problem arranged by price. Breaking the limit named `elastic` is allowed, at a fine."""

    def __init__(self, problem: Problem, elastic: str | None = None) -> None:
        self.problem, self.elastic, stocks = problem, elastic, len(problem.forecast)
        self.held, self.benchmark = np.asarray(problem.held), np.asarray(problem.benchmark)
        self.costs = [np.asarray(each) for each in (problem.linear_cost, problem.impact)]
        risky = problem.specific_variance[problem.specific_variance > 0]
        self.variance = float(np.median(risky)) if len(risky) else 1.0
        has_ceiling = any(isinstance(limit, RiskCeiling) for limit in problem.limits)
        self.k = problem.exposures.shape[1] if problem.risk_aversion or has_ceiling else 0
        columns = [problem.exposures[:, : self.k]]
        count = self.k + sum(len(x.rows) for x in problem.limits if isinstance(x, Linear)) + 3
        self.lower, self.upper = np.full(count, -np.inf), np.full(count, np.inf)
        self.lower[: self.k] = self.upper[: self.k] = 0
        self.floor, self.cap = np.full(stocks, -np.inf), np.full(stocks, np.inf)
        self.fined: tuple[Stocks, Stocks] | None = None
        self.places: dict[str, slice] = {}
        dearest, start = np.full(count, np.inf), self.k
        for limit in problem.limits:
            if isinstance(limit, Bounds):
                if limit.name == elastic:
                    self.fined = np.full(stocks, limit.lower), np.full(stocks, limit.upper)
                else:
                    self.floor = np.maximum(self.floor, limit.lower)
                    self.cap = np.minimum(self.cap, limit.upper)
                continue
            fine: Prices | float = 1.0
            if isinstance(limit, Linear):
                place, unit = slice(start, start := start + len(limit.rows)), limit.unit()
                columns.append(limit.rows.T / unit)
                self.lower[place], self.upper[place] = limit.lower / unit, limit.upper / unit
                fine = unit / unit.max(initial=0)
            elif isinstance(limit, Leverage):
                place, self.upper[LEVERAGE] = slice(LEVERAGE, TURNOVER), limit.upper
            elif isinstance(limit, Turnover):
                place, self.upper[TURNOVER] = slice(TURNOVER, RISK), limit.upper - limit.forced
            else:
                place, self.upper[RISK] = slice(RISK, None), limit.upper**2 / 2
                fine = stocks / self.variance
            self.places[limit.name] = place
            if limit.name == elastic:
                dearest[place] = fine
        self.lowest = np.where(np.isfinite(self.lower), -dearest, 0)
        self.highest = np.where(np.isfinite(self.upper), dearest, 0)
        self.design = np.ascontiguousarray(np.concatenate(columns, axis=1))
        self.exposures = self.design[:, : self.k]
        self.benchmark_factors = self.benchmark @ self.exposures
        squares = np.einsum("np,np->p", self.design, self.design)
        self.squares = np.append(np.where(squares > 0, squares, 1), [stocks] * 3)
        self.units = np.ones(count)
        self.units[: self.k] = np.sqrt(self.variance + squares[: self.k] / stocks)

    def anchor(self, weights: Stocks, strength: float) -> Anchor:
        return Anchor(weights, weights @ self.exposures - self.benchmark_factors, strength)

    def at(self, prices: Prices, anchor: Anchor) -> Point:
        """The weights that are best when each limit is replaced by its price."""
        problem, pull = self.problem, anchor.strength * self.variance
        aversion = problem.risk_aversion + prices[RISK]
        curvature = aversion * problem.specific_variance
        edge = problem.forecast - self.design @ prices[:LEVERAGE]
        edge -= curvature * (self.held - self.benchmark) + pull * (self.held - anchor.weights)
        trading, short = self.costs[0] + prices[TURNOVER], problem.borrow_fee + prices[LEVERAGE]
        terms = StockTerms(
            self.held, curvature + pull, trading, self.costs[1], prices[LEVERAGE], short
        )
        if self.fined is None:
            weights, softness = terms.best(edge, self.floor, self.cap)
        else:
            weights, softness = terms.best_with_fine(edge, self.floor, self.cap, *self.fined)
        aversion += anchor.strength
        factors = (prices[: self.k] + anchor.strength * anchor.factors) / aversion
        levels = self.levels(weights, factors)
        return Point(prices, levels, weights, softness, factors, aversion, edge, terms)

    def levels(self, weights: Stocks, factors: Float[np.ndarray, " K"]) -> Prices:
        """What each price limits. A factor's level is the active exposure less `factors`."""
        levels = np.empty(len(self.lower))
        levels[:LEVERAGE] = weights @ self.design
        levels[: self.k] -= self.benchmark_factors + factors
        levels[LEVERAGE] = np.abs(weights).sum()
        levels[TURNOVER] = np.abs(weights - self.held).sum()
        specific = self.problem.specific_variance @ (weights - self.benchmark) ** 2
        levels[RISK] = (specific + factors @ factors) / 2
        return levels

    def loss(self, point: Point, anchor: Anchor) -> float:
        """Minus the objective, with the anchor's pull and any fine on bounds."""
        weights, moved = point.weights, point.weights - anchor.weights
        distance = self.variance * moved @ moved + np.sum((point.factors - anchor.factors) ** 2)
        loss = self.problem.risk_aversion * point.levels[RISK] + anchor.strength / 2 * distance
        if self.fined is not None:
            loss += np.abs(weights - weights.clip(*self.fined)).sum()
        return loss + self.problem.costs(weights) - self.problem.forecast @ weights

    def gradients(self, point: Point, stocks: np.ndarray) -> Float[np.ndarray, "n P"]:
        """The derivative of each level in the weights of these stocks."""
        weights, gradients = point.weights[stocks], np.empty((len(stocks), len(self.lower)))
        gradients[:, :LEVERAGE] = self.design[stocks]
        gradients[:, LEVERAGE] = np.sign(weights)
        gradients[:, TURNOVER] = np.sign(weights - self.held[stocks])
        active = weights - self.benchmark[stocks]
        gradients[:, RISK] = self.problem.specific_variance[stocks] * active
        return gradients

    def curvature(self, point: Point) -> Float[np.ndarray, "P P"]:
        """Minus the dual's Hessian. Only stocks between kinks and bounds add to it."""
        free = np.flatnonzero(point.softness)
        scaled = self.gradients(point, free)
        scaled *= np.sqrt(point.softness[free])[:, None]
        curvature, factors = scaled.T @ scaled, np.arange(self.k)
        curvature[factors, factors] += 1 / point.aversion
        curvature[RISK, factors] -= point.factors / point.aversion
        curvature[factors, RISK] = curvature[RISK, factors]
        curvature[RISK, RISK] += point.factors @ point.factors / point.aversion
        return curvature

    def refutes(self, ray: Prices, point: Point) -> bool:
        """Whether the limits, summed with `ray` as multipliers, are broken by every portfolio.

        That proves that they cannot all be met (Farkas's lemma).
        """
        ray = np.where(np.isinf(np.where(ray > 0, self.highest, self.lowest)), ray, 0)
        factors = ray[: self.k] / ray[RISK] if ray[RISK] else np.zeros(self.k)
        ray[: self.k] = ray[RISK] * factors
        size = np.abs(ray[self.k : RISK]).sum() + ray[RISK] * point.levels[RISK]
        if not size > 0:
            return False
        ray, zeros = ray / size, np.zeros(len(self.held))
        curvature = ray[RISK] * self.problem.specific_variance
        edge = -self.design @ ray[:LEVERAGE] - curvature * (self.held - self.benchmark)
        trading, short = zeros + ray[TURNOVER], zeros + ray[LEVERAGE]
        terms = StockTerms(self.held, curvature + 1e-100, trading, zeros, ray[LEVERAGE], short)
        reach = LARGEST_WEIGHT + np.abs(point.weights)
        weights, _ = terms.best(edge, np.maximum(self.floor, -reach), np.minimum(self.cap, reach))
        ends = np.where(ray > 0, self.upper, np.where(ray < 0, self.lower, 0))
        return bool(ray @ (self.levels(weights, factors) - ends) > 1e-12)
