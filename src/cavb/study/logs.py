"""The records of how each fit ended, and of what tuning tried."""

import json
from dataclasses import asdict
from typing import Any

import polars as pl

from cavb.study.race import Entry
from cavb.study.results import SCHEMAS
from cavb.study.scores import Contestants


def fit_log(entries: list[Entry]) -> pl.LazyFrame:
    rows = []
    for entry in entries:
        for seed, outcome in sorted(entry.outcomes.items()):
            fit = _labels(entry.key) | {"window": entry.window, "seed": seed}
            stages = [asdict(stage) | {"stage": stage.name} for stage in outcome.stages]
            rows += [fit | vars(outcome) | stage for stage in stages or [{"ending": "failed"}]]
    return _table(rows, "fits.csv")


def tuning_log(entries: list[Entry], contestants: Contestants) -> pl.LazyFrame:
    rows = [
        _labels(entry.key)
        | {"window": entry.window, "part": "model", "settings": changes, "score": score}
        | {"chosen": changes is entry.chosen}
        for entry in entries
        for changes, score in entry.trials
    ]
    for key, predictions in contestants.items():
        rows += [_labels(key) | choice for choice in (predictions.choices if predictions else ())]
    return _table([row | {"settings": json.dumps(row["settings"])} for row in rows], "tuning.csv")


def _labels(key: tuple[str, int]) -> dict[str, Any]:
    return dict(zip(("model", "k"), key, strict=True))


def _table(rows: list[dict[str, Any]], file: str) -> pl.LazyFrame:
    schema = SCHEMAS[file]
    return pl.LazyFrame([[row.get(name) for name in schema] for row in rows], schema, orient="row")
