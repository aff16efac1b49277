"""Each blend as entries of the race: what its members are, and at which K it is run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cavb.errors import require
from cavb.models import MODELS
from cavb.models.blend import Weighting
from cavb.settings.blend import BlendSettings, Member
from cavb.settings.options import reject_unknown
from cavb.storage.tables import NO_K, TRUTH, Key
from cavb.study.plan import Plan
from cavb.words import among

# It ends the name of the entry that a blend with other weights is compared with.
EQUAL = "-equal"


@dataclass(frozen=True)
class Source:
    """A member, once it is known to be a fitted model, a table of forecasts or a characteristic."""

    label: str
    kind: Literal["model", "table", "column"]
    name: str
    sign: int
    k: int = NO_K

    @property
    def key(self) -> Key:
        return self.name, self.k


@dataclass(frozen=True)
class BlendEntry:
    """One blend at one K, which is 0 if its members have none."""

    name: str
    k: int
    sources: tuple[Source, ...]
    weights: Weighting | tuple[float, ...]
    rules: bool

    @property
    def key(self) -> Key:
        return self.name, self.k

    @property
    def description(self) -> str:
        return f"A blend of {members_in_words(self.sources, self.weights)}"

    @property
    def equal(self) -> "BlendEntry | None":
        """The same members with equal weights, unless it has those itself."""
        if self.weights == "equal" or len(self.sources) == 1:
            return None
        return replace(self, name=self.name + EQUAL, weights="equal")


def members_in_words(sources: Sequence[Source], weights: Weighting | tuple[float, ...]) -> str:
    labels = ", ".join(source.label for source in sources)
    if isinstance(weights, str):
        return f"{labels}, with {weights} weights"
    shares = ", ".join(f"{weight / sum(weights):.0%}" for weight in weights)
    return f"{labels}, with weights of {shares}"


def blend_entries(plan: Plan, tables: Collection[str], columns: Sequence[str]) -> list[BlendEntry]:
    """`tables` are the names of a user's forecasts, and `columns` the panel's characteristics."""
    factors: dict[str, list[int]] = {}
    for name, k in plan.specs:
        factors.setdefault(name, []).append(k)
    entries: list[BlendEntry] = []
    for name, settings in plan.blends.items():
        sources = [_source(name, each, factors, tables, columns) for each in settings.parsed]
        entries += _at_each_k(name, settings, sources, factors)
    taken = {TRUTH, *factors, *tables, *plan.blends}
    for entry in entries:
        require(
            entry.name not in tables,
            f"A blend and a table of forecasts are both called {entry.name}.\n"
            "Give the blend another name.",
        )
        require(
            not entry.equal or entry.equal.name not in taken,
            f"The name {entry.name}{EQUAL} is taken, and the blend {entry.name} needs it for its "
            "comparison with equal weights.\nGive either another name.",
        )
    return entries


def _source(
    blend: str,
    member: Member,
    models: Collection[str],
    tables: Collection[str],
    columns: Sequence[str],
) -> Source:
    entries = [] if member.kind == "column" else [*models, *tables]
    columns = [] if member.kind == "model" else columns
    name = member.name.lower()
    matches = [column for column in columns if among(member.name, [column])]
    require(
        not (name in entries and matches),
        f"In the blend {blend}, {member.name} is both an entry of the race and a characteristic.\n"
        f"Write model:{member.name} or column:{member.name}.",
    )
    if name in entries:
        return Source(str(member), "model" if name in models else "table", name, member.sign)
    if not matches:
        what = f"member for the blend {blend}: no model, table of forecasts or characteristic"
        known = dict.fromkeys([*entries, *(MODELS if member.kind != "column" else ()), *columns])
        reject_unknown([member.name], known, f"{what} has that name")
    column = member.name if member.name in matches else matches[0]
    return Source(str(member), "column", column, member.sign)


def _at_each_k(
    name: str, settings: BlendSettings, sources: list[Source], factors: dict[str, list[int]]
) -> Iterator[BlendEntry]:
    """It is run at each K that its members share. A member that has only one keeps to that."""
    distinct = [(source.kind, source.name) for source in sources]
    for source in sources:
        require(
            distinct.count((source.kind, source.name)) == 1,
            f"The blend {name} has {source.name} twice.\nName it once, and set its `weights`.",
        )
    own = [factors[each.name] if each.kind == "model" else [NO_K] for each in sources]
    if several := [set(each) for each in own if len(each) > 1]:
        shared = sorted(set.intersection(*several))
    else:
        single = {k for (k,) in own} - {NO_K}
        shared = [single.pop() if len(single) == 1 else NO_K]
    require(
        shared,
        f"The members of the blend {name} have no number of factors in common.\n"
        "Give them the same ones, or one each.",
    )
    for k in shared:
        at_k = (
            replace(source, k=k if len(counts) > 1 else counts[0])
            for source, counts in zip(sources, own, strict=True)
        )
        yield BlendEntry(name, k, tuple(at_k), settings.weights, bool(settings.rules))
