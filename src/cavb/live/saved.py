"""A model as a folder: model.json, and the safetensors file that it names."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock
from safetensors.numpy import load, save

from cavb.errors import FolderError, require
from cavb.files import Output, check_outputs, file_checksum, visible_names
from cavb.fingerprint import versions
from cavb.live.baseline import Baseline
from cavb.live.blend import BLEND, BlendModel
from cavb.live.history import History
from cavb.live.model import LiveModel, Record
from cavb.models import Fitted, Model, default_model
from cavb.risk.specific import ResidualSpread
from cavb.storage.fits import fit_record, restore_from
from cavb.storage.manifest import is_sealed, sealed
from cavb.storage.migrations import migrated_model

MANIFEST = "model.json"
FORMAT, FORMAT_VERSION = "cavb-model", 4
_ARRAYS, _LOCK = f"arrays-{16 * '[0-9a-f]'}.safetensors", ".cavb-lock"


def check_model_folder(folder: Path, inputs: tuple[Path, ...] = ()) -> None:
    """Refuse a folder that is neither new, empty nor that of an earlier model, unedited."""
    bare = folder.is_dir() and all(Path(name).match(_ARRAYS) for name in visible_names(folder))
    if folder.exists() and not (bare or _manifest(folder)):
        raise FolderError(
            f"{folder} exists and does not hold a cavb model.\n"
            "Nothing was changed. Choose a new or empty folder with --out."
        )
    check_outputs(_output(path, inputs) for path in (folder / MANIFEST, *folder.glob(_ARRAYS)))


def require_storable(model: Model) -> None:
    require(
        model.storable,
        "Your own model cannot be saved, since opening it would have to run code from a file.\n"
        "Leave out `out`, and call predict on the model that fit returns.",
    )


def write_model(model: LiveModel, folder: Path) -> None:
    """The arrays go under a new name first, so replacing model.json switches everything at once."""
    require_storable(model.model)
    check_model_folder(folder)
    members = model.members
    groups = {f"member{index}": fit.arrays for index, fit in enumerate(members)}
    groups |= {"history": vars(model.history), "spread": vars(model.spread) if model.spread else {}}
    if model.risk_model:
        groups["risk_model"] = model.risk_model.arrays
    groups["risk_state"] = model.risk_state or {}
    if model.baseline:  # The format holds only numbers, so the ids go in as the bytes of a text.
        ids = np.frombuffer(json.dumps(model.baseline.ids.tolist()).encode(), np.uint8)
        groups["baseline"] = vars(model.baseline) | {"ids": ids}
    content = save(
        {
            f"{group}/{name}": np.array(array, order="C")
            for group, arrays in groups.items()
            for name, array in arrays.items()
        }
    )
    body = {
        "versions": versions(),
        "model": asdict(model.record),
        "members": [fit_record(fit) for fit in members],
        "risk_model": model.risk_model and fit_record(model.risk_model),
        "arrays": (digest := hashlib.sha256(content).hexdigest()),
    }
    manifest = sealed({"format": FORMAT, "format_version": FORMAT_VERSION} | body)
    files = {_arrays_name(digest): content, MANIFEST: json.dumps(manifest, indent=1).encode()}
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / _LOCK):
        for name, data in files.items():
            with _output(folder / name).writing() as partial:
                partial.write_bytes(data)
        for old in folder.glob(_ARRAYS):
            if old.name not in files:
                _output(old).delete()


def read_model(folder: Path) -> LiveModel:
    if not (folder / MANIFEST).is_file():
        raise FolderError(
            f"There is no saved model in {folder}.\nGive the folder that `cavb fit --out` named."
        )
    body = _manifest(folder)
    if body is None:
        raise _damaged(folder / MANIFEST)
    if (version := body.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise FolderError(
            f"{folder} holds a model in format {version}, and this version of cavb reads formats "
            f"1 to {FORMAT_VERSION}.\nUpgrade cavb."
        )
    if not is_sealed(body):
        raise _damaged(folder / MANIFEST)
    path = folder / _arrays_name(body["arrays"])
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != body["arrays"]:
        raise _damaged(path)
    groups: dict[str, dict[str, np.ndarray]] = {}
    for label, array in load(content).items():
        group, name = label.split("/")
        groups.setdefault(group, {})[name] = array
    body = migrated_model(body)
    record = msgspec.convert(body["model"], Record)

    def restored(name: str, group: str, stored: dict[str, Any]) -> Fitted:
        usual = BlendModel() if name == BLEND else default_model(name)
        return restore_from(usual, groups.get(group, {}), stored)

    members = tuple(
        restored(record.base, f"member{index}", each) for index, each in enumerate(body["members"])
    )
    risk_model = body["risk_model"] and restored("ipca", "risk_model", body["risk_model"])
    spread = ResidualSpread(**groups["spread"]) if "spread" in groups else None
    baseline = None
    if stored := groups.get("baseline"):
        baseline = Baseline(**stored | {"ids": np.array(json.loads(stored["ids"].tobytes()), str)})
    history, risk_state = History(**groups["history"]), groups.get("risk_state")
    return LiveModel(record, members, risk_model, history, spread, baseline, risk_state)


def _manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def _output(path: Path, inputs: tuple[Path, ...] = ()) -> Output:
    return Output(path, "model", inputs, is_ours=_is_intact)


def _is_intact(path: Path) -> bool:
    """The manifest holds its own checksum, and the file of arrays is named after its own."""
    if path.name != MANIFEST:
        return path.name == _arrays_name(file_checksum(path))
    return is_sealed(_manifest(path.parent) or {})


def _arrays_name(checksum: str) -> str:
    return f"arrays-{checksum[:16]}.safetensors"


def _damaged(path: Path) -> FolderError:
    return FolderError(
        f"{path} is missing, damaged or has been edited.\n"
        "Restore it from a copy, or run `cavb fit` again with a new --out."
    )
