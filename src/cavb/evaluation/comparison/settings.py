"""The settings in which some studies differ."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis


def unlike_settings(studies: Mapping[str, Analysis]) -> pl.DataFrame:
    """A `setting` counts if two studies that have it differ. Its `value` is blank in the others."""
    own = {name: dict(_settings(study)) for name, study in studies.items()}
    rows = [
        (setting, name, each.get(setting))
        for setting in dict.fromkeys(key for each in own.values() for key in each)
        if len({each[setting] for each in own.values() if setting in each}) > 1
        for name, each in own.items()
    ]
    return pl.DataFrame(rows, dict.fromkeys(["setting", "study", "value"], pl.String), orient="row")


def _settings(study: Analysis) -> Iterator[tuple[str, str]]:
    data = study.manifest["data"]
    yield "panel", data["source"]
    yield "panel's fingerprint", data["fingerprint"][:8]
    yield "test months", str(study.period)
    yield "cavb version", study.manifest["versions"]["cavb"]
    yield from _flat(study.manifest["settings"])


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """With dotted names for the settings in tables, such as model.ipca.premium."""
    for name, value in settings.items():
        if name in ("tune", "blend", "portfolio") and not prefix:  # Not every study has each table.
            yield name, ", ".join(value) or "none"
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value)) or "none"
    if value is None or isinstance(value, str):
        return value or "none"
    return json.dumps(value).removesuffix(".0")
