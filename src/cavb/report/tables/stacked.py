"""One table in place of the same table for each model, or for each K."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from cavb.report.tables.table import Cell, Table
from cavb.words import listed, sentences


class Version(NamedTuple):
    """A table or figure for one choice. `kind` is "Model" or "K", and `name` is the choice's."""

    kind: str
    name: str
    shown: Any


def stacked(versions: Sequence[Version]) -> Table:
    """As `labelled`, but a lone table stays as it is."""
    return labelled(versions) if len(versions) > 1 else versions[0].shown


def labelled(versions: Sequence[Version]) -> Table:
    """The tables one under another, with a first label that names each."""
    kind, _, first = versions[0]
    tables: list[Table] = [version.shown for version in versions]
    widest_first = sorted(tables, key=lambda table: -len(table.columns))
    columns = list(dict.fromkeys(column for table in widest_first for column in table.columns))
    rows = []
    for _, name, table in versions:
        for index, (labels, cells) in enumerate(table.rows):
            own = dict(zip(table.columns, cells, strict=True))
            choice = name.removeprefix("K=") if kind == "K" else name
            rows.append(
                (["" if index else choice, *labels], [own.get(c, Cell("")) for c in columns])
            )
    each = "each K" if kind == "K" else "each model"
    # The entry's name is as late in a title as it can be, and may also be a word of it.
    title = re.sub(rf"(.*){re.escape(versions[0].name)}(?!\w)", rf"\1{each}", first.title, count=1)
    return Table(title, [kind, *first.labels], columns, rows, _note(versions))


def _note(versions: Sequence[Version]) -> str:
    """Each sentence once. One that holds for only some versions says for which."""
    holds_for: dict[str, list[str]] = {}
    for _, name, table in versions:
        for sentence in dict.fromkeys(sentences(table.note)):
            holds_for.setdefault(sentence, []).append(name)
    by_names: dict[tuple[str, ...], list[str]] = {}
    for sentence, names in holds_for.items():
        by_names.setdefault(tuple(names) if len(names) < len(versions) else (), []).append(sentence)
    parts = by_names.pop((), [])
    for some, own in by_names.items():
        rest = [version.name for version in versions if version.name not in some]
        who = f"all but {_all(rest)}" if len(rest) < len(some) else _all(some)
        parts.append(f"For {who}: {' '.join(own)}")
    return " ".join(parts)


def _all(names: Sequence[str]) -> str:
    return listed(list(names), most=len(names))
