"""The study folder: whose it is, who is writing to it, and what it holds."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from cavb.errors import FolderError
from cavb.files import PARTIAL, Output, check_outputs, checksum, file_checksum, visible_names
from cavb.files.receipts import receipts
from cavb.storage.manifest import FORMAT, MANIFEST, read_manifest, sealed
from cavb.storage.spreadsheets import guarded
from cavb.storage.tables import SCHEMAS
from cavb.storage.unsealed import inconsistent_tables, is_report

REPORT, FITS = "report.html", "fits"
_LOCK, _SCRATCH = ".cavb-lock", ".cavb-scratch"
_REMEDY = "Nothing was changed. Choose a new or empty folder with --out."


def check_folder(folder: Path, inputs: tuple[Path, ...] = ()) -> dict[str, Any] | None:
    """Refuse a folder in which a run would lose anything. Returns its manifest, if it has one."""
    if folder.exists() and not folder.is_dir():
        raise FolderError(f"{folder} is a file, not a folder.\n{_REMEDY}")
    manifest, names = read_manifest(folder), visible_names(folder) if folder.exists() else []
    if manifest is None and names and not has_fits(folder):
        raise FolderError(
            f"{folder} holds files (such as {names[0]}) but no readable {MANIFEST} of a cavb "
            f"study.\n{_REMEDY}"
        )
    check_outputs(_outputs(folder, manifest, inputs).values())
    return manifest


def has_fits(folder: Path) -> bool:
    """Whether a study has run there, whatever has become of its manifest."""
    return any((folder / FITS).glob("*-k*-seed*.safetensors"))


def changed_tables(manifest: dict[str, Any], files: dict[str, bytes]) -> list[str]:
    """Those of a study's tables that are not as it wrote them."""
    if "checksums" not in manifest:
        return inconsistent_tables(manifest, files)
    recorded = manifest["checksums"]
    return [name for name, data in files.items() if checksum(name, [data]) != recorded.get(name)]


def read_tables(folder: Path) -> dict[str, bytes]:
    """The contents of those of a study's tables that are there."""
    return {name: (folder / name).read_bytes() for name in SCHEMAS if (folder / name).is_file()}


def report_output(path: Path, inputs: tuple[Path, ...] = ()) -> Output:
    return Output(path, "report", inputs, is_ours=_is_unsealed_report)


def _is_unsealed_report(path: Path) -> bool:
    """A study that has no checksums has no receipt for its report either."""
    manifest = read_manifest(path.parent) if path.name == REPORT and not receipts(path) else None
    return manifest is not None and "checksums" not in manifest and is_report(manifest, path)


def _outputs(
    folder: Path, manifest: dict[str, Any] | None, inputs: tuple[Path, ...] = ()
) -> dict[str, Output]:
    """Every file that a run replaces, given the `manifest` that is there now."""

    @cache
    def intact() -> set[str]:
        if manifest is None:
            return set()
        files = read_tables(folder)
        return {MANIFEST, *files} - set(changed_tables(manifest, files))

    def output(name: str) -> Output:
        return Output(folder / name, "study file", inputs, is_ours=lambda _: name in intact())

    outputs = {name: output(name) for name in (MANIFEST, *SCHEMAS)}
    return outputs | {REPORT: report_output(folder / REPORT, inputs)}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and clear away what an interrupted one left in it."""
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise FolderError(
            f"Another run is writing to {folder}.\nWait for it to end, or choose another --out."
        ) from None
    with lock:
        for leftover in (*folder.glob(f"{PARTIAL}*"), *(folder / FITS).glob(f"{PARTIAL}*")):
            leftover.unlink()
        scratch = folder / _SCRATCH
        shutil.rmtree(scratch, ignore_errors=True)
        yield


@contextmanager
def claim(folder: Path, characteristics: Sequence[str], opening: dict[str, Any]) -> Iterator[Path]:
    """Hold a `folder` that `check_folder` has passed for one run, and yield a scratch folder.

    `opening` becomes the manifest of a new study. An existing manifest stays until new results
    replace it, so that it always describes the results beside it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        manifest = check_folder(folder)
        if manifest is None:
            _write_manifest(folder, opening, {}, finished=False)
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
        scratch = folder / _SCRATCH
        scratch.mkdir(exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def write_results(
    folder: Path,
    manifest: dict[str, Any],
    tables: dict[str, pl.LazyFrame],
    kept: Mapping[str, str] = {},
) -> None:
    """Nothing replaces an older result until every table has been written in full.

    While they are swapped, the study counts as unfinished, so old and new are never read together.
    `kept` has the checksums of any tables that stay as they are.
    """
    outputs, checksums = _outputs(folder, read_manifest(folder)), dict(kept)
    with ExitStack() as stack:
        for name, table in tables.items():
            partial = stack.enter_context(outputs[name].writing())
            if name.endswith(".csv"):
                guarded(table).sink_csv(partial)
            else:
                table.sink_parquet(partial)
            checksums[name] = file_checksum(partial)
        outputs[REPORT].delete()
        _write_manifest(folder, manifest, checksums, finished=False)
    _write_manifest(folder, manifest, checksums, finished=True)


def _write_manifest(
    folder: Path, manifest: dict[str, Any], checksums: dict[str, str], finished: bool
) -> None:
    manifest = sealed(FORMAT | manifest | {"finished": finished, "checksums": checksums})
    with _outputs(folder, read_manifest(folder))[MANIFEST].writing() as partial:
        partial.write_text(json.dumps(manifest, indent=1) + "\n")
