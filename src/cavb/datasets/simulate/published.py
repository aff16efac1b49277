"""The simulation designs of published papers. Their returns can fall below −100%."""

from typing import Literal

import numpy as np
import polars as pl
from jaxtyping import Float

from cavb.datasets.simulate.simulation import Simulation, check_size, dates


def simulate_gkx(
    loadings: Literal["linear", "nonlinear"],
    stocks: int,
    months: int,
    characteristics: int,
    seed: int,
) -> Simulation:
    """Gu, Kelly and Xiu (2021): three factors, which are the first three of 50 observed
    portfolios plus noise, and loadings on the first three characteristics."""
    check_size(stocks, months, characteristics, 3, seed)
    rng = np.random.default_rng(seed)
    persistence = rng.uniform(0.9, 1, characteristics)
    states = rng.standard_normal((months + 1, stocks, characteristics))
    for t in range(1, months + 1):
        states[t] += persistence * states[t - 1]
    ranks = 2 * (states.argsort(axis=1).argsort(axis=1) + 1) / (stocks + 1) - 1
    c1, c2, c3 = np.moveaxis(ranks[:-1, :, :3], -1, 0)
    betas = (
        (1.2 * c1, c2, 0.8 * c3)
        if loadings == "linear"
        else (c1**2, 2 * c1 * c2, 0.6 * np.sign(c3))
    )
    portfolios = rng.normal(0.03, 0.1, (months, 50))
    factors = portfolios[:, :3] + rng.normal(0, 0.01, (months, 3))
    errors = 0.1 * rng.standard_t(5, (months, stocks))
    observed = pl.DataFrame({"date": dates(months)[1:]} | _named("x", portfolios))
    return _balanced(ranks, np.stack(betas, axis=-1), factors, np.full(3, 0.03), errors, observed)


def simulate_cpz(stocks: int, months: int, characteristics: int, seed: int) -> Simulation:
    """Chen, Pelger and Zhu (2024): one factor with a monthly Sharpe ratio of one, whose loading
    is the product of the first two characteristics. Any others are useless."""
    check_size(stocks, months, characteristics, 2, seed)
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((months + 1, stocks, characteristics))
    premium = np.sqrt([0.1])
    factors = rng.normal(premium, np.sqrt(0.1), (months, 1))
    errors = rng.standard_normal((months, stocks))
    return _balanced(values, values[:-1, :, :1] * values[:-1, :, 1:2], factors, premium, errors)


def _named(prefix: str, values: Float[np.ndarray, "*rows columns"]) -> dict[str, np.ndarray]:
    return {f"{prefix}{j + 1}": values[..., j].ravel() for j in range(values.shape[-1])}


def _balanced(
    characteristics: Float[np.ndarray, "months+1 N P"],
    loadings: Float[np.ndarray, "months N K"],
    factors: Float[np.ndarray, "months K"],
    premia: Float[np.ndarray, " K"],
    errors: Float[np.ndarray, "months N"],
    portfolios: pl.DataFrame | None = None,
) -> Simulation:
    months, stocks = errors.shape
    fitted = (loadings @ factors[..., None]).ravel()
    month, ids = np.repeat(dates(months), stocks), np.tile(np.arange(1, stocks + 1), months + 1)
    returns = np.concatenate([np.full(stocks, np.nan), fitted + errors.ravel()])
    columns = {"date": month, "id": ids, "ret": returns} | _named("c", characteristics)
    truth = {"month": month[stocks:], "id": ids[stocks:], "fitted": fitted}
    truth["forecast"] = (loadings @ premia).ravel()
    return Simulation(
        pl.DataFrame(columns, nan_to_null=True), pl.DataFrame(truth), len(premia), portfolios
    )
