"""What tells one version of some code from another."""

import ast
import hashlib
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_ROOT = Path(__file__).parent
_LIBRARIES = ("numpy", "scipy", "jax", "jaxlib", "equinox", "optax", "lightgbm", "polars")
_READERS = ("pandas", "pyarrow", "pyreadstat", "python-calamine")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("cavb", *_LIBRARIES)}


@cache
def package_digest() -> str:
    """Of every byte of cavb's code."""
    sources = sorted(_ROOT.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def installed_code() -> list[str]:
    """All the code that reads a file or works on it: cavb's, Python's and the libraries'."""
    readers = [_version_if_any(name) for name in _READERS]
    return [package_digest(), sys.version, *versions().values(), *readers]


def _version_if_any(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return ""


@cache
def code_digest(module: str) -> str:
    """Of one of cavb's modules and all of cavb that it imports, directly or not.

    Comments, docstrings and layout are no part of it.
    """
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name], imported = _parsed(name)
            waiting += imported
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    """A module's syntax tree as text, and the modules of cavb that it imports."""
    path = _source(module)
    tree, imported = ast.parse(path.read_bytes() if path else ""), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [str(node.module), *(f"{node.module}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node, clean=False) else node.body
    return ast.dump(tree), [name for name in imported if _source(name)]


def _source(module: str) -> Path | None:
    package, *parts = module.split(".")
    place = _ROOT.joinpath(*parts)
    files = (place / "__init__.py", place.with_suffix(".py")) if package == "cavb" else ()
    return next((path for path in files if path.is_file()), None)
