"""An extension of Griffe, which reads the docstrings for the API reference from the source.

It adds what exists only when the package runs, and sets out the lists of parameters.
"""

import inspect
import re
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

import griffe

import cavb
from cavb.api.estimators.catalogue import ESTIMATORS

SECTION = re.compile(r"^(\w+)\n-{3,}\n((?:.+\n?)+)", re.MULTILINE)
ENTRY = re.compile(r"^([\w*][\w*, ]*?)(?: : |\n    )(.*(?:\n .*)*)", re.MULTILINE)


def as_markdown(docstring: str) -> str:
    """With each section as a list. An entry may name several parameters, which Griffe's own
    parser would repeat, each with the type of the first."""

    def entry(found: re.Match[str]) -> str:
        names = ", ".join(f"`{name}`" for name in found[1].split(", "))
        return f"- {names}: {' '.join(found[2].split())}"

    return SECTION.sub(lambda found: f"**{found[1]}**\n\n{ENTRY.sub(entry, found[2])}", docstring)


class Complete(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for name in cavb._API:  # In cavb.api, some functions share a name with their module.
            pkg.set_member(name, griffe.Alias(name, f"{getattr(cavb, name).__module__}.{name}"))
        for name in ESTIMATORS:
            pkg.set_member(name, _estimator(name))
        for member in _walk(pkg):
            if member.is_attribute and member.parent.is_class and not member.docstring:
                _describe_property(member)
            if member.docstring:
                member.docstring.value = as_markdown(member.docstring.value)


def _walk(parent: Any) -> Iterator[Any]:
    for member in parent.members.values():
        if not member.is_alias:
            yield member
            yield from _walk(member)


def _describe_property(member: Any) -> None:
    """A study's tables are properties that a function makes, with their docstrings."""
    if isinstance(member.value, griffe.ExprCall):
        found = getattr(resolve_name(member.parent.path), member.name, None)
        if isinstance(found, property) and found.__doc__:
            member.docstring, member.value = griffe.Docstring(found.__doc__), None


def _estimator(name: str) -> griffe.Class:
    """The estimators' classes are made from the registry of models, and so have no source.

    The many options that they share with a study are shown as one parameter.
    """
    kind = getattr(cavb, name)
    shared = [key for key in kind._option_defaults if key != "val_months"]
    keywords = (
        griffe.Parameter(key, kind=griffe.ParameterKind.keyword_only, default=repr(each.default))
        for key, each in inspect.signature(kind).parameters.items()
        if key not in shared
    )
    options = griffe.Parameter("options", kind=griffe.ParameterKind.var_keyword)
    names = ", ".join(shared)
    text = kind.__doc__.replace(f"{names}\n", f"**options\n    {names}.\n")
    made = griffe.Class(name, docstring=griffe.Docstring(text))
    parameters = griffe.Parameters(griffe.Parameter("self"), *keywords, options)
    made.set_member("__init__", griffe.Function("__init__", parameters=parameters))
    return made
