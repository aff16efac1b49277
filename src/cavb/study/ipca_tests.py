"""Kelly, Pruitt and Su's tests of an IPCA model: for alpha, and for each characteristic."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float64

from cavb.errors import require
from cavb.models.factor.ipca import IPCA
from cavb.models.linear.als import regress
from cavb.models.linear.bootstrap import influence, p_values, student_multipliers
from cavb.panel import Window

MAX_DRAWS = 100_000
MAX_WEIGHTS = 4_000  # The Hessian has a row and a column for each entry of Γ.
# The K-th factor must explain this many times what noise would. Below, the tests reject too often.
LEAST_STRENGTH = 2


@dataclass(frozen=True)
class Verdict:
    """`statistic` is the sum of squares of the entries of Γ that the null hypothesis makes zero.

    `p_value` is None where the test is not valid.
    """

    test: str
    statistic: float
    p_value: float | None


def run_tests(model: IPCA, window: Window, draws: int, seed: int) -> list[Verdict]:
    """The test for alpha, and then one for each column. All are in sample, on the whole window."""
    require(1 <= draws <= MAX_DRAWS, f"draws cannot be {draws}. Make it 1 to {MAX_DRAWS:,}.")
    unrestricted, restricted = (replace(model, alpha=each, refit=False) for each in (True, False))
    unrestricted.check(window, window)
    used = np.append(window.columns, model.constant)
    moments = window.moments.select(window.columns, model.constant)
    moments = moments[moments.count > 0]
    require(
        used.sum() * (model.k + 1) <= MAX_WEIGHTS,
        f"The tests are limited to {MAX_WEIGHTS:,} characteristics × (K + 1). Use fewer of either.",
    )
    require(
        len(moments.count) >= 5 * (model.k + 1),
        f"Testing {model.k} factors needs {5 * (model.k + 1)} months of returns, and there are "
        f"{len(moments.count)}.\nAsk for fewer with --factors, or use a longer history.",
    )
    moments = replace(moments, products=moments.zz)  # The bootstrap reads all of it many times.
    multipliers = student_multipliers(np.random.default_rng(seed), draws, len(moments.count))
    names = [
        name for name, kept in zip([*window.panel.names, "constant"], used, strict=True) if kept
    ]

    gamma = unrestricted.fit(window, window, seed).arrays["gamma"][used]
    alphas = gamma[None, :, -1], influence(gamma, moments, model.k)[:, None, :, -1]
    gamma = restricted.fit(window, window, seed).arrays["gamma"]
    # Γ'Γ = I makes some rows large even if the last factor is fitted to noise.
    valid = last_factor_strength(restricted, gamma, window) >= LEAST_STRENGTH
    rows = gamma[used], influence(gamma[used], moments, model.k)
    return [
        Verdict(label, float(estimate @ estimate), float(p) if shown else None)
        for labels, (estimates, influences), shown in (
            (["alpha"], alphas, True),
            (names, rows, valid),
        )
        for label, estimate, p in zip(
            labels, estimates, p_values(estimates, influences, multipliers), strict=True
        )
    ]


def last_factor_strength(model: IPCA, gamma: Float64[np.ndarray, "L K"], window: Window) -> float:
    """What the K-th factor adds to the variation explained, over what it would add on noise."""
    explained = _explained(gamma, window)
    gain = explained.sum()
    if model.k > 1:
        fewer = replace(model, k=model.k - 1).fit(window, window, 0)
        gain -= _explained(fewer.arrays["gamma"], window).sum()
    spare = window.moments.count - model.k
    residual = window.panel.squares[window.months] - explained
    variances = (residual / spare.clip(min=1) * (spare > 0)).clip(min=1e-20)
    # The largest eigenvalue of pure noise (Marchenko and Pastur), in the directions that the other
    # factors leave. A few turbulent months count as a shorter sample.
    directions = window.columns.sum() + model.constant - model.k + 1
    months = variances.sum() ** 2 / (variances @ variances)
    return float(gain / (variances.sum() * (1 + np.sqrt(directions / months)) ** 2))


def _explained(gamma: Float64[np.ndarray, "L K"], window: Window) -> Float64[np.ndarray, " months"]:
    """By how much the factors lower each month's sum of squared returns."""
    factors = regress(gamma, window.moments, gamma.shape[1])
    return (factors * (window.moments.zr @ gamma)).sum(axis=1)
