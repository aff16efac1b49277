"""The one trainer: Adam with alternating players, averaged weights and early stopping."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int32

from cavb.models.base import Ending, TrainingStage
from cavb.models.networks import batched
from cavb.models.networks.blocks import SIZE, Blocks
from cavb.models.networks.schedule import TrainingSchedule, Watch
from cavb.models.networks.weights import Layout, flatten, unflatten

# One network for each player, which has its own loss and takes its step in turn.
Players = tuple[Any, ...]

_ADAM = optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam())
_AVERAGING = 0.98


class Objective(eqx.Module):
    """What to minimise, with the data it needs as fields. Numbers in them do not recompile."""

    validation_chunk: ClassVar[tuple[int, int]] = 16, 32  # Batches, and blocks in each.
    # Checkpoints are compared on the same rows, so about 100,000 of them tell the better one.
    validation_blocks: ClassVar[int] = 1536

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        """Random draws, with a leading axis over batches.

        They are made on the host: they compile to nothing and are the same on every device.
        """
        return None

    @abstractmethod
    def loss(
        self, player: int, players: Players, blocks: Blocks, noise: Any
    ) -> Float[Array, ""]: ...

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        """A batch's total validation loss and its weight, which are summed over the batches."""
        raise NotImplementedError

    def summarise(self, sums: Float[np.ndarray, "2 ..."]) -> float:
        """The validation loss, from those sums."""
        return float(sums[0] / sums[1])


class _State(NamedTuple):
    weights: tuple[Any, ...]
    averages: tuple[Any, ...]
    moments: tuple[Any, ...]


@dataclass
class Trainer:
    """Runs the stages of one fit and records how each ended.

    A stage named in `fixed_epochs` trains for that long and ignores the validation blocks.
    So does one that has none, for `max_steps`.
    """

    rng: np.random.Generator
    fixed_epochs: Mapping[str, float] = field(default_factory=dict)
    stages: list[TrainingStage] = field(default_factory=list)

    def train(
        self,
        name: str,
        objective: Objective,
        players: Players,
        blocks: tuple[Int32[np.ndarray, "train 3"], Int32[np.ndarray, "validation 3"]],
        schedule: TrainingSchedule,
        incumbent: Players | None = None,
    ) -> Players:
        """An `incumbent` is returned instead, unless the stage beats it in validation."""
        batched.begin_stage()
        if incumbent and self.fixed_epochs and not self.fixed_epochs.get(name):
            return incumbent
        began = time.perf_counter()
        order, draws, held_draws = self.rng.spawn(3)
        train, held = blocks[0], _held_out(objective, blocks[1], schedule, held_draws)
        layouts, weights = zip(*map(flatten, players), strict=True)
        state = _State(weights, weights, tuple(map(_zero_moments, weights)))
        steps_per_epoch = len(train) / schedule.batch_blocks
        fixed = name in self.fixed_epochs or not held
        limit = round(self.fixed_epochs.get(name, 0) * steps_per_epoch) or schedule.max_steps
        watch = Watch(name, schedule, opening=_validate(objective, layouts, weights, held))
        ending: Ending = "ran its steps" if fixed else "hit its limit"
        rate, steps = schedule.learning_rate, 0
        best, best_step, bar = weights, 0, np.inf
        if incumbent:
            best = tuple(flatten(player)[1] for player in incumbent)
            bar = _validate(objective, layouts, best, held)
        cools_from = limit / (1 + schedule.cooling) if fixed else np.inf
        for batches in _shuffled(train, schedule, order):
            noise = objective.noise(draws, *batches.shape[:2])
            rates = np.full(len(batches), rate, np.float32)
            if cools_from < limit:
                rates *= np.interp(steps + np.arange(len(batches)), [cools_from, limit], [1, 0])
            state, losses = batched.call(
                _advance, layouts, objective, state, rates, batches, noise, trains=True
            )
            steps += len(batches)
            watch.record(
                np.asarray(losses).tolist(), _validate(objective, layouts, state.averages, held)
            )
            if fixed or (watch.at_best and watch.scores[-1] < bar):
                best, best_step = state.averages, steps
            if ending == "hit its limit" and watch.stale >= schedule.patience:
                ending, cools_from = "stopped early", steps
                limit = min(limit, round(steps * (1 + schedule.cooling)))
            if steps >= limit:
                break
            if ending == "hit its limit" and watch.stale and watch.stale % schedule.cut_every == 0:
                rate /= 3
        watch.reject_divergence()
        seconds, epochs = time.perf_counter() - began, steps / steps_per_epoch
        curves = watch.losses, watch.scores if held else [], watch.adversary_losses
        self.stages.append(TrainingStage(name, ending, steps, best_step, epochs, seconds, *curves))
        return tuple(map(unflatten, layouts, jax.device_get(best)))

    def sums(
        self, objective: Objective, players: Players, blocks: Int32[np.ndarray, "blocks 3"]
    ) -> Float[np.ndarray, "2 ..."]:
        """The objective's `score` over all these blocks, by the code compiled for validation."""
        layouts, weights = zip(*map(flatten, players), strict=True)
        return _summed(objective, layouts, weights, _in_chunks(objective, blocks, self.rng))


def _zero_moments(weights: np.ndarray) -> Any:
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_ADAM.init, weights))


def _shuffled(
    blocks: Int32[np.ndarray, "blocks 3"], schedule: TrainingSchedule, rng: np.random.Generator
) -> Iterator[Int32[np.ndarray, "steps batch 3"]]:
    """Epoch after epoch in random order, cut into the batches between two checks."""
    needed, queue = schedule.check_every * schedule.batch_blocks, np.empty(0, int)
    while True:
        epochs = -((len(queue) - needed) // len(blocks))
        queue = np.concatenate([queue, *(rng.permutation(len(blocks)) for _ in range(epochs))])
        yield blocks[queue[:needed]].reshape(schedule.check_every, schedule.batch_blocks, 3)
        queue = queue[needed:]


def _held_out(
    objective: Objective,
    blocks: Int32[np.ndarray, "blocks 3"],
    schedule: TrainingSchedule,
    rng: np.random.Generator,
) -> list[tuple[Int32[np.ndarray, "batches batch 3"], Any]]:
    """Some validation blocks in chunks of one shape, each with noise that every check shares."""
    if not len(blocks):
        return []
    most = round(schedule.validation_share * objective.validation_blocks)
    return _in_chunks(objective, blocks[np.sort(rng.permutation(len(blocks))[:most])], rng)


def _in_chunks(
    objective: Objective, blocks: Int32[np.ndarray, "blocks 3"], rng: np.random.Generator
) -> list[tuple[Int32[np.ndarray, "batches batch 3"], Any]]:
    shape = objective.validation_chunk
    padded = np.pad(blocks, ((0, -len(blocks) % math.prod(shape)), (0, 0)), mode="edge")
    padded[len(blocks) :, SIZE] = 0
    return [(chunk, objective.noise(rng, *shape)) for chunk in padded.reshape(-1, *shape, 3)]


def _validate(
    objective: Objective, layouts: tuple[Layout, ...], weights: tuple[Any, ...], held: list[Any]
) -> float:
    return objective.summarise(_summed(objective, layouts, weights, held)) if held else 0.0


def _summed(
    objective: Objective, layouts: tuple[Layout, ...], weights: tuple[Any, ...], chunks: list[Any]
) -> Float[np.ndarray, "2 ..."]:
    score = partial(batched.call, _score, layouts, objective, weights, trains=False)
    return np.array([score(*chunk) for chunk in chunks], np.float64).sum(axis=0)


def _score(
    layouts: tuple[Layout, ...], objective: Objective, weights: tuple, batches: Array, noise: Any
) -> Array:
    """The sums over the batches, but for those at the end that are all padding."""
    players = tuple(map(unflatten, layouts, weights))

    @jax.jit  # So that it is traced only once.
    def sums(place: Array) -> Array:
        batch = jax.tree.map(lambda each: jnp.asarray(each)[place], (batches, noise))
        return jnp.array(objective.score(players, *batch))

    used = batches[:, :, SIZE].any(axis=1).sum(dtype=jnp.int32)
    nothing = jnp.zeros(jax.eval_shape(sums, used).shape)
    return jax.lax.fori_loop(0, used, lambda place, total: total + sums(place), nothing)


def _advance(
    layouts: tuple[Layout, ...],
    objective: Objective,
    state: _State,
    learning_rates: Float[Array, " steps"],
    batches: Array,
    noise: Any,
) -> tuple[_State, Float[Array, " players"]]:
    """All the steps between two checks, and each player's mean loss over them."""

    def loss(own: Array, player: int, weights: list[Array], batch: tuple[Array, Any]) -> Array:
        weights = [*weights[:player], own, *weights[player + 1 :]]
        return objective.loss(player, tuple(map(unflatten, layouts, weights)), *batch)

    def step(state: _State, given: tuple[Array, tuple[Array, Any]]) -> tuple[_State, Array]:
        learning_rate, batch = given
        weights, averages, moments = map(list, state)
        losses = []
        for player in range(len(weights)):
            value, slope = jax.value_and_grad(loss)(weights[player], player, weights, batch)
            update, moments[player] = _ADAM.update(slope, moments[player])
            weights[player] -= learning_rate * update
            # The average is short at first, so that it soon forgets the random start.
            steps = optax.tree.get(moments[player], "count")
            share = jnp.maximum(1 - _AVERAGING, 9 / (steps + 9))
            averages[player] += share * (weights[player] - averages[player])
            losses.append(value)
        return _State(tuple(weights), tuple(averages), tuple(moments)), jnp.stack(losses)

    state, losses = jax.lax.scan(step, state, (learning_rates, (batches, noise)))
    return state, losses.mean(axis=0)
