"""cavb-alpha against its rivals on simulations and placebos. Standard errors are in brackets."""

from forecasts import Trial  # isort: skip  (it must load before NumPy)

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl
from common import EQUITY_WINDOW, SPLITS, arguments, mean_and_error, print_table, seeds

import cavb
from cavb.models import GROUPS

ALPHA = "cavb-alpha"
MISPRICING_WINDOW = {"train_months": 108, "val_months": 36, "test_months": 96}
# The rivals that gain most from what cavb-alpha is given, with it.
WITH_HISTORY = {
    "gbm-history": {"base": "gbm", "history": True},
    "sdf-random-history": {"base": "sdf-random", "history": True, "update": True},
    "ridge-random-history": {"base": "ridge-random", "history": True, "update": True},
}
SCORES = {
    "banded": ("Sharpe, banded", 1),
    "deciles": ("Sharpe, deciles", 1),
    "r2": ("Demeaned R² %", 100),
    "turnover": ("Turnover, banded", 1),
}


def compare(title: str, trials: list[dict[str, dict[str, float]]]) -> None:
    """Each model's scores, and cavb-alpha's paired lead over it under the banded rule."""
    models = {name: pl.DataFrame([each[name] for each in trials]) for name in trials[0]}
    rows = []
    for name, own in models.items():
        lead = models[ALPHA]["banded"] - own["banded"]
        ahead = [mean_and_error(lead, sign="+"), (lead > 0).sum()] if name != ALPHA else ["", ""]
        rows.append([name, *(mean_and_error(own[s], SCORES[s][1]) for s in SCORES), *ahead])
    header = ["Model", *(heading for heading, _ in SCORES.values()), "Lead", "Panels led"]
    print_table(f"{title}, {len(trials)} panels", header, rows)


def race(asked: argparse.Namespace, design: str, **settings: object) -> None:
    found = []
    for seed in seeds(asked, 10):
        simulation = cavb.simulate(design=design, seed=seed)
        trial = Trial.of(simulation, asked.folder / f"{design}-{seed}", **settings)
        found.append({name: trial.scores(trial.forecast(name)) for name in trial.specs})
        print(seed, {name: round(own["banded"], 2) for name, own in found[-1].items()}, flush=True)
    compare(design, found)


def mispricing(asked: argparse.Namespace) -> None:
    models = [ALPHA, "cavb-plus", "ipca", *GROUPS["rivals"], *WITH_HISTORY]
    race(asked, "mispricing", models=models, model=WITH_HISTORY, **MISPRICING_WINDOW)


def equity(asked: argparse.Namespace) -> None:
    """The factor model is true."""
    race(asked, "equity", models=[ALPHA, "cavb-plus"], **EQUITY_WINDOW)


def no_skill(title: str, trials: list[Trial]) -> None:
    """Without costs the rule trades whatever the forecast is, so any false skill would show."""
    rows = []
    for trial in trials:
        forecast = trial.forecast(ALPHA)
        free, costly = trial.scores(forecast, cost_bps=0), trial.scores(forecast)
        spread = np.mean([month.std() for month in trial.study.sample.by_month(forecast)])
        rows.append([100 * free["r2"], free["banded"], free["deciles"], 1e4 * spread])
        rows[-1].append(costly["turnover"])
    header = ["Demeaned R² %", "Gross Sharpe, banded", "Gross Sharpe, deciles"]
    header += ["Forecasts' spread, bps", "Turnover at 30 bps"]
    print_table(f"{title}, {len(rows)} panels", header, [[*map(mean_and_error, np.array(rows).T)]])


def null(asked: argparse.Namespace) -> None:
    panels = {s: cavb.simulate(design="mispricing", premia=False, seed=s) for s in seeds(asked, 10)}
    settings = {"models": ALPHA, **MISPRICING_WINDOW}
    trials = [Trial.of(panels[s], asked.folder / f"null-{s}", **settings) for s in panels]
    no_skill("Nothing to predict", trials)


def placebo(asked: argparse.Namespace) -> None:
    """Needs the folder of real panels that CAVB_DATA names."""
    file, split = SPLITS["Taiwan"]
    path, settings = (
        Path(os.environ["CAVB_DATA"], file),
        {"models": ALPHA, "placebo": True, **split},
    )
    trials = [
        Trial.of(path, asked.folder / f"placebo-{seed}", seed=seed, **settings)
        for seed in seeds(asked, 20)
    ]
    no_skill("Placebos of Taiwan", trials)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mispricing, equity, null, placebo)}
    asked = arguments(__doc__, list(parts))
    for name in asked.parts:
        parts[name](asked)
