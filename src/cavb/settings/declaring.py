"""How a setting is declared: its default, its line of help, and the commands that take it."""

from dataclasses import Field, field, fields
from typing import Any


def setting(
    default: Any, text: str, value: str = "", *, commands: str, shown: str | None = None
) -> Any:
    """A field of a dataclass of settings.

    Parameters
    ----------
    text : What it does, for --help.
    value : What --help calls its value, such as N or FILE. For a switch, any unusual spelling.
    commands : Those that take it, with spaces between. The API's functions have the same names.
    shown : The default in words, where the value itself would not tell.
    """
    about = {"text": text, "value": value, "commands": commands.split(), "shown": shown}
    return field(default=default, metadata=about)


def settings_of(command: str, *classes: Any) -> dict[str, Field]:
    """Those of the classes' settings that a command takes."""
    declared = (each for kind in classes for each in fields(kind))
    return {each.name: each for each in declared if command in each.metadata["commands"]}
