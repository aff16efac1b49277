"""The multilayer perceptron of Kelly, Kuznetsov, Malamud and Xu (2025): a network gives weights."""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32

from cavb.errors import require
from cavb.models.base import Fitted
from cavb.models.forecast.scaling import monthly_means
from cavb.models.forecast.sdf import FittedSDF, SDFModel
from cavb.models.networks.blocks import (
    FIRST_ROW,
    MONTH,
    SIZE,
    Batch,
    Blocks,
    Rows,
    map_rows,
    row_blocks,
)
from cavb.models.networks.layers import Trunk, Weights
from cavb.models.networks.model import FittedNetwork
from cavb.models.networks.schedule import TrainingSchedule
from cavb.models.networks.trainer import Objective, Players, Trainer
from cavb.models.networks.weights import named_arrays
from cavb.panel import Past, Window

# Beyond this, positions within a large month would overflow 32 bits.
MOST_SAMPLED = 8192


class DiscountLoss(Objective):
    """The mean of (1 − R)², with a penalty on the squares of the network's weights.

    The square of one sample's estimate would be too large by that estimate's variance, and so
    penalise every position. The product of two independent samples' estimates has no such bias.
    A training block is a whole month, and a validation block is a few of a month's rows.
    """

    validation_blocks: ClassVar[int] = 2**31  # A Sharpe ratio needs every stock.

    rows: Rows
    # For each month: the mean return in the units of `rows`, and 1 / √N.
    means: Float[Weights, " panel_months"]
    scales: Float[Weights, " panel_months"]
    penalty: float
    sampled: int = eqx.field(static=True)

    @classmethod
    def of(cls, train: Window, seen: Window, penalty: float, sampled: int) -> "DiscountLoss":
        """`seen` has the training months and any that are scored."""
        rows, stocks = Rows.of(train), seen.moments.count.clip(1)
        means = seen.table(monthly_means(seen) / rows.scale)
        return cls(rows, means, seen.table(stocks**-0.5), penalty, sampled)

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        return rng.integers(2**30, size=(batches, blocks, 2, self.sampled), dtype=np.int32)

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        (network,), sizes = players, blocks[:, SIZE, None, None]
        # A sample takes one stock from each of `sampled` equal parts of the month, which is less
        # noisy than drawing from all of it, and gives every stock the same chance.
        places = (jnp.arange(self.sampled) * sizes + noise % sizes) // self.sampled
        rows = blocks[:, FIRST_ROW, None] + places.reshape(len(blocks), -1)
        earned = self._earned(network, self.rows.take(rows, np.True_), blocks)
        discount = 1 - (earned.reshape(places.shape) * sizes).mean(axis=-1)
        squares = sum((weights**2).sum() for weights in jax.tree.leaves(network.layers))
        return (discount[:, 0] * discount[:, 1]).mean() + self.penalty * squares

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        """Each month's return, and its number of stocks."""
        earned = self._earned(players[0], self.rows.gather(blocks), blocks).sum(axis=1)
        by_month = jnp.zeros(len(self.means)).at[blocks[:, MONTH]]
        return by_month.add(earned), by_month.add(blocks[:, SIZE])

    def summarise(self, sums: Float[np.ndarray, "2 panel_months"]) -> float:
        """The loss at the best positive leverage, which falls as the Sharpe ratio rises."""
        returns = sums[0, sums[1] > 0]
        return float(1 - returns.mean() * abs(returns.mean()) / ((returns**2).mean() + 1e-30))

    def _earned(self, network: Trunk, batch: Batch, blocks: Blocks) -> Float[Array, "blocks rows"]:
        """What each stock adds to R."""
        months = blocks[:, MONTH, None]
        returns = jnp.where(batch.observed, batch.returns - self.means[months], 0)
        return network(batch.characteristics)[..., 0] * returns * self.scales[months]


def _network(
    rng: np.random.Generator, columns: Bool[np.ndarray, " P"], hidden: tuple[int, ...]
) -> Trunk:
    """It starts by holding nothing. Its output has no constant, which centring would remove."""
    network = Trunk(rng, columns, [*hidden, 1], last_gain=0)
    return eqx.tree_at(lambda each: each.layers[-1].bias, network, None)


_apply = jax.jit(Trunk.__call__)


class FittedSDFNet(FittedSDF, FittedNetwork):
    def signal(self, past: Past) -> Float[np.ndarray, " N"]:
        return map_rows(_apply, self.network, past.characteristics)[:, 0]

    def _skeleton(self, rng: np.random.Generator) -> Trunk:
        return _network(rng, self.arrays["columns"], cast(SDFNet, self.model).hidden)


@dataclass(frozen=True, kw_only=True)
class SDFNet(SDFModel):
    """A step sees `batch_rows` rows: two samples of stocks in each of `batch_months` months.

    The validation Sharpe ratio is checked every `check_every` steps, and training stops once
    `patience` checks in a row fail to raise it.
    """

    description = "A discount factor whose stock weights come from a neural network"
    pipeline: ClassVar[dict[str, Any]] = {"seeds": 3}
    compiled = True

    hidden: tuple[int, ...] = (48,)
    penalties: tuple[float, ...] = (0.01, 0.03, 0.1)
    learning_rate: float = 1e-3
    batch_rows: int = 4096
    batch_months: int = 8
    check_every: int = 50
    patience: int = 6
    max_steps: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("hidden", "learning_rate", "batch_rows", "batch_months")
        self._require_positive("check_every", "patience", "max_steps")
        self._require_positive("penalties", or_zero=True)
        require(
            self.sampled <= MOST_SAMPLED,
            f"batch_rows = {self.batch_rows} samples more than {MOST_SAMPLED:,} stocks of a month "
            "at once.\nLower it, or raise batch_months.",
        )

    @property
    def sampled(self) -> int:
        """The stocks in one sample."""
        return -(-self.batch_rows // (2 * self.batch_months))

    @property
    def caveat(self) -> str:
        return "learns from samples of each month's stocks, with weights that sum to zero"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedSDFNet

    def _candidates(self, train: Window, held_out: Window, seed: int) -> list[FittedSDF]:
        blocks = row_blocks(held_out)
        seen = train.through(held_out)
        return [self._train(train, seen, blocks, seed, penalty) for penalty in self.penalties]

    def _repeat(self, train: Window, seed: int, tuned: dict[str, Any]) -> FittedSDF:
        """With no months to stop on, it runs as many epochs as served any candidate best."""
        none = np.zeros((0, 3), np.int32)
        return self._train(train, train, none, seed, tuned["penalty"], tuned.get("epochs"))

    def _train(
        self,
        train: Window,
        seen: Window,
        held_out: Int32[np.ndarray, "blocks 3"],
        seed: int,
        penalty: float,
        epochs: float | None = None,
    ) -> FittedSDF:
        objective = DiscountLoss.of(train, seen, penalty, self.sampled)
        name = "weights" if not len(held_out) else f"penalty {penalty:g}"
        trainer = Trainer(np.random.default_rng(seed), {name: epochs} if epochs else {})
        start = _network(trainer.rng, train.columns, self.hidden)
        every = min(self.check_every, self.max_steps)
        schedule = TrainingSchedule(
            self.learning_rate, self.batch_months, every, self.patience, self.max_steps
        )
        blocks = whole_months(train), held_out
        (network,) = trainer.train(name, objective, (start,), blocks, schedule)
        (stage,) = trainer.stages
        info = {"penalty": penalty, "epochs": stage.epochs * stage.best_step / stage.steps}
        arrays = named_arrays(network) | {"columns": train.columns}
        return FittedSDFNet(self, arrays, (stage,), info)


def whole_months(window: Window) -> Int32[np.ndarray, "months 3"]:
    """A block of all its rows for each month with two returns or more."""
    months, offsets = np.array(window.months)[window.moments.count > 1], window.panel.offsets
    sizes = offsets[months + 1] - offsets[months]
    return np.column_stack([months, offsets[months], sizes]).astype(np.int32)
