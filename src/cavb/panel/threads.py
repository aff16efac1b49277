"""Independent pieces of NumPy work, shared among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_threads(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """As `map`. Past eight threads, Python's lock and the memory's speed leave nothing to gain."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        return list(threads.map(function, *arguments))
