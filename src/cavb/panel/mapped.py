"""A panel as a folder of arrays that several processes map into memory without copying it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from cavb.files import writing
from cavb.panel.moments import Moments
from cavb.panel.monthly import unformed_products
from cavb.panel.panel import Panel, Profile
from cavb.panel.sides import SIDE_COLUMNS, without_repeats


def write_mapped(panel: Panel, folder: Path) -> None:
    """NumPy pads each header to 64 bytes, the alignment at which JAX shares a buffer."""
    with writing(f"the workers' copy of the panel in {folder}"):
        for earlier in folder.glob("*.npy"):  # It may still be mapped, so it is not written over.
            earlier.unlink()
        for record in (panel, panel.profile, panel.moments):
            for field in fields(record):
                if isinstance(array := getattr(record, field.name), np.ndarray):
                    kept = without_repeats(array) if field.name in SIDE_COLUMNS else array
                    np.save(folder / f"{field.name}.npy", kept, allow_pickle=False)
        (folder / "labels.json").write_text(json.dumps([panel.first_month, panel.names]))


def read_mapped(folder: Path) -> Panel:
    arrays: dict[str, Any] = {
        path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")
    }
    profile = Profile(*(arrays.pop(field.name) for field in fields(Profile)))
    if "products" not in arrays:
        rows = arrays["characteristics"], arrays["returns"], arrays["offsets"]
        arrays["products"] = unformed_products(*rows)
    moments = Moments(*(arrays.pop(field.name) for field in fields(Moments)))
    first_month, names = json.loads((folder / "labels.json").read_text())
    return Panel(first_month, tuple(names), profile=profile, moments=moments, **arrays)


@contextmanager
def sharing(panel: Panel, folder: Path) -> Iterator[None]:
    """Hold the panel's characteristics only as the copy in `folder`, until the block ends.

    They are then read back, since neither Windows nor NFS can remove a folder with a mapped file.
    """
    panel.share(read_mapped(folder).characteristics)
    try:
        yield
    finally:
        panel.share(np.array(panel.characteristics))
