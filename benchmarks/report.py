"""Time `cavb report` on a study of the paper's size: 54 models, 3,000 stocks, 156 test months.

    python benchmarks/report.py FOLDER [--test-months 12]

The study is run into FOLDER once and kept there. The report's work depends on the test months and
not on the training, so its networks train briefly, on short windows.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import cavb

TRAIN, VALIDATION, TEST = 48, 24, 156


def run_study(folder: Path, test_months: int, jobs: int | None) -> None:
    simulation = cavb.simulate(stocks=3000, months=TRAIN + VALIDATION + TEST, characteristics=96)
    dates = simulation.panel["date"].unique().sort()
    noise = np.random.default_rng(0).normal(0, 0.03, (5, len(dates)))
    cavb.run(
        simulation,
        folder,
        models="paper",
        factors="1-6",
        train_months=TRAIN,
        val_months=VALIDATION,
        test_months=test_months,
        model={"all": {"max_steps": 200, "check_every": 20, "batch_rows": 1024}},
        factor_file=pl.DataFrame({"date": dates, **{f"f{i}": f for i, f in enumerate(noise)}}),
        jobs=jobs,
    )


def measure(folder: Path, *options: str) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "cavb", "report", str(folder), *options]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("cavb report failed")
    print(
        f"cavb report DIR {' '.join(options)}: {time.perf_counter() - began:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB, "
        f"a page of {(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test-months", type=int, default=12)
    parser.add_argument("--jobs", type=int)
    asked = parser.parse_args()
    if not (asked.folder / "report.html").exists():
        run_study(asked.folder, asked.test_months, asked.jobs)
        # A child's peak memory starts from its parent's, so a new process does the measuring.
        os.execv(sys.executable, [sys.executable, *sys.argv])
    measure(asked.folder, "--cost-bps", "10", "--weighting", "value")
    measure(asked.folder)


if __name__ == "__main__":
    main()
