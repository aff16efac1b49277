"""The cores that one fit may use, where a run has more cores than fits left."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

_cores = ContextVar("cores", default=1)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    token = _cores.set(count)
    try:
        yield
    finally:
        _cores.reset(token)


def shared_out(
    here: Mapping[str, Callable[[], Result]], anywhere: Mapping[str, Callable[[], Result]]
) -> dict[str, Result]:
    """Each part's result. A part has one thread, so the number of cores changes none of them.

    JAX's settings belong to a thread, so parts that use it must run `here`. This thread then takes
    any others that no spare core has begun.
    """
    if _cores.get() == 1:
        return {name: part() for name, part in {**here, **anywhere}.items()}
    spare = ThreadPoolExecutor(_cores.get() - 1)
    try:
        futures = {name: spare.submit(part) for name, part in anywhere.items()}
        found = {name: part() for name, part in here.items()}
        found |= {name: anywhere[name]() for name in anywhere if futures[name].cancel()}
        return {name: each.result() for name, each in futures.items() if name not in found} | found
    finally:
        spare.shutdown(cancel_futures=True)
