"""A digest of all that a table holds, which tells whether it has changed since an earlier run.

The hash is XXH3, of 128 bits, which keeps up with reading where SHA-256 would double the time.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, cast

import polars as pl
from xxhash import xxh3_128

from cavb.data.io.tables.frames import is_pandas, pandas_table
from cavb.data.io.tables.opening import data_files
from cavb.errors import DataError
from cavb.panel.threads import in_threads


def content_digest(source: object) -> str | None:
    """Of every byte of a file or of a folder's data files, or of every cell of a frame.

    None if that cannot be known beforehand, as of a pipe, a lazy frame or a file that is missing.
    """
    with suppress(OSError, DataError, pl.exceptions.PolarsError):
        if isinstance(source, pl.DataFrame) and pl.Object not in source.dtypes:
            return _joined(source.columns, in_threads(_column_digest, source))
        if is_pandas(source) and (table := pandas_table("", source)).columns:
            batches = table.batches(range(len(table.columns)), {})
            cells = [in_threads(_column_digest, batch) for batch in batches]
            return _joined(table.columns, table.decimal_comma, cells)
        if files := _files(source):
            return _joined(Path(str(source)).name, [(f.name, file_digest(f)) for f in files])
    return None


def last_changes(source: object) -> list[tuple[int, ...]]:
    """Each file's identity, size and times. They show a change during a run, not between runs."""
    with suppress(OSError):
        found = (file.stat() for file in _files(source))
        return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]
    return []


def _files(source: object) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return []
    path = Path(source).expanduser()
    return [path] if path.is_file() else data_files(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, cast(Any, xxh3_128)).hexdigest()


def _column_digest(column: pl.Series) -> str:
    digest = xxh3_128()

    def write(block: bytes) -> int:
        digest.update(block)
        return len(block)

    stream = cast(IO[bytes], SimpleNamespace(write=write, flush=lambda: None))
    column.rechunk().to_frame().write_ipc_stream(stream, compat_level=pl.CompatLevel.oldest())
    return digest.hexdigest()


def _joined(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
