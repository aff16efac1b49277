"""Times the scoring of one entry with its scores by size and sector, and without them.

OPENBLAS_NUM_THREADS=1 python benchmarks/groups.py
"""

import argparse
import time
from unittest.mock import patch

import numpy as np
from common import FIRST_SEED, print_table

import cavb
from cavb.data import DataSettings, load_panel
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import Window
from cavb.settings.study import StudySettings
from cavb.study.stages import score


def seconds(sample: Sample, found: Predictions) -> float:
    """The least CPU time of three tries."""
    times = []
    for _ in range(3):
        start = time.process_time()
        score.Scorer(Sample(sample.windows), StudySettings()).score(found)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stocks", type=int, default=3000)
    parser.add_argument("--months", type=int, default=156)
    asked = parser.parse_args()
    size = {"stocks": asked.stocks, "months": asked.months, "characteristics": 30}
    frame = cavb.simulate(design="mispricing", seed=FIRST_SEED, **size).panel
    rows = []
    for groups, sectors in (("Size", None), ("Size and sector", "sector")):
        panel = load_panel(frame, DataSettings(check_returns=False, sector_column=sectors)).panel
        sample = Sample([Window(panel, range(len(panel)), np.ones(len(panel.names), bool))])
        noise = np.random.default_rng(0).normal(0, 0.01, (3, len(sample.realized)))
        found = Predictions(*noise.astype(np.float32))
        if not rows:
            with patch.object(score, "group_parts", return_value=()):
                rows.append(["None", f"{seconds(sample, found):.2f}"])
        rows.append([groups, f"{seconds(sample, found):.2f}"])
    print_table("Scoring one entry", ["Groups", "CPU seconds an entry"], rows)


if __name__ == "__main__":
    main()
