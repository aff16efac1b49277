"""Apply a user's options to a frozen settings object, checking each name and type."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from cavb.errors import SettingsError

Settings = TypeVar("Settings", bound=Any)


def apply_options(settings: Settings, options: Mapping[str, Any], owner: str) -> Settings:
    """A copy of `settings` with `options` set. `owner` is what messages call the settings."""
    types = get_type_hints(type(settings))
    reject_unknown(options, [field.name for field in fields(settings)], f"setting of {owner}")
    values = {name: _convert(name, value, types[name], owner) for name, value in options.items()}
    return replace(settings, **values)


def reject_unknown(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = get_close_matches(name.lower(), known, n=1)
            guess = f"Did you mean {close[0]!r}? " if close else ""
            raise SettingsError(
                f"{name!r} is not a known {what}.\n{guess}Choose from: {', '.join(known)}."
            )


def _convert(name: str, value: Any, kind: Any, owner: str) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            value = [part.strip() for part in value.split(",") if part.strip()]
        value = list(value) if isinstance(value, Iterable) else [value]
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        remedy = f"Choose from: {', '.join(choices)}" if choices else error
        raise SettingsError(f"{name} = {value!r} does not work for {owner}.\n{remedy}.") from None
