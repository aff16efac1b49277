"""A hidden file that says what a study's tables and fits were made from. It holds one hash.

Without it, or with another hash in it, a run does all of its work.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cavb.errors import WriteError
from cavb.files import file_checksum, write_atomically
from cavb.storage.study_folder import FITS

STAMP = ".cavb-made-from"


def write_stamp(folder: Path, key: str, manifest: Mapping[str, Any]) -> None:
    with suppress(OSError, WriteError), write_atomically(folder / STAMP) as partial:
        partial.write_bytes(_stamp(folder, key, manifest))


def has_stamp(folder: Path, key: str, manifest: Mapping[str, Any]) -> bool:
    with suppress(OSError):
        return (folder / STAMP).read_bytes() == _stamp(folder, key, manifest)
    return False


def _stamp(folder: Path, key: str, manifest: Mapping[str, Any]) -> bytes:
    """The manifest's checksum covers every table."""
    fits = [(fit.name, file_checksum(fit)) for fit in sorted((folder / FITS).glob("[!.]*"))]
    return hashlib.sha256(repr([key, manifest.get("checksum"), fits]).encode()).hexdigest().encode()
