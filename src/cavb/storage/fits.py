"""A fit as one safetensors file with JSON in its header, and the key that it is kept by."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cavb.files import write_atomically
from cavb.fingerprint import code_digest, versions
from cavb.models import Fitted, Model, TrainingStage
from cavb.panel import Window
from cavb.settings.options import apply_options

FORMAT_VERSION = 1


def fit_key(model: Model, train: Window, validation: Window, seed: int) -> str:
    """Changes whenever the fit could: with its data, its settings, its seed or its own code."""
    kind, first = type(model), train.months.start
    earlier = replace(train, months=range(max(first - model.memory, 0), first))
    parts = [code_digest(kind.__module__), kind.__name__, model.settings, seed]
    parts += [window.fingerprint for window in (earlier, train, validation)]
    if "factor_file" in model.series:
        factors = np.nan_to_num(train.panel.observed_factors[: validation.months.stop], nan=np.inf)
        parts.append(hashlib.sha256(factors.tobytes()).hexdigest())
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def fit_record(fitted: Fitted) -> dict[str, Any]:
    """All of a fit but its arrays, as JSON data."""
    stages = [asdict(stage) for stage in fitted.stages]
    return {"settings": fitted.model.settings, "stages": stages, "info": fitted.info}


def restore_fit(model: Model, arrays: dict[str, np.ndarray], record: dict[str, Any]) -> Fitted:
    stages = tuple(TrainingStage(**stage) for stage in record["stages"])
    return model.fitted_class(model, arrays, stages, record["info"])


def restore_from(usual: Model, arrays: dict[str, np.ndarray], record: dict[str, Any]) -> Fitted:
    """The same, for a model that has the record's settings in place of its `usual` ones."""
    return restore_fit(apply_options(usual, record["settings"], "the saved model"), arrays, record)


def write_fit(path: Path, fitted: Fitted, key: str, about: dict[str, Any]) -> None:
    record = about | {
        "format_version": FORMAT_VERSION,
        "key": key,
        "versions": versions(),
    }
    text = json.dumps(record | fit_record(fitted))
    arrays = {name: np.array(array, order="C") for name, array in fitted.arrays.items()}
    with write_atomically(path) as partial:
        partial.write_bytes(save(arrays, {"cavb": text, "checksum": _checksum(text, arrays)}))


def read_fit(path: Path, model: Model, key: str) -> Fitted | None:
    """The stored fit, or None if there is none that is whole and has this key."""
    try:
        with safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (FileNotFoundError, SafetensorError):
        return None
    text = header.get("cavb", "")
    if header.get("checksum") != _checksum(text, arrays):
        return None
    record = json.loads(text)
    return restore_fit(model, arrays, record) if record["key"] == key else None


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
