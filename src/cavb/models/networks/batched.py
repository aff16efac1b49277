"""Several fits side by side in one compiled call, since one alone leaves a GPU nearly idle.

Each fit runs its usual code in a thread of its own. When all are waiting on a compiled function,
those that wait on the same one are stacked and mapped with `vmap`. Spare lanes repeat the first,
so there is one shape to compile, and a fit's numbers do not depend on its neighbours.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import jax
import numpy as np

Result = TypeVar("Result")

_lane = threading.local()


@dataclass(frozen=True, eq=False)
class _Call:
    """Lanes that are behind go first, by `turn`, so that all stay in step."""

    turn: tuple[int, bool]
    function: Callable[..., Any]
    static: Hashable
    leaves: list[Any]
    structure: Any
    answer: Future = field(default_factory=Future)

    @property
    def kind(self) -> tuple:
        """Arrays on the device are the panel's, which all lanes share."""
        shapes = (id(x) if isinstance(x, jax.Array) else np.shape(x) for x in self.leaves)
        return self.function, self.static, self.structure, *shapes


def begin_stage() -> None:
    _lane.stage = getattr(_lane, "stage", 0) + 1


def call(function: Callable[..., Any], static: Hashable, *arguments: Any, trains: bool) -> Any:
    """`function(static, *arguments)`, compiled, and with the other lanes if this thread is one."""
    if not hasattr(_lane, "calls"):
        return _alone(function)(static, *arguments)
    waiting = _Call((_lane.stage, trains), function, static, *jax.tree.flatten(arguments))
    _lane.calls.put(waiting)
    return waiting.answer.result()


def side_by_side(fits: Sequence[Callable[[], Result]], width: int) -> list[Result]:
    """The results of up to `width` fits. Fewer share a call once the device runs out of memory."""
    calls: SimpleQueue[_Call | None] = SimpleQueue()

    def run(fit: Callable[[], Result]) -> Result:
        _lane.calls, _lane.stage = calls, 0
        try:
            return fit()
        finally:
            calls.put(None)

    with ThreadPoolExecutor(len(fits)) as threads:
        results = [threads.submit(run, fit) for fit in fits]
        busy, waiting = len(fits), list[_Call]()
        while True:
            waiting += filter(None, [calls.get() for _ in range(busy)])
            if not waiting:
                break
            kind = min(waiting, key=lambda each: each.turn).kind
            group = [each for each in waiting if each.kind == kind]
            busy, waiting = len(group), [each for each in waiting if each not in group]
            width = _answer_all(group, width)
    return [result.result() for result in results]


def _answer_all(group: list[_Call], width: int) -> int:
    """Answers `width` calls at a time, halving that until they fit. Gives the width it came to."""
    while group:
        try:
            _answer(group[:width], width)
        except Exception as error:
            if width > 1 and "RESOURCE_EXHAUSTED" in str(error):
                width //= 2
                continue
            for each in group[:width]:
                each.answer.set_exception(error)
        group = group[width:]
    return width


def _answer(group: list[_Call], width: int) -> None:
    first = group[0]
    lanes = zip(*(each.leaves for each in group + [first] * (width - len(group))), strict=True)
    axes = tuple(None if isinstance(leaf, jax.Array) else 0 for leaf in first.leaves)
    stacked = [
        each[0] if axis is None else np.stack(each) for each, axis in zip(lanes, axes, strict=True)
    ]
    outputs = jax.device_get(_mapped(first.function, first.static, first.structure, axes)(*stacked))
    for lane, each in enumerate(group):
        each.answer.set_result(jax.tree.map(partial(np.take, indices=lane, axis=0), outputs))


@cache
def _alone(function: Callable[..., Any]) -> Callable[..., Any]:
    # On a CPU, the higher levels take a quarter longer to compile, and run no faster.
    options = {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else {}
    return jax.jit(function, static_argnums=0, compiler_options=options)


@cache
def _mapped(
    function: Callable[..., Any], static: Hashable, structure: Any, axes: tuple[int | None, ...]
) -> Callable[..., Any]:
    return jax.jit(jax.vmap(lambda *leaves: function(static, *structure.unflatten(leaves)), axes))
