"""The commands' options, most of them made from `cavb.settings`. None keeps a default."""

from collections.abc import Callable
from dataclasses import Field
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from cavb.settings.data import DataSettings
from cavb.settings.declaring import settings_of
from cavb.settings.describe import DescribeSettings
from cavb.settings.study import SharedSettings, StudySettings

Command = Callable[..., None]


def option(text: str, metavar: str, default: object = None) -> Any:
    suffix = "" if default is None else f"  [default: {default}]"
    return typer.Option(help=text + suffix, metavar=metavar, show_default=False)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, with those that a command gathered in `settings` among them."""
    options |= options.pop("settings", {})
    return {name: value for name, value in options.items() if value is not None}


PanelFile = Annotated[Path, typer.Argument(metavar="PANEL", help="The monthly panel.")]
Jobs = Annotated[int | None, option("Fits to run at once.", "N", "one a core")]
Scheduler = Annotated[
    str | None, option("Run the fits on this Dask cluster.", "ADDRESS", "this machine")
]
Blends = Annotated[
    list[str] | None,
    option(
        "Blend models, forecasts and characteristics, as in mix=gbm+ipca+-size.",
        "NAME=A+B",
    ),
]
Config = Annotated[Path | None, option("A TOML file of settings. Options win.", "FILE")]


def with_settings(command: Command) -> Command:
    """Shows Typer the settings that a command takes, in place of its last parameter, `**settings`.

    A command that opens a saved study or model has that one's defaults.
    """
    *own, _ = signature(command).parameters.values()
    name, taken = command.__name__, {each.name for each in own}
    declared = settings_of(name, StudySettings, SharedSettings, DataSettings, DescribeSettings)
    options = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=as_option(each, name))
        for key, each in declared.items()
        if key not in taken
    ]
    command.__signature__ = Signature([*own, *options])  # type: ignore[attr-defined]
    return command


def as_option(setting: Field, command: str) -> Any:
    """Its type and help for Typer. The API converts and checks whatever is not a plain number."""
    about, kind = setting.metadata, setting.type
    default: Any = setting.default
    several = isinstance(default, tuple)
    shown = about["shown"] or (",".join(map(str, default)) if several else default)
    if command in ("predict", "report") and setting.name != "encoding":
        shown = shown and "as saved"
    if kind in (bool, bool | None):
        name = setting.name.replace("_", "-")
        shown = shown if isinstance(shown, str) else name if shown else f"no-{name}"
        text = f"{about['text']}  [default: {shown}]"
        return Annotated[bool | None, flag(about["value"] or f"--{name}/--no-{name}", text)]
    value = about["value"] or "|".join(get_args(kind))
    parsed: Any = kind if kind in (int, float) else str
    if value == "FILE":
        parsed = list[str] if several else str
    return Annotated[parsed | None, option(about["text"], value, None if shown == "" else shown)]
