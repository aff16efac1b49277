"""A network's weights as one vector, for training, and as named arrays, for storing."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float32

Network = TypeVar("Network")


class Layout(NamedTuple):
    structure: Any
    shapes: tuple[tuple[int, ...], ...]


def flatten(network: Any) -> tuple[Layout, Float32[np.ndarray, " weights"]]:
    """An optimiser's step on one vector is a few operations, not a few for every layer."""
    leaves, structure = jax.tree.flatten(network)
    vector = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=np.float32)
    return Layout(structure, tuple(np.shape(leaf) for leaf in leaves)), vector


def unflatten(layout: Layout, vector: Any) -> Any:
    ends = np.cumsum([math.prod(shape) for shape in layout.shapes])
    parts = (np if isinstance(vector, np.ndarray) else jnp).split(vector, ends[:-1])
    pairs = zip(parts, layout.shapes, strict=True)
    return layout.structure.unflatten([part.reshape(shape) for part, shape in pairs])


def named_arrays(network: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(network)}


def with_arrays(network: Network, arrays: Mapping[str, np.ndarray]) -> Network:
    """`network` on the device, with each weight replaced by the array of its name."""
    return jax.device_put(jax.tree.map_with_path(lambda path, _: arrays[_name(path)], network))


def _name(path: Any) -> str:
    return "network." + jax.tree_util.keystr(path, simple=True, separator=".")
