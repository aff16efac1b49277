"""Kelly, Pruitt and Su's tests of an IPCA model: for alpha, and for each characteristic."""

from dataclasses import dataclass, replace

import numpy as np

from cavb.errors import require
from cavb.models.factor.ipca import IPCA
from cavb.models.linear.bootstrap import influence, p_values, student_multipliers
from cavb.panel import Window

MAX_DRAWS = 100_000
MAX_WEIGHTS = 4_000  # The Hessian has a row and a column for each entry of Γ.


@dataclass(frozen=True)
class Verdict:
    """`statistic` is the sum of squares of the entries of Γ that the null hypothesis makes zero."""

    test: str
    statistic: float
    p_value: float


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
    multipliers = student_multipliers(np.random.default_rng(seed), draws, len(moments.count))
    names = [
        name for name, kept in zip([*window.panel.names, "constant"], used, strict=True) if kept
    ]

    gamma = unrestricted.fit(window, window, seed).arrays["gamma"][used]
    alphas = gamma[None, :, -1], influence(gamma, moments, model.k)[:, None, :, -1]
    gamma = restricted.fit(window, window, seed).arrays["gamma"][used]
    rows = gamma, influence(gamma, moments, model.k)
    return [
        Verdict(label, float(estimate @ estimate), float(p))
        for labels, (estimates, influences) in ((["alpha"], alphas), (names, rows))
        for label, estimate, p in zip(
            labels, estimates, p_values(estimates, influences, multipliers), strict=True
        )
    ]
