"""cavb-plus against the paper's models on simulations. Standard errors are in brackets."""

import argparse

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

PLUS = "cavb-plus"
LIKE_PLUS = {"seeds": 3, "premium": "shrunk", "refit": True}
# Each score's heading, and its scale.
SCORES = {
    "total_r2": ("Total R² %", 100),
    "total_r2_cross_fitted": ("Cross-fitted", 100),
    "predictive_r2": ("Predictive R² %", 100),
    "predictive_r2_demeaned": ("Demeaned", 100),
    "sharpe_long_short": ("Sharpe, deciles", 1),
}


def by_model(metrics: list[pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {name: own for (name,), own in pl.concat(metrics).group_by("model", maintain_order=True)}


def print_scores(
    title: str, models: dict[str, pl.DataFrame], scores: list[str], less: str = ""
) -> None:
    """With `less`, each other model's row is its paired difference from that one."""

    def cell(name: str, score: str) -> str:
        values, scale = models[name][score], SCORES[score][1]
        if values.is_null().any():
            return ""
        if less in ("", name):
            return mean_and_error(values, scale)
        return mean_and_error(values - models[less][score], scale, "+")

    rows = [[name, *(cell(name, score) for score in scores)] for name in models]
    print_table(
        f"{title}, {len(models[PLUS])} panels", ["Model", *(SCORES[s][0] for s in scores)], rows
    )


def gkx(asked: argparse.Namespace) -> None:
    """From returns and characteristics alone. IPCA is given the validation months too."""
    model = {"ipca": {"refit": True}, PLUS: {"rules": False}}
    for design, panels in (("gkx-nonlinear", 10), ("gkx-linear", 5)):
        settings = {"models": ["ipca", PLUS], "factors": 3, "model": model, **GKX_WINDOW}
        models = by_model(
            [
                race(
                    asked, cavb.simulate(design=design, seed=seed), f"{design}-{seed}", **settings
                ).metrics
                for seed in seeds(asked, panels)
            ]
        )
        print_scores(design, models, list(SCORES)[:2])
        ours, ipca, truth = (models[name]["total_r2"] for name in (PLUS, "ipca", "truth"))
        print(f"{mean_and_error(ours / truth, 100)}% of the true model's total R², ", end="")
        print(f"and {mean_and_error(ours - ipca, 100, '+')} points against IPCA.")


def equity(asked: argparse.Namespace, **shared: object) -> dict[str, pl.DataFrame]:
    settings = {"models": "all", "model": {"all": shared}, **EQUITY_WINDOW}
    return by_model(
        [
            race(asked, cavb.simulate(seed=s), f"equity-{s}", **settings).metrics
            for s in seeds(asked, 10)
        ]
    )


def published(asked: argparse.Namespace) -> None:
    models = equity(asked)
    print_scores("The paper's models as published", models, list(SCORES))
    rivals = {name: own for name, own in models.items() if name not in (PLUS, "truth")}
    for score, (heading, scale) in SCORES.items():
        best = max(rivals, key=lambda name: rivals[name][score].mean())
        ours, theirs = models[PLUS][score], rivals[best][score]
        lead = mean_and_error(ours - theirs, scale, "+")
        print(f"{heading}: {lead} against {best}, or {ours.mean() / theirs.mean():.2f} times.")


def level(asked: argparse.Namespace) -> None:
    title = "Every model with cavb-plus's premium, seeds and refit, less cavb-plus"
    print_scores(title, equity(asked, **LIKE_PLUS), list(SCORES), less=PLUS)


def null(asked: argparse.Namespace) -> None:
    """With no premia, forecasts should do no better than zero, and portfolios earn nothing."""
    sizes = {"stocks": 600, "characteristics": 8, "premia": False}
    for models, panels in ((PLUS, 15), ("all", 5)):
        settings = {"models": models, "factors": 3, "cost_bps": 0, **EQUITY_WINDOW}
        found = [
            race(asked, cavb.simulate(seed=seed, **sizes), f"null-{seed}", **settings).metrics
            for seed in seeds(asked, panels)
        ]
        print_scores("No premia and no costs", by_model(found), list(SCORES)[2:])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gkx, published, level, null)}
    asked = arguments(__doc__, list(parts))
    for name in asked.parts:
        parts[name](asked)
