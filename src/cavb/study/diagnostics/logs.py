"""The records of how each fit went, and of what tuning tried."""

import json
from dataclasses import asdict
from itertools import zip_longest
from typing import Any

import polars as pl

from cavb.storage.tables import SCHEMAS, Key, from_rows
from cavb.study.stages.score import Scored
from cavb.study.window_fit import WindowFit


def logs(fits: list[WindowFit], contestants: dict[Key, Scored]) -> dict[str, pl.DataFrame]:
    rows, curves = [], []
    for fit in fits:
        for seed, outcome in sorted(fit.outcomes.items()):
            labels = _labels(fit.key) | {"window": fit.window, "seed": seed}
            stages = [asdict(stage) | {"stage": stage.name} for stage in outcome.stages]
            # A fit with a closed form has no stages.
            whole = {"ending": "failed" if outcome.failure else None}
            rows += [labels | vars(outcome) | stage for stage in stages or [whole]]
            curves += [
                from_rows(_checks(labels, stage), SCHEMAS["curves.parquet"]) for stage in stages
            ]
    return {
        "fits.csv": from_rows(rows, SCHEMAS["fits.csv"]),
        "curves.parquet": pl.concat([from_rows([], SCHEMAS["curves.parquet"]), *curves]),
        "tuning.csv": from_rows(_trials(fits, contestants), SCHEMAS["tuning.csv"]),
    }


def _checks(labels: dict[str, Any], stage: dict[str, Any]) -> list[dict[str, Any]]:
    """Checks are evenly spaced and end on the last step. IPCA's first is its starting point."""
    names = "training", "validation", "discriminator"
    checks = list(zip_longest(*(stage[f"{name}_loss"] for name in names)))
    stride = max(stage["steps"] // max(len(checks), 1), 1)
    return [
        labels
        | {"stage": stage["stage"], "step": stage["steps"] - stride * (len(checks) - number)}
        | dict(zip(names, losses, strict=True))
        for number, losses in enumerate(checks, 1)
    ]


def _trials(fits: list[WindowFit], contestants: dict[Key, Scored]) -> list[dict[str, Any]]:
    rows = [_labels(fit.key) | row for fit in fits for row in fit.trial_rows()]
    for key, scored in contestants.items():
        rows += [_labels(key) | choice for choice in scored.choices]
    return [row | {"settings": json.dumps(row["settings"], default=repr)} for row in rows]


def _labels(key: Key) -> dict[str, Any]:
    return dict(zip(("model", "k"), key, strict=True))
