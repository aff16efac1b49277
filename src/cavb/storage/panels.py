"""A folder, named by the user, in which loaded panels are kept from one run to the next.

Each is a folder of plain arrays and JSON. It appears whole or not at all, and is used only if it
has its checksum. Any trouble with it costs no more than reading the panel again.
"""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from cavb.data import LoadedPanel
from cavb.data.io.contents import file_digest
from cavb.errors import WriteError
from cavb.files import PARTIAL
from cavb.panel.mapped import read_mapped, write_mapped

# Past this many bytes, the panels that were used longest ago are deleted.
MOST_BYTES = 20 * 10**9
_PANEL, _ABOUT, _CHECKSUMS = "cavb-panel-", "about.json", "checksums.json"
_DAY = 24 * 3600


@dataclass(frozen=True)
class PanelCache:
    """A `key` is 64 hexadecimal digits, and stands for all that a panel was made from."""

    folder: Path

    def read(self, key: str) -> LoadedPanel | None:
        place = self.folder / f"{_PANEL}{key}"
        try:
            panel, about = read_mapped(place), json.loads((place / _ABOUT).read_bytes())
            # Only now, so that a panel that another run has begun to delete cannot pass.
            whole = (place / _CHECKSUMS).read_text() == _checksums(place, key)
        except Exception:  # A damaged file can raise nearly anything.
            whole = False
        if not whole:
            return None
        with suppress(OSError):
            os.utime(place)
        id_type = getattr(pl, about["id_type"])()
        return LoadedPanel(panel, about["name"], id_type, tuple(about["notes"]), about["checks"])

    def write(self, key: str, loaded: LoadedPanel) -> None:
        """Only its owner can read it, and Git ignores it."""
        size, place = loaded.panel.characteristics.nbytes, self.folder / f"{_PANEL}{key}"
        if size > MOST_BYTES:
            return
        about = {"name": loaded.name, "id_type": str(loaded.id_type)}
        text = json.dumps(about | {"notes": loaded.notes, "checks": loaded.checks})
        with suppress(OSError, WriteError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._shrink_to(MOST_BYTES - size)
            partial = Path(mkdtemp(prefix=f"{PARTIAL}{_PANEL}", dir=self.folder))
            try:
                (partial / ".gitignore").write_text("*\n")
                write_mapped(loaded.panel, partial)
                (partial / _ABOUT).write_text(text)
                (partial / _CHECKSUMS).write_text(_checksums(partial, key))
                shutil.rmtree(place, ignore_errors=True)
                partial.rename(place)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            self._shrink_to(MOST_BYTES)

    def _shrink_to(self, room: int) -> None:
        for abandoned in self.folder.glob(f"{PARTIAL}{_PANEL}*"):
            if time.time() - abandoned.stat().st_mtime > _DAY:
                shutil.rmtree(abandoned, ignore_errors=True)
        panels = self.folder.glob(_PANEL + "[0-9a-f]" * 64)
        for place in sorted(panels, key=lambda each: -each.stat().st_mtime_ns):
            room -= sum(file.stat().st_size for file in place.glob("*"))
            if room < 0:
                shutil.rmtree(place, ignore_errors=True)


def _checksums(place: Path, key: str) -> str:
    files = sorted({*place.glob("*.npy"), *place.glob("*.json")} - {place / _CHECKSUMS})
    return json.dumps({"key": key} | {file.name: file_digest(file) for file in files})
