"""Tasks and their results as bytes, between the caller and its own cluster. None goes to a file.

A user's own code travels with the task, since a worker may lack it or hold an older version.
Installed libraries are only named, and must have the same version at both ends.
"""

import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from cavb.fingerprint import versions

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class _NotingPickler(cloudpickle.Pickler):
    """Notes the classes that it meets, and the versions of the libraries."""

    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.classes: list[type] = []
        self.libraries: dict[str, str] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            self.classes.append(value)
        if isinstance(value, type | FunctionType | ModuleType):
            module = value.__name__ if isinstance(value, ModuleType) else value.__module__
            package = str(module).partition(".")[0]
            if _version(package) and not _is_users(sys.modules[package]):
                self.libraries[package] = _version(package)
        return super().reducer_override(value)


def pack_task(task: Any) -> tuple[bytes, list[type]]:
    """The bytes, and the classes in them, which `unpack_result` needs."""
    pickler = _NotingPickler(file := BytesIO())
    pickler.dump(task)
    classes = list(pickler.classes)
    pickler.dump((classes, dict(pickler.libraries)))
    return file.getvalue(), classes


def unpack_task(packed: bytes) -> tuple[Any, list[type]]:
    """The task, and this worker's copies of its classes, which `pack_result` needs."""
    unpickler = pickle.Unpickler(BytesIO(packed))
    task, (classes, libraries) = unpickler.load(), unpickler.load()
    for package, version in libraries.items():
        if _version(package) != version:
            raise ImportError(f"it has {package} {_version(package)}, and the caller has {version}")
    return task, classes


def pack_result(result: Any, classes: list[type]) -> bytes:
    """The task's classes go back as their places in the list.

    Sent whole, they would overwrite the user's own, whose methods would then no longer see later
    changes to a notebook's variables.
    """
    places = {id(each): place for place, each in enumerate(classes)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return places.get(id(value))

    Pickler(file := BytesIO()).dump(result)
    return file.getvalue()


def unpack_result(packed: bytes, classes: list[type]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> type:
            return classes[place]

    return Unpickler(BytesIO(packed)).load()


@contextmanager
def sending_users_code() -> Iterator[None]:
    """Within it, what the user's own modules define is sent whole, as a notebook's always is."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if _is_users(module) and module.__name__ == name and name not in already
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: object) -> bool:
    """Whether it is a Python file that is no part of Python, cavb or an installed library."""
    if not isinstance(module, ModuleType):
        return False
    name, file = (str(vars(module).get(each)) for each in ("__name__", "__file__"))
    installed = file.startswith(_STANDARD_LIBRARY) or re.search("(site|dist)-packages", file)
    return file.endswith(".py") and not installed and name.partition(".")[0] not in versions()


def _version(package: str) -> str:
    version = getattr(sys.modules.get(package), "__version__", "")
    return version if isinstance(version, str) else ""
