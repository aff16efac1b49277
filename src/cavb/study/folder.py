"""The study folder: whose it is, who is writing to it, and what it holds."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from cavb.errors import FolderError
from cavb.files import PARTIAL, write_atomically
from cavb.study.fit_files import FORMAT_VERSION
from cavb.study.spreadsheets import guarded

MANIFEST, REPORT, FITS = "study.json", "report.html", "fits"
_LOCK, _SCRATCH = ".cavb-lock", ".cavb-scratch"
_FORMAT = {"format": "cavb-study", "format_version": FORMAT_VERSION}
_REMEDY = "Nothing was changed. Choose a new or empty folder with --out."


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if the folder is absent or empty. A folder that holds anything else is refused."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise FolderError(f"{folder} is a file, not a folder.\n{_REMEDY}")
    names = sorted(
        entry.name
        for entry in folder.iterdir()
        if entry.name not in (_LOCK, ".DS_Store") and not entry.name.startswith(PARTIAL)
    )
    if not names:
        return None
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != _FORMAT["format"]:
        raise FolderError(
            f"{folder} holds files (such as {names[0]}) but no readable {MANIFEST} of a cavb "
            f"study.\n{_REMEDY}"
        )
    if manifest.get("format_version") != FORMAT_VERSION:
        raise FolderError(
            f"{folder} holds a study in format {manifest.get('format_version')}, and this version "
            f"of cavb reads format {FORMAT_VERSION}.\nUpgrade cavb, or use another folder."
        )
    return manifest


@contextmanager
def claim(folder: Path, characteristics: Sequence[str], opening: dict[str, Any]) -> Iterator[Path]:
    """Hold `folder` for one run, and yield a scratch folder that lasts as long.

    `opening` becomes the manifest of a new study. An existing manifest stays until new results
    replace it, so that it always describes the results beside it.
    """
    read_manifest(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise FolderError(
            f"Another run is writing to {folder}.\nWait for it to end, or choose another --out."
        ) from None
    with lock:
        manifest = read_manifest(folder)
        if manifest is None:
            _write_manifest(folder, opening, finished=False)
        elif set(manifest["data"]["characteristics"]).isdisjoint(characteristics):
            raise FolderError(
                f"{folder} holds a study of another panel, {manifest['data']['source']}, which "
                f"shares no characteristic with this one.\n{_REMEDY}"
            )
        elif manifest["settings"].get("placebo", False) != opening["settings"]["placebo"]:
            kind = "on the real returns" if opening["settings"]["placebo"] else "that is a placebo"
            raise FolderError(
                f"{folder} holds a study {kind}, which this would replace.\n{_REMEDY}"
            )
        (folder / FITS).mkdir(exist_ok=True)
        for leftover in (*folder.glob(f"{PARTIAL}*"), *(folder / FITS).glob(f"{PARTIAL}*")):
            leftover.unlink()
        scratch = folder / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def write_results(folder: Path, manifest: dict[str, Any], tables: dict[str, pl.LazyFrame]) -> None:
    """Nothing replaces an older result until every table has been written in full.

    While they are swapped, the study counts as unfinished, so old and new are never read together.
    """
    with ExitStack() as stack:
        for name, table in tables.items():
            partial = stack.enter_context(write_atomically(folder / name))
            if name.endswith(".csv"):
                guarded(table).sink_csv(partial.absolute())
            else:
                table.sink_parquet(partial.absolute())
        _write_manifest(folder, manifest, finished=False)
        (folder / REPORT).unlink(missing_ok=True)
    _write_manifest(folder, manifest, finished=True)


def _write_manifest(folder: Path, manifest: dict[str, Any], finished: bool) -> None:
    with write_atomically(folder / MANIFEST) as partial:
        partial.write_text(json.dumps(_FORMAT | manifest | {"finished": finished}, indent=1) + "\n")
