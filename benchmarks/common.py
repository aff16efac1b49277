"""What the benchmarks share."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event, Thread
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import ArrayLike

import cavb

# Defaults were chosen on simulations with seeds from 100 to 199, so these are fresh.
FIRST_SEED = 1000
# One window over the equity simulator's 420 months, with a long test to keep noise down.
EQUITY_WINDOW = {"train_months": 180, "val_months": 60, "test_months": 180}
GKX_WINDOW = {"train_months": 60, "val_months": 60, "test_months": 60}
# Each real panel's file and windows. Defaults were chosen on months before 2013-03 in the US, and
# before 2013-11 in Taiwan.
SPLITS = {
    "Taiwan": (
        "taiwan_stocks.parquet",
        {"expanding": True, "train_months": 48, "val_months": 24, "test_months": 43},
    ),
    "US": (
        "us_stocks.parquet",
        {"start": "2005-03", "train_months": 72, "val_months": 24, "test_months": 56},
    ),
}
_CACHES = "JAX_COMPILATION_CACHE_DIR", "XDG_CACHE_HOME"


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


class Measured(NamedTuple):
    """`gigabytes` is the peak of all its processes together, with shared memory counted once."""

    seconds: float
    gigabytes: float
    output: str

    @property
    def cells(self) -> list[str]:
        return [f"{self.seconds:.1f}", f"{self.gigabytes:.1f}"]

    @property
    def printed(self) -> Any:
        """The JSON on its last line."""
        return json.loads(self.output.splitlines()[-1])


def measure(
    label: str, *arguments: object, python: Path | str = sys.executable, **variables: str
) -> Measured:
    """Run Python with these arguments and environment variables, and with empty caches."""
    with TemporaryDirectory() as cache, TemporaryFile("w+") as output:
        environment = os.environ | dict.fromkeys(_CACHES, cache) | variables
        began, peak, ended = time.perf_counter(), [0], Event()
        child = psutil.Popen([python, *map(str, arguments)], stdout=output, env=environment)
        Thread(target=_watch, args=(child, peak, ended), daemon=True).start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        ended.set()
        if status:
            sys.exit(f"{label} failed")
        output.seek(0)
        # Samples can miss a brief peak, which the kernel knows for the largest single process.
        found = Measured(seconds, max(peak[0], 1024 * usage.ru_maxrss) / 1e9, output.read())
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{label:<40}{seconds:7.1f} s {cpu:7.1f} s CPU {found.gigabytes:6.2f} GB", flush=True)
    return found


def _watch(parent: psutil.Process, peak: list[int], ended: Event) -> None:
    pause = 0.5
    while not ended.wait(pause):
        began = time.perf_counter()
        with suppress(psutil.Error):
            family = [parent, *parent.children(recursive=True)]
            peak[0] = max(peak[0], sum(each.memory_full_info().pss for each in family))
        pause = max(0.5, 50 * (time.perf_counter() - began))  # It must not slow what it measures.
