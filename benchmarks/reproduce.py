"""Our figures beside the published ones, and an ablation, with standard errors in brackets."""

import argparse
from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from common import (
    EQUITY_WINDOW,
    GKX_WINDOW,
    arguments,
    mean_and_error,
    print_table,
    race,
    seeds,
)

import cavb

# Total and predictive R² in % at K=3, from Table 6 of Gu, Kelly and Xiu (2021).
GKX = {
    "gkx-linear": {"ipca": (40.7, 3.33), "ca1": (38.1, 3.27)},
    "gkx-nonlinear": {"ipca": (11.9, 0.81), "ca1": (31.8, 2.70)},
}
# The test Sharpe ratio and explained variation in the first simulation of Chen, Pelger and Zhu.
CPZ = {"truth": (0.94, 0.17), "gan": (0.94, 0.13), "ipca": (0.01, 0.00)}
CPZ_WINDOW = {"train_months": 250, "val_months": 100, "test_months": 250}

ABLATIONS: dict[str, dict[str, Any]] = {
    "cavb-no-avb": {},
    "cavb-no-contrastive": {},
    "cavb-1step": {},
    "no-spread": {"base": "cavb", "spread": False},
    "fixed-spread": {"base": "cavb", "adaptive_spread": False},
    "centred": {"base": "cavb", "keep_premium": False},
    "managed-input": {"base": "cavb", "encoder_input": "managed"},
    "returns-input": {"base": "cavb", "encoder_input": "returns"},
}


def gkx(asked: argparse.Namespace) -> None:
    """Their IPCA fits on 120 months with no constant. Their CA1 reads the observed portfolios."""
    models = {"ipca": {"constant": False, "refit": True}, "ca1": {"seeds": 5}}
    rows = []
    for design, published in GKX.items():
        found = []
        for seed in seeds(asked, 30):
            simulation = cavb.simulate(design=design, seed=seed)
            settings = {"portfolios": simulation.portfolios, "premium": "expanding", **GKX_WINDOW}
            study = race(
                asked, simulation, None, models=list(models), model=models, factors=3, **settings
            )
            found.append(study.metrics)
        for (model,), own in pl.concat(found).group_by("model", maintain_order=True):
            ours = (mean_and_error(own[score], 100) for score in ("total_r2", "predictive_r2"))
            pairs = zip(ours, published.get(model, ("", "")), strict=True)
            rows.append([design, model, *(cell for pair in pairs for cell in pair)])
    header = ["Design", "Model", "Total R² %", "Published", "Predictive R² %", "Published"]
    print_table(f"Gu, Kelly and Xiu, K=3, {len(found)} panels", header, rows)


def cpz(asked: argparse.Namespace) -> None:
    """A model's Sharpe ratio is the monthly one of its factor: for gan, the discount factor's."""
    scores = defaultdict(list)
    for seed in seeds(asked, 5):
        simulation = cavb.simulate(design="cpz", seed=seed)
        month = simulation.panel["date"].unique().sort()[350]
        for name in ("gan", "ipca"):
            options = {"model": name, "factors": 1, "val_months": 100, "refit": False}
            model = cavb.fit(simulation, end=f"{month:%Y-%m}", quiet=True, **options)
            factor = model.predict(simulation).factors.filter(pl.col("month") > month)["factor_1"]
            scores[name, "sharpe"].append(factor.mean() / factor.std())
        study = race(asked, simulation, None, models="gan,ipca", factors=1, **CPZ_WINDOW)
        for name, total in study.metrics["model", "total_r2"].iter_rows():
            scores[name, "explained"].append(total)
        rows = study.forecasts.filter(model="truth")
        earned = rows.group_by("month").agg(r=(pl.col("forecast") * pl.col("realized")).mean())["r"]
        scores["truth", "sharpe"].append(earned.mean() / earned.std())
    print_table(
        f"Chen, Pelger and Zhu, {len(scores['gan', 'sharpe'])} panels",
        ["Model", "Sharpe ratio", "Published", "Explained variation", "Published"],
        [
            [
                name,
                mean_and_error(scores[name, "sharpe"]),
                sharpe,
                mean_and_error(scores[name, "explained"]),
                explained,
            ]
            for name, (sharpe, explained) in CPZ.items()
        ],
    )
    shares = np.divide(scores["gan", "sharpe"], scores["truth", "sharpe"])
    print(f"gan has {mean_and_error(shares, 100)}% of the true one; least {shares.min():.1%}.")


def attention(asked: argparse.Namespace) -> None:
    """The same design with 18 useless characteristics beside the two that matter."""
    shares = []
    for seed in seeds(asked, 5):
        simulation = cavb.simulate(design="cpz", months=350, characteristics=20, seed=seed)
        model = cavb.fit(
            simulation, model="agdl", factors=1, val_months=100, refit=False, quiet=True
        )
        weights = model.members[0].info["attention"]
        shares.append(weights["c1"] + weights["c2"])
    print(
        f"\nagdl's attention on the 2 useful characteristics of 20, by panel: {np.round(shares, 2)}"
    )


def ablation(asked: argparse.Namespace) -> None:
    found = defaultdict(list)
    for seed in seeds(asked, 10):
        settings = {"models": ["cavb", *ABLATIONS], "model": ABLATIONS, **EQUITY_WINDOW}
        study = race(asked, cavb.simulate(seed=seed), f"equity-{seed}", **settings)
        misses = (pl.col("coverage") - pl.col("level")).abs().max().alias("miss")
        scores = study.metrics.join(study.calibration.group_by("model").agg(misses), "model")
        columns = "total_r2", "predictive_r2", "sharpe_long_short", "miss"
        for name, *values in scores.select("model", *columns).iter_rows():
            found[name].append(np.multiply(values, [100, 100, 1, 100]))
    rows = [["cavb", *map(mean_and_error, np.transpose(found["cavb"]))]]
    for name in ABLATIONS:
        changes = np.subtract(found[name], found["cavb"]).T
        rows.append([name, *(mean_and_error(change, sign="+") for change in changes)])
    header = [
        "Model",
        "Total R² %",
        "Predictive R² %",
        "Long-short Sharpe",
        "Worst quantile, points off",
    ]
    print_table(
        f"CAVB, and each variant's difference from it, {len(found['cavb'])} panels", header, rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gkx, cpz, attention, ablation)}
    asked = arguments(__doc__, list(parts))
    for name in asked.parts:
        parts[name](asked)
