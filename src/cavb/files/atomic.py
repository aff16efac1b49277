"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cavb.errors import WriteError

PARTIAL = ".cavb-partial-"


@contextmanager
def writing(what: Path | str) -> Iterator[None]:
    """Turn a disk's refusal into a message."""
    try:
        yield
    except WriteError:
        raise
    except Exception as error:
        if not isinstance(error, OSError) and "(os error" not in str(error):  # As Polars has it.
            raise
        reason = getattr(error, "strerror", None) or str(error).rpartition(": ")[2]
        raise WriteError(
            f"Cannot write {what}: {reason}\nCheck that the disk has room and "
            "that you may write there, and run again. What was already written is kept."
        ) from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block finishes."""
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    try:
        with writing(path):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
