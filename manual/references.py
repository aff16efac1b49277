"""The two references that are made from the code, as Markdown: the commands, and the API."""

import inspect
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from types import FunctionType
from typing import Any, get_type_hints

import typer

import cavb
import cavb.errors
from cavb.api.estimators.catalogue import ESTIMATORS
from cavb.api.estimators.estimator import Estimator, NotApplicableError, NotFittedError
from cavb.cli.app import app
from cavb.models import GROUPS, MODELS, default_model
from cavb.models.factor.base import FactorSettings
from cavb.risk.full.tables import RiskReport
from cavb.settings.study import PipelineSettings

# In the order of their use. Any other command follows these.
FIRST = ("check", "describe", "run", "report", "compare", "fit", "predict")
# What the report asks of a study or a comparison, and users have no need of.
INTERNAL = {"forecasts_of", "with_settings", "baseline", "counterparts", "entries", "rescored"}


def command_reference() -> str:
    """Each command's options as --help has them, and each model's settings."""
    found = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    commands = {name: found[name] for name in (*FIRST, *found) if name in found}
    overview = (
        (f"[`cavb {name}`](#cavb-{name})", _text(command.help.split("\n\n")[0]))
        for name, command in commands.items()
    )
    parts = [_table(("Command", "What it does"), overview)]
    parts += [_command(name, command) for name, command in commands.items()]
    return "\n\n".join([*parts, _models()])


def _command(name: str, command: Any) -> str:
    arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
    needed = [
        f"{each.opts[0]} {each.metavar}"
        for each in command.params
        if each.required and each.param_type_name == "option"
    ]
    usage = " ".join(["cavb", name, *arguments, *needed, "[OPTIONS]"])
    rows = _table(("Option", "Meaning", "Default"), map(_option, command.params))
    return f"## cavb {name}\n\n{_text(command.help)}\n\n```text\n{usage}\n```\n\n{rows}"


def _option(option: Any) -> tuple[str, str, str]:
    text, _, default = (option.help or "").partition("  [default: ")
    if option.param_type_name == "argument":
        spelling = f"`{option.metavar}`"
    elif option.is_flag:
        spelling = "<br>".join(f"`{each}`" for each in (*option.opts, *option.secondary_opts))
    elif "|" in option.metavar:
        spelling = f"`{option.opts[0]}` " + ", ".join(f"`{c}`" for c in option.metavar.split("|"))
    else:
        spelling = f"`{option.opts[0]} {option.metavar}`"
    return spelling, _text(text), "required" if option.required else _text(default.rstrip("]"))


def _models() -> str:
    groups = (f"`{name}` is {_names(members)}." for name, members in GROUPS.items())
    rows = []
    for name in MODELS:
        model = default_model(name)
        settings = model.settings | vars(PipelineSettings()) | model.pipeline
        settings.pop("k", None)
        if not isinstance(model, FactorSettings):
            settings.pop("premium")
        defaults = " ".join(f"`{key} = {_toml(value)}`" for key, value in settings.items())
        rows.append(f"- **`{name}`**. {_text(model.description)}.<br>{defaults}")
    return "\n\n".join(
        [
            "## Models and their settings",
            "These are the names that `--models` takes, with the defaults of each one's table "
            "`[model.NAME]`. [The paper's models](models.md#settings), [the rivals](rivals.md) and "
            "[cavb-alpha](alpha.md#settings) say what the keys mean.",
            f"A group stands for several models: {' '.join(groups)}",
            "\n".join(rows),
        ]
    )


def _toml(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str):
        return f'"{value}"'
    return f"{value:.4g}" if isinstance(value, float) else str(value).lower()


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _text(help_text: str) -> str:
    """Help as one line of Markdown, with the options in it set as code."""
    line = re.sub(r"([\[\]|*<])", r"\\\1", " ".join(help_text.split()))
    return re.sub(r"(?<![\w`])--[a-z][a-z-]*", r"`\g<0>`", line)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def public_objects() -> dict[str, list[Any]]:
    """All that a user can call, get back or catch, under the API reference's headings."""
    exported = [getattr(cavb, name) for name in cavb._API]
    functions = [each for each in exported if inspect.isfunction(each)]
    returned = [get_type_hints(each)["return"] for each in functions]
    results = {*filter(inspect.isclass, exported), *returned, RiskReport}
    errors = [each for each in vars(cavb.errors).values() if inspect.isclass(each)]
    return {
        "Functions": sorted(functions, key=lambda each: each.__name__),
        "Results": sorted(results, key=lambda each: each.__name__),
        "Estimators": [Estimator, *(getattr(cavb, name) for name in sorted(ESTIMATORS))],
        "Errors": [*errors, NotFittedError, NotApplicableError],
    }


def api_reference() -> str:
    """A directive of mkdocstrings for each public name."""
    parts = []
    for heading, objects in public_objects().items():
        parts += [f"## {heading}", *map(_directive, objects)]
    return "\n\n".join(parts)


def _directive(thing: Any) -> str:
    name = thing.__name__
    exported = getattr(cavb, name, None) is thing
    options = [f"show_root_full_path: {str(exported).lower()}"]
    if inspect.isclass(thing):
        # Users construct only the estimators, and those have their methods listed once.
        options.append(f"merge_init_into_class: {str(name in ESTIMATORS).lower()}")
        options.append(f"members: [{', '.join(public_members(thing))}]")
    path = f"{'cavb' if exported else thing.__module__}.{name}"
    return "\n      ".join([f"::: {path}\n    options:", *options])


def public_members(kind: type) -> list[str]:
    """A class's methods and properties that have a docstring, but for the `INTERNAL` ones."""
    if kind.__name__ in ESTIMATORS or issubclass(kind, Exception):
        return []
    if kind is cavb.Model:
        return sorted(name for name in vars(kind) if name[0] != "_")
    members = {name: inspect.getattr_static(kind, name) for name in dir(kind) if name[0] != "_"}
    return [
        name
        for name, member in members.items()
        if isinstance(member, FunctionType | property | cached_property)
        and member.__doc__
        and name not in INTERNAL
    ]
