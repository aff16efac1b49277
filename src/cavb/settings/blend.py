"""The settings of a blend: its members, and how they are weighted."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from cavb.errors import require
from cavb.settings.options import apply_options

_EXAMPLE = '[blend.mix] with members = ["gbm", "ipca"], or --blend mix=gbm+ipca'


@dataclass(frozen=True)
class Member:
    """One of a blend's members, written as `gbm`, `-size`, `model:pca` or `column:pca`.

    `kind` is "model" or "column" if the user said which, and `sign` is -1 if low values are good.
    """

    name: str
    kind: str | None
    sign: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(-?)\s*(?:(model|column):)?(.*)", text.strip(), re.DOTALL)
        assert match
        return cls(match[3].strip(), match[2], -1 if match[1] else 1)

    def __str__(self) -> str:
        return ("-" if self.sign < 0 else "") + (f"{self.kind}:" if self.kind else "") + self.name


@dataclass(frozen=True, kw_only=True)
class BlendSettings:
    """`weights` are equal, learned from earlier months, or a number for each member.

    With `rules`, the blend gets the trading rules as well as the deciles. The default is
    that of a table of forecasts.
    """

    members: tuple[str, ...] = ()
    weights: Literal["equal", "learned"] | tuple[float, ...] = "equal"
    rules: bool | None = None

    @property
    def parsed(self) -> list[Member]:
        return [Member.parse(text) for text in self.members]

    def check(self, name: str) -> None:
        members = [(each.name.casefold(), each.kind) for each in self.parsed]
        require(
            members and all(member for member, _ in members),
            f"The blend {name} has no members, or one with no name.\nWrite it as {_EXAMPLE}.",
        )
        if isinstance(self.weights, str):
            return
        require(
            len(self.weights) == len(members),
            f"The blend {name} has {len(members)} members, and its weights are "
            f"{list(self.weights)}.\nGive one for each member, in their order.",
        )
        require(
            all(0 <= weight < math.inf for weight in self.weights) and any(self.weights),
            f"weights = {list(self.weights)} does not work for the blend {name}.\nMake them zero "
            "or more, and not all zero. To bet against a member, put a minus before its name.",
        )


def read_blends(*sources: Any) -> dict[str, BlendSettings]:
    """The blends of several sources, the later winning."""
    tables: dict[str, dict[str, Any]] = {}
    for source in sources:
        for name, table in _named(source).items():
            table = table if isinstance(table, Mapping) else {"members": table}
            tables.setdefault(str(name).strip().lower(), {}).update(table)
    return {name: _settings(name, table) for name, table in tables.items()}


def _named(source: Any) -> Mapping[Any, Any]:
    """From tables by name, or from texts such as "mix=gbm+ipca"."""
    if isinstance(source, Mapping):
        require(
            not source.keys() & {"members", "weights"},
            f"A blend has no name.\nWrite it as {_EXAMPLE}.",
        )
        return source
    named: dict[str, str] = {}
    for text in source if isinstance(source, list | tuple) else [source]:
        require(
            isinstance(text, str) and "=" in text,
            f"blend = {text!r} does not work.\nWrite it as {_EXAMPLE}.",
        )
        name, _, members = text.partition("=")
        require(name not in named, f"Two blends are called {name}.\nGive one another name.")
        named[name] = members
    return named


def _settings(name: str, table: dict[str, Any]) -> BlendSettings:
    if isinstance(members := table.get("members"), str):
        table["members"] = re.split(r"[+,]", members)
    weights = table.get("weights", "equal")
    weights = weights.tolist() if hasattr(weights, "tolist") else weights
    require(
        isinstance(weights, list | tuple) or weights in ("equal", "learned"),
        f"weights = {weights!r} does not work for the blend {name}.\n"
        'Choose "equal" or "learned", or list a number for each member.',
    )
    settings = apply_options(BlendSettings(), table, f"the blend {name}")
    settings.check(name)
    return settings
