"""What the benchmarks share."""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import cavb

# Defaults were chosen on simulations with seeds from 100 to 199, so these are fresh.
FIRST_SEED = 1000
# One window over the equity simulator's 420 months, with a long test to keep noise down.
EQUITY_WINDOW = {"train_months": 180, "val_months": 60, "test_months": 180}
GKX_WINDOW = {"train_months": 60, "val_months": 60, "test_months": 60}


def arguments(description: str | None, parts: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts, dest="parts")
    parser.add_argument("--panels", type=int, help="Repetitions, in place of each part's own.")
    parser.add_argument("--jobs", type=int)
    parser.add_argument(
        "--folder", type=Path, default=Path("cavb-benchmarks"), help="Keeps the fits, to resume."
    )
    return parser.parse_args()


def race(
    asked: argparse.Namespace, simulation: Any, folder: str | None, **settings: Any
) -> "cavb.Study":
    """A study, whose fits are kept if it has a `folder`."""
    out = None if folder is None else asked.folder / folder
    study = cavb.run(simulation, out, jobs=asked.jobs, quiet=True, **settings)
    if len(study.failed):
        print(f"FAILED in {folder}:", study.failed["model", "failure"].rows())
    return study


def seeds(asked: argparse.Namespace, usual: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + (asked.panels or usual))


def mean_and_error(values: ArrayLike, scale: float = 1, sign: str = "") -> str:
    values = scale * np.asarray(values, float)
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    digits = 3 if error < 0.0095 else 2
    return f"{values.mean():{sign}z.{digits}f} ({error:.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n")


def gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(label: str, *arguments: object) -> float:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"{label} failed")
    cpu, peak = usage.ru_utime + usage.ru_stime, gigabytes(usage)
    print(f"{label:<24}{wall:7.1f} s wall {cpu:7.1f} s CPU {peak:6.1f} GB", flush=True)
    return wall
