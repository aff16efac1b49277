"""From a path or a frame to its `Table`. A path is a local file, never a pattern or a URL."""

import csv
import gzip
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, Protocol, TypeAlias, cast

import polars as pl
from pyreadstat import PyreadstatError, ReadstatError
from python_calamine import CalamineError

from cavb.data.io.limits import MAX_UNPACKED_BYTES, refuse_above
from cavb.data.io.tables.decoding import EncodingError, Opener, require_encoding
from cavb.data.io.tables.frames import is_pandas, pandas_table
from cavb.data.io.tables.statistical import READERS, statistical_table
from cavb.data.io.tables.table import Table, lazy_table
from cavb.data.io.tables.text import text_table
from cavb.data.io.tables.workbook import workbook_table
from cavb.errors import DataError
from cavb.words import listed

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", "")
PARQUET = (".parquet", ".pq")
FEATHER = (".feather", ".arrow", ".ipc")
ENDINGS = (*TEXT, *PARQUET, *FEATHER, ".xlsx", *READERS)
# Polars cannot read a timestamp whose zone is an offset such as India's +05:30.
_PART_HOUR_ZONE = re.compile(r'"timezone": "[-+]\d\d:(?!00)')
_DAMAGE = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    CalamineError,
    PyreadstatError,
    ReadstatError,
    csv.Error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    OSError,
    UnicodeError,
)


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...


@dataclass(frozen=True)
class File:
    """Bytes on disk or in an archive. There are `size` or more; `path` is set if they lie bare."""

    name: str
    suffix: str
    opener: Opener
    size: int
    path: Path | None = None


Source: TypeAlias = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | PandasFrame | File


@contextmanager
def open_table(
    source: Source, keys: Collection[str], name: str = "the frame", encoding: str = "utf-8"
) -> Iterator[Table]:
    """`keys` are names to look for in a header, and `name` is what messages call a frame."""
    require_encoding(encoding)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield lazy_table(name, source.lazy())
    elif is_pandas(source):
        yield pandas_table(name, source)
    else:
        with open_file(source) as file, ExitStack() as cleanup:
            with blaming(file.name):
                table = _file_table(file, keys, encoding, cleanup)

            def batches(*columns: Any) -> Iterator[pl.DataFrame]:
                with blaming(file.name):
                    yield from table.batches(*columns)

            yield replace(table, batches=batches)


@contextmanager
def open_file(source: Source) -> Iterator[File]:
    """The one data file that a path holds."""
    with open_files(source) as files:
        if len(files) > 1:
            raise DataError(
                f"{Path(cast(str, source)).name} holds {len(files)} data files "
                f"({listed([file.name for file in files], most=3)}).\n"
                "Give one of them. For daily prices, see `cavb prepare daily --help`."
            )
        yield files[0]


@contextmanager
def open_files(source: Source) -> Iterator[list[File]]:
    """The file itself, or the data files in a folder or a zip."""
    if isinstance(source, File):
        yield [source]
        return
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"A {type(source).__name__} is not a table.\nGive a path, or a Polars or pandas frame."
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise DataError(f"There is no file {source}.\nGive the path of a file on this machine.")
    with ExitStack() as cleanup:
        if path.is_dir():
            files = [_on_disk(found) for found in data_files(path)]
        elif path.suffix.lower() == ".zip":
            with blaming(path.name):
                archive = cleanup.enter_context(zipfile.ZipFile(path))
            members = sorted(archive.infolist(), key=lambda member: member.filename)
            files = [_zipped(archive, m) for m in members if _is_data(PurePosixPath(m.filename))]
        else:
            files = [_on_disk(path)]
        if not files:
            raise DataError(f"{path.name} holds no data file.\n{_FORMATS}")
        yield files


def data_files(folder: Path) -> list[Path]:
    inside = (found for found in sorted(folder.rglob("*")) if found.is_file())
    return [found for found in inside if _is_data(found.relative_to(folder))]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file's bytes into a message."""
    try:
        yield
    except EncodingError as error:
        raise DataError(f"{name} cannot be read: {error}") from None
    except _DAMAGE as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise DataError(
            f"{name} cannot be read: {reason}\n"
            "Check that it is whole and that its ending names its format, or export it again."
        ) from None


_FORMATS = "Use CSV, TSV, Parquet, Feather, xlsx, Stata or SAS, bare or in a gzip or zip file."


def _is_data(path: Path | PurePosixPath) -> bool:
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return bool(suffix) and suffix in ENDINGS and not hidden and path.stem.lower() != "readme"


def _on_disk(path: Path) -> File:
    size = path.stat().st_size
    if path.suffix.lower() == ".gz":
        suffix = Path(path.stem).suffix.lower()
        return File(path.name, suffix, lambda: cast(IO[bytes], gzip.open(path)), size)
    return File(path.name, path.suffix.lower(), lambda: path.open("rb"), size, path)


def _zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> File:
    path = PurePosixPath(member.filename)
    if member.flag_bits & 1:
        raise DataError(f"{path.name} is locked with a password.\nUnpack it first.")
    return File(path.name, path.suffix.lower(), lambda: archive.open(member), member.file_size)


def _file_table(file: File, keys: Collection[str], encoding: str, cleanup: ExitStack) -> Table:
    if file.suffix not in ENDINGS:
        raise DataError(f"{file.name} is in a format that cavb does not read.\n{_FORMATS}")
    refuse_above(MAX_UNPACKED_BYTES, file.size, file.name, "bytes", "Export fewer stocks or years.")
    if file.suffix in TEXT:
        return text_table(file.name, file.opener, file.size, keys, encoding)
    path = file.path
    if path is None:  # The binary formats need to seek.
        path = Path(cleanup.enter_context(TemporaryDirectory()), f"unpacked{file.suffix}")
        with file.opener() as packed, path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    if file.suffix in PARQUET:
        with path.open("rb") as handle:
            metadata = pl.read_parquet_metadata(handle)
        if _PART_HOUR_ZONE.search(metadata.get("pandas", "")):
            import pandas

            return pandas_table(file.name, pandas.read_parquet(path))
        frame = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        return lazy_table(file.name, frame, metadata)
    if file.suffix in FEATHER:
        frame = pl.scan_ipc(path.resolve(), glob=False, hive_partitioning=False)
        return lazy_table(file.name, frame)
    if file.suffix == ".xlsx":
        return workbook_table(file.name, path, keys)
    return statistical_table(file.name, path)
