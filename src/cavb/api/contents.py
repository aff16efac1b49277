"""What a request's tables hold, as digests by which an earlier run's work can be found again."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from cavb.api.request import Request
from cavb.data.io.contents import content_digest, last_changes


class Contents:
    """The `digests` of the panel and of the table of each setting that names a FILE.

    `options` are the keywords of the call, which may give frames in place of files.
    """

    def __init__(self, request: Request, options: Mapping[str, Any]) -> None:
        self._sources: dict[tuple[str, Any], object] = {("panel", 0): request.source}
        for settings in (request.plan.data, request.plan.study):
            for name in (f.name for f in fields(settings) if f.metadata.get("value") == "FILE"):
                tables = _labelled(options.get(name)) or _labelled(getattr(settings, name))
                self._sources |= {(name, label): table for label, table in tables.items()}
        self._changes = list(map(last_changes, self._sources.values()))
        self.digests = {place: content_digest(table) for place, table in self._sources.items()}

    def are_current(self) -> bool:
        """Whether every digest is known, and no file has been written to since it was taken."""
        untouched = self._changes == list(map(last_changes, self._sources.values()))
        return untouched and None not in self.digests.values()


def _labelled(given: Any) -> dict[Any, object]:
    """One table, a list of tables or a dictionary of them, as a dictionary."""
    if isinstance(given, Mapping):
        return dict(given)
    tables = given if isinstance(given, list | tuple) else [given]
    return {place: table for place, table in enumerate(tables) if table is not None}
