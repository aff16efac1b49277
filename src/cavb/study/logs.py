"""The records of how each fit went, and of what tuning tried."""

import json
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

import polars as pl

from cavb.study.race import Entry
from cavb.study.schemas import SCHEMAS, Key, from_rows
from cavb.study.scores import Scored


def logs(entries: list[Entry], contestants: dict[Key, Scored]) -> dict[str, pl.DataFrame]:
    fits, curves = [], []
    for entry in entries:
        for seed, outcome in sorted(entry.outcomes.items()):
            fit = _labels(entry.key) | {"window": entry.window, "seed": seed}
            stages = [asdict(stage) | {"stage": stage.name} for stage in outcome.stages]
            fits += [fit | vars(outcome) | stage for stage in stages or [{"ending": "failed"}]]
            curves += [
                from_rows(_checks(fit, stage), SCHEMAS["curves.parquet"]) for stage in stages
            ]
    return {
        "fits.csv": from_rows(fits, SCHEMAS["fits.csv"]),
        "curves.parquet": pl.concat([from_rows([], SCHEMAS["curves.parquet"]), *curves]),
        "tuning.csv": from_rows(_trials(entries, contestants), SCHEMAS["tuning.csv"]),
    }


def _checks(fit: dict[str, Any], stage: dict[str, Any]) -> list[dict[str, Any]]:
    """Checks are evenly spaced and end on the last step. IPCA's first is its starting point."""
    names = "training", "validation", "discriminator"
    checks = list(zip_longest(*(stage[f"{name}_loss"] for name in names)))
    stride = max(stage["steps"] // max(len(checks), 1), 1)
    return [
        fit
        | {"stage": stage["stage"], "step": stage["steps"] - stride * (len(checks) - number)}
        | dict(zip(names, losses, strict=True))
        for number, losses in enumerate(checks, 1)
    ]


def _trials(entries: list[Entry], contestants: dict[Key, Scored]) -> list[dict[str, Any]]:
    rows = [_labels(entry.key) | row for entry in entries for row in entry.trial_rows()]
    for key, scored in contestants.items():
        rows += [_labels(key) | choice for choice in scored.choices]
    return [row | {"settings": json.dumps(row["settings"])} for row in rows]


def _labels(key: Key) -> dict[str, Any]:
    return dict(zip(("model", "k"), key, strict=True))
