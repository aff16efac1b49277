"""A user's object: its settings, and a copy of it with some of them changed."""

from copy import deepcopy
from inspect import getmembers_static, signature
from typing import Any

Plain = bool | int | float | str | None


def parameters(given: Any) -> dict[str, Any]:
    """By scikit-learn's convention, or else its public attributes, but not its properties."""
    if hasattr(given, "get_params"):
        return given.get_params()
    return {
        name: value
        for name, value in getmembers_static(given)
        if name[0] != "_" and not callable(value) and not hasattr(value, "__get__")
    }


def changed_copy(given: Any, changes: dict[str, Any]) -> Any:
    """It shares nothing with `given` or with the `changes`, which other windows' copies get too."""
    copy, changes = deepcopy((given, changes))
    if hasattr(copy, "set_params"):
        copy.set_params(**changes)
        return copy
    arguments, own = signature(type(copy)).parameters.keys(), parameters(copy)
    if arguments & changes.keys() and arguments <= own.keys():
        # Its __init__ may build other things from its arguments, such as a generator from a seed.
        before = {name: own[name] for name in arguments}
        usual = vars(type(copy)(**before))
        set_later = {
            name: value
            for name, value in vars(copy).items()
            if name not in usual or (isinstance(value, Plain) and value != usual[name])
        }
        copy = type(copy)(**{name: changes.pop(name, value) for name, value in before.items()})
        changes = set_later | changes
    for name, value in changes.items():
        object.__setattr__(copy, name, value)  # It may be a frozen dataclass.
    return copy
