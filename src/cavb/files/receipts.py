"""The record of what cavb wrote in a folder: a hidden file with a line for each write.

A line has a file's name, its kind and its checksum, and no path or time, so the record stays true
when the folder is copied or moved. Lines are only ever added, so two runs need no lock.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

RECEIPTS = ".cavb-written"
_TEXT = (".csv", ".html", ".htm", ".json", ".tex")
_BLOCK = 2**20


def checksum(name: str, blocks: Iterable[bytes]) -> str:
    """The SHA-256 of a file's contents. Git changes the line endings of text, which is no edit."""
    digest, text = hashlib.sha256(), name.lower().endswith(_TEXT)
    for block in blocks:
        digest.update(block.replace(b"\r", b"") if text else block)
    return digest.hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(path.name, iter(lambda: file.read(_BLOCK), b""))


def receipts(path: Path) -> list[tuple[str, str]]:
    """The kind and the checksum of everything that cavb has written under this name."""
    found = []
    with suppress(FileNotFoundError):
        for line in path.with_name(RECEIPTS).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # A line that a full disk cut short.
                name, kind, digest = json.loads(line)
                if name == path.name:
                    found.append((kind, digest))
    return found


def add_receipt(path: Path, kind: str, digest: str) -> None:
    if (kind, digest) in receipts(path):
        return
    record = path.with_name(RECEIPTS)
    is_new = not record.exists()
    with record.open("a", encoding="ascii") as file:
        file.write("\n" + json.dumps([path.name, kind, digest]))
    if is_new:
        # In a group's folder, whoever may write a file there must be able to record it too.
        with suppress(OSError):
            record.chmod(path.parent.stat().st_mode & 0o666)
