"""Time one window of the paper's size for each model: 3,000 stocks, 96 characteristics, K=6.

Each model gets a new worker, with one thread and an empty compilation cache. It fits a first
window for a moment, which compiles everything, and then the next window in full.
"""

import argparse
import logging
import os
import resource
import sys
import time
from dataclasses import fields, replace
from functools import partial
from logging.handlers import MemoryHandler
from pathlib import Path
from tempfile import TemporaryDirectory

from common import gigabytes, measure, print_table

from cavb.data import DataSettings, load_panel
from cavb.models import GROUPS, Ensemble, default_model
from cavb.panel import Panel
from cavb.study.forecasts import Forecaster, predict
from cavb.study.schedule import rolling_splits
from cavb.study.settings import StudySettings
from cavb.study.workers import local_workers


def time_model(panel: Panel, name: str) -> list[str]:
    import jax

    def seconds(model: object, window: int) -> tuple[float, Ensemble]:
        began = time.perf_counter()
        train, validation, test = splits[window].windows(panel)
        fitted = Ensemble((model.fit(train, validation, 0),))
        took = time.perf_counter() - began
        predict(Forecaster(fitted, "rolling", 60), test)
        return took, fitted

    splits, model = rolling_splits(panel, StudySettings()), replace(default_model(name), k=6)
    brief = {field.name: 100 for field in fields(model) if field.name == "max_steps"}
    first, _ = seconds(replace(model, **brief), 0)
    log = MemoryHandler(capacity=10**6, flushLevel=logging.CRITICAL)
    logging.getLogger("jax").addHandler(log)
    with jax.log_compiles():
        second, fitted = seconds(model, 1)
    compiled = sum("Compiling" in record.getMessage() for record in log.buffer)
    # The last stage before any refit is the one that passes over the rows.
    stage = [each for each in fitted.members[0].stages if "refit" not in each.name][-1]
    epoch = "" if name == "ipca" else f"{stage.seconds / stage.epochs:.2f}"
    # A process starts with its parent's peak, so this is an upper bound.
    peak = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    return [name, f"{first:.1f}", f"{second:.1f}", epoch, str(compiled), f"{peak:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=GROUPS["all"])
    models, rows = parser.parse_args().models, []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        path, size = folder / "panel.parquet", "--stocks 3000 --months 384 --characteristics 96"
        measure("cavb simulate", "-m", "cavb", "simulate", "--out", path, *size.split())
        options = ["--models", "ipca", "--factors", "6", "--end", "2021-12"]
        measure(
            "cavb run, one window", "-m", "cavb", "run", path, "--out", folder / "study", *options
        )
        panel = load_panel(path, DataSettings()).panel
        for name in models:
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / f"compiled-{name}")
            with local_workers(1, panel, folder) as workers:
                rows += [row for _, row in workers.map([(name, partial(time_model, name=name))])]
            print(rows[-1], file=sys.stderr)
    header = ["Model", "Compiling, s", "Fit, s", "An epoch, s", "Later compilations", "Peak GB"]
    print_table("One window, one core", header, rows)


if __name__ == "__main__":
    main()
