"""Simulated factors and assets whose alphas are known."""

import numpy as np

DESIGNS = ("normal", "fat tails", "skewed", "changing volatility", "autocorrelated", "all")


def priced_market(rng, months, assets, factors, design="normal", alpha=0.0):
    """Returns and factors. The residuals share two factors, and differ in their volatility.

    `alpha` is the standard deviation of the monthly alphas, over that of the residuals.
    """

    def has(feature):
        return design in (feature, "all")

    def shocks(count):
        if has("skewed"):
            return (4 - rng.gamma(4, size=(months, count))) / 2
        return rng.normal(size=(months, count))

    common = shocks(factors)
    errors = shocks(assets) + shocks(2) @ rng.normal(0, 0.5, (2, assets))
    if has("fat tails"):  # Student's, with 4 degrees of freedom and one scale for each month.
        scale = np.sqrt(2 / rng.chisquare(4, (months, 1)))
        common, errors = common * scale, errors * scale
    if has("changing volatility"):  # A wild spell, and more when the first factor moves.
        scale = np.ones((months, 1))
        start = rng.integers(months)
        scale[start : start + months // 8] = 3
        common, errors = common * scale, errors * scale * np.sqrt(0.5 + 0.5 * common[:, :1] ** 2)
    if has("autocorrelated"):
        errors[1:] += 0.1 * errors[:-1]
    returns_of_factors = 0.006 + 0.03 * common
    betas = rng.normal(0.3, 0.6, (factors, assets))
    residuals = (errors + alpha * rng.normal(size=assets)) * rng.uniform(0.01, 0.03, assets)
    return returns_of_factors @ betas + residuals, returns_of_factors
