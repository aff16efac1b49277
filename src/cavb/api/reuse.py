"""What a run can take from earlier ones, which the contents of its tables decide."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from cavb.api.request import Request
from cavb.data import LoadedPanel
from cavb.data.io.contents import content_digest, last_changes
from cavb.errors import require
from cavb.evaluation.results import Results
from cavb.fingerprint import installed_code
from cavb.settings.data import SERIES
from cavb.storage.panels import PanelCache
from cavb.study.rerun import Rerun

# A table's setting, and its place or name among that setting's tables.
Label = tuple[str, Any]
PANEL: Label = "panel", 0


class Reuse:
    """It knows the panel, and the table of each setting that names a FILE.

    Parameters
    ----------
    options : The keywords of the call, which may give frames in place of files.
    folder : The study's, if it is to be kept.
    cache : Where loaded panels are kept, if anywhere.
    """

    def __init__(
        self,
        request: Request,
        options: Mapping[str, Any],
        folder: Path | None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.request, self.folder = request, folder
        self.cache = None if cache is None else PanelCache(Path(cache).expanduser())
        if self.cache and folder:
            require(
                not self.cache.folder.resolve().is_relative_to(folder.resolve()),
                "The cache holds a copy of the panel, so it cannot lie in the study folder.\n"
                "Give --cache a folder of its own.",
            )
        self._sources: dict[Label, object] = {PANEL: request.source}
        for settings in (request.plan.data, request.plan.study):
            for name in (f.name for f in fields(settings) if f.metadata.get("value") == "FILE"):
                tables = _labelled(options.get(name)) or _labelled(getattr(settings, name))
                self._sources |= {(name, label): table for label, table in tables.items()}
        self._changes = list(map(last_changes, self._sources.values()))

    def reprice(self, locks: ExitStack) -> dict[str, Any] | None:
        """As `Rerun.reprice`."""
        return rerun.reprice(locks) if (rerun := self._rerun()) else None

    def record(self, study: Results) -> None:
        if rerun := self._rerun():
            rerun.record(study)

    def load(self) -> LoadedPanel:
        if not (self.cache and self.is_known()):
            return self.request.load()
        tables = [each for each in self._digests.items() if each[0][0] in (PANEL[0], *SERIES)]
        parts = tables, self.request.plan.data, installed_code()
        key = hashlib.sha256(repr(parts).encode()).hexdigest()
        if (loaded := self.cache.read(key)) is None:
            loaded = self.request.load()
            if self.is_known():
                self.cache.write(key, loaded)
        return loaded

    def is_known(self) -> bool:
        """Whether every table has a digest, and no file has been written to since the run began."""
        if None in self._digests.values():
            return False
        return self._changes == list(map(last_changes, self._sources.values()))

    @cached_property
    def _digests(self) -> dict[Label, str | None]:
        return {label: content_digest(table) for label, table in self._sources.items()}

    def _rerun(self) -> Rerun | None:
        if not (self.folder and self.request.plan.is_ours and self.is_known()):
            return None
        return Rerun(self.folder, self.request.plan, repr(self._digests))


def _labelled(given: Any) -> dict[Any, object]:
    """One table, a list of tables or a dictionary of them, as a dictionary."""
    if isinstance(given, Mapping):
        return dict(given)
    tables = given if isinstance(given, list | tuple) else [given]
    return {place: table for place, table in enumerate(tables) if table is not None}
