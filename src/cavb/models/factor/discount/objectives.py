"""The pricing loss of Chen, Pelger and Zhu (2024), estimated without bias from samples of rows.

With M = 1 − F, the loss is the mean over stocks of |Σ_t M_t r_it g_it|² / (T_i T). That is a sum
over stocks, so the adversary can sample whole histories. For fixed instruments g it is also
M'QM, where Q has a row and a column for each month, so the weights can sample stocks within every
month. Sampling months instead would add the variance of the time mean to the loss.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Float32, Int, Int32

from cavb.models.networks.blocks import (
    BLOCK_ROWS,
    FIRST_ROW,
    MONTH,
    SIZE,
    Batch,
    Blocks,
    Rows,
    pad_rows,
)
from cavb.models.networks.layers import Weights
from cavb.models.networks.losses import observed_total
from cavb.models.networks.trainer import Objective, Players
from cavb.panel import Window

ABSENT = -1


def whole_months(window: Window) -> Int32[np.ndarray, "months 3"]:
    """A block of all its rows for each month, and empty blocks up to a round number of them."""
    months = np.array(window.months)
    offsets = window.panel.offsets
    sizes = (offsets[months + 1] - offsets[months]) * (window.moments.count > 0)
    blocks = np.column_stack([months, offsets[months], sizes])
    blocks[sizes == 0, FIRST_ROW] = window.rows.start
    padding = np.tile([months[0], window.rows.start, 0], (-len(months) % 16, 1))
    return np.concatenate([blocks, padding], dtype=np.int32)


def histories(window: Window) -> Int32[np.ndarray, "stocks months"]:
    """The row of each stock in each of `whole_months`, or `ABSENT` where it has no return."""
    rows, stocks, months = _cells(window)
    table = np.full((stocks.max() + 1, len(whole_months(window))), ABSENT, np.int32)
    table[stocks, months] = window.rows.start + rows
    return table


def _cells(window: Window) -> tuple[Int[np.ndarray, " returns"], ...]:
    """Each return's place among the window's rows, the stocks that have any, and the months."""
    rows = np.flatnonzero(~np.isnan(window.returns))
    stocks = window.panel.stocks[window.rows][rows]
    places = (np.bincount(stocks) > 0).cumsum() - 1
    return rows, places[stocks], np.arange(len(window)).repeat(window.moments.count)


def pricing_matrix(
    window: Window, instruments: Float[np.ndarray, "rows G"]
) -> Float32[np.ndarray, "months months"]:
    """Q, scaled so that the loss is one when M = 1."""
    rows, stocks, months = _cells(window)
    returns = (window.returns[rows] / np.sqrt(np.bincount(stocks))[stocks]).astype(np.float32)
    products = np.zeros((stocks.max() + 1, len(whole_months(window))), np.float32)
    matrix, cells = np.zeros((products.shape[1],) * 2), stocks * products.shape[1] + months
    for instrument in np.ascontiguousarray(instruments.T, np.float32):
        products.ravel()[cells] = returns * instrument[rows]
        matrix += products.T @ products
    return (matrix / matrix.sum()).astype(np.float32)


class Market(eqx.Module):
    """The rows, the macro history before each month, and the training months."""

    rows: Rows
    macro: Float[Weights, "panel_months past series"]
    months: Int[Weights, "months 3"]

    def gather(self, blocks: Blocks) -> tuple[Batch, Float[Weights, "blocks 1 past series"]]:
        return self.rows.gather(blocks), self.macro[blocks[:, MONTH], None]


class PricingLoss(Objective):
    """Trains K portfolios. The first is F; the others are there to rebuild the month's returns.

    A check is judged by F's validation Sharpe ratio and, with the weight `reconstruction`, by the
    share of the returns that all K rebuild. F alone can peak before the others have learned.
    """

    market: Market
    matrix: Float[Weights, "months months"]
    l1: float
    reconstruction: float
    sparsity: float
    sampled: int = eqx.field(static=True)

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        shape = batches, len(self.market.months), 2 * -(-self.sampled // 2)
        return rng.integers(2**30, size=shape, dtype=np.int32)

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        (network,), months = players, self.market.months
        sizes = jnp.asarray(months[:, SIZE, None])
        batch = self.market.rows.take(months[:, FIRST_ROW, None] + noise % sizes.clip(1), sizes > 0)
        history = self.market.macro[months[:, MONTH], None]
        weights, attention = network.attending(batch.characteristics, history)

        def halves(weights: Array) -> Float[Array, "2 months K"]:
            """Two independent estimates of each month's portfolio returns."""
            earned = weights * batch.returns[..., None]
            return earned.reshape(len(months), 2, -1, weights.shape[-1]).mean(axis=2).swapaxes(0, 1)

        first, second = 1 - halves(weights[..., :1])[..., 0]
        discount, error = (first + second) / 2, (first - second) / 2
        loss = discount @ self.matrix @ discount - self.matrix.diagonal() @ error**2
        loss += self.l1 * network.trunk.l1()
        shares = sizes / sizes.sum()
        if weights.shape[-1] > 1:
            weights = jnp.concatenate([stop_gradient(weights[..., :1]), weights[..., 1:]], axis=-1)
            loss -= self.reconstruction * _explained(weights, halves(weights), shares)
        if attention is not None:
            scales = shares / attention.shape[1] / (attention.sum(axis=-1) + 1e-12)
            mean = scales.ravel() @ attention.reshape(scales.size, -1)
            loss -= self.sparsity * (mean * jnp.log(mean + 1e-9)).sum()
        return loss

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        """By month: the summed products among the weights and the return, and the stocks."""
        batch, history = self.market.gather(blocks)
        weights = players[0](batch.characteristics, history) * batch.observed[..., None]
        columns = jnp.concatenate([weights, batch.returns[..., None]], axis=-1)
        products = (columns[..., None] * columns[..., None, :]).sum(axis=1)
        by_month = jnp.zeros((len(self.market.macro), *products.shape[1:])).at[blocks[:, MONTH]]
        return by_month.add(products), by_month.add(blocks[:, SIZE, None, None])

    def summarise(self, sums: Float[np.ndarray, "2 panel_months K+1 K+1"]) -> float:
        products, counts = sums[:, sums[1, :, 0, 0] > 0]
        earned, counts, pooled = products[:, -1, :-1], counts[:, 0, :1], products.sum(axis=0)
        returns = earned / counts
        # Against the root mean square it ranks checks as the Sharpe ratio does, and is bounded.
        loss = -returns[:, 0].mean() / np.sqrt((returns[:, 0] ** 2).mean() + 1e-30)
        if returns.shape[1] > 1 and np.isfinite(pooled).all():
            factors = returns @ np.linalg.pinv(pooled[:-1, :-1] / counts.sum())
            loss -= self.reconstruction * (factors * earned).sum() / (pooled[-1, -1] + 1e-30)
        return float(loss)


def _explained(
    weights: Float[Array, "months rows K"], halves: Float[Array, "2 months K"], shares: Array
) -> Float[Array, ""]:
    """The mean square of the returns' projection on the span of the portfolios' weights."""
    gram = jnp.einsum("trk,trj->kj", weights * shares[..., None], weights) / weights.shape[1]
    ridge = jnp.diag(1e-3 * gram.diagonal() + 1e-12)
    return ((halves[0] @ jnp.linalg.inv(gram + ridge)) * halves[1] * shares).sum()


class AdversaryLoss(Objective):
    """Trains the instruments to find what M misprices. A block's first entry is a stock."""

    market: Market
    histories: Int[Weights, "stocks months"]
    discount: Float[Weights, " months"]

    @classmethod
    def of(
        cls, market: Market, train: Window, discount: np.ndarray
    ) -> tuple["AdversaryLoss", np.ndarray]:
        """The objective and its blocks."""
        table = histories(train)
        padded = pad_rows(np.pad(table, ((0, len(train.panel.ids) - len(table)), (0, 0))), 512)
        blocks = np.arange(len(table), dtype=np.int32).repeat(3).reshape(-1, 3)
        return cls(market, padded, discount), blocks

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        rows, months = self.histories[blocks[:, 0]], self.market.months
        batch = self.market.rows.take(
            jnp.where(rows == ABSENT, months[0, FIRST_ROW], rows), rows != ABSENT
        )
        instruments = jnp.tanh(
            players[0](batch.characteristics, self.market.macro[months[:, MONTH]])
        )
        errors = ((self.discount * batch.returns)[..., None] * instruments).sum(axis=1)
        return -((errors**2).mean(axis=1) / batch.observed.sum(axis=1)).mean()


class BetaLoss(Objective):
    """The loadings are E[FF']⁻¹E[r·F | z], as in the paper, which regresses r·F on z.

    The squared error of r − β(z)'F has that same solution, without the noise of FF' about its mean.
    """

    market: Market
    factors: Float[Weights, "panel_months K"]
    l1: float

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        total, _ = self.score(players, blocks, noise)
        return total / (len(blocks) * BLOCK_ROWS) + self.l1 * players[0].trunk.l1()

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        (network,), (batch, history) = players, self.market.gather(blocks)
        factors = self.factors[blocks[:, MONTH]]
        fitted = network.trunk.dot(batch.characteristics, factors, network.shift(history))
        return observed_total((batch.returns - fitted) ** 2, batch.observed)
