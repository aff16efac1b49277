"""study.json, which describes a study's folder, and the checksum that a manifest carries."""

import hashlib
import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from cavb.errors import FolderError
from cavb.storage.migrations import migrated_study
from cavb.storage.unsealed import is_unsealed_manifest

MANIFEST = "study.json"
FORMAT_VERSION = 4
FORMAT = {"format": "cavb-study", "format_version": FORMAT_VERSION}


class ModelNotes(TypedDict):
    """What a model says of itself. See `cavb.models.Model`."""

    description: str
    caveat: str
    is_random: bool
    is_users: bool
    # From format 3 on: whether it is a user's object that has a `predict`.
    own_predict: bool


class BlendNotes(TypedDict):
    """`entries` are its members but for characteristics, and `equal` is its equal-weighted twin."""

    description: str
    entries: list[str]
    equal: str | None
    note: str


class Manifest(TypedDict):
    """What study.json holds, besides its format, its checksums and whether it has `finished`."""

    versions: dict[str, str]
    settings: dict[str, Any]
    models: dict[str, ModelNotes]
    # The rule of the portfolio `chosen`: "banded", or before format 3 "the best in validation".
    default_rule: str
    own_forecasts: dict[str, str]
    blends: dict[str, BlendNotes]
    failed_diagnostics: list[dict[str, Any]]
    failed_rules: list[dict[str, Any]]
    data: dict[str, Any]
    test_months: str
    windows: list[dict[str, str | None]]
    # Where its networks were trained: "CPU", or the name of a GPU. Older studies do not say.
    devices: NotRequired[list[str]]


def sealed(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest with a `checksum` of all that it says besides its format."""
    body = {key: value for key, value in manifest.items() if key not in (*FORMAT, "checksum")}
    # JSON makes every key a text, which can change their order, so it is written twice.
    text = json.dumps(json.loads(json.dumps(body)), sort_keys=True)
    return manifest | {"checksum": hashlib.sha256(text.encode()).hexdigest()}


def is_sealed(manifest: dict[str, Any]) -> bool:
    return manifest.get("checksum") == sealed(manifest)["checksum"]


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if the folder has no manifest that says it is a study's. A damaged one is refused."""
    path = folder / MANIFEST
    content = path.read_bytes() if path.is_file() else b""
    try:
        manifest = json.loads(content)
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT["format"]:
        return None
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise FolderError(
            f"{folder} holds a study in format {manifest.get('format_version')}, and this version "
            f"of cavb reads formats 1 to {FORMAT_VERSION}.\nUpgrade cavb, or use another folder."
        )
    if not (is_sealed(manifest) or is_unsealed_manifest(manifest)):
        raise damaged([MANIFEST], folder)
    return migrated_study(manifest)


def damaged(names: list[str], folder: Path | str = "the study") -> FolderError:
    verb, them = ("has", "it") if len(names) == 1 else ("have", "them")
    return FolderError(
        f"In {folder}, {', '.join(names)} {verb} been changed or damaged.\n"
        f"Restore {them} from a copy, or move {them} away and run the study again: its fits are "
        "kept."
    )
