"""Times a whole backtest of named portfolios with every limit, beside cvxpy and two libraries.

    OPENBLAS_NUM_THREADS=1 python benchmarks/backtest.py --peers ENVIRONMENT/bin/python

Ours walks every month as a study does: it builds the month's covariance, costs and limits, solves,
drifts, and keeps the accounts. The others get the same problems in evenly spaced months, and are
timed on solving alone. `--peers` is a Python that has cvxportfolio, skfolio and ecos.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cvxpy as cp
import numpy as np
from common import FIRST_SEED, print_table
from optimiser import by_cvxpy

import cavb
from cavb.data import DataSettings, load_panel
from cavb.evaluation.sample import Sample
from cavb.panel import Window
from cavb.portfolio import named
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.liquidity import daily_volumes
from cavb.portfolio.optimiser import Bounds, Linear, Problem, Solution, solve
from cavb.risk.characteristic.history import risk_history
from cavb.settings.portfolio_tables import named_portfolios
from cavb.settings.study import StudySettings
from cavb.study.outside import true_predictions
from cavb.study.stages.allocate import named_books

WARM_UP, AUM, FEE, CHECKED_MONTHS = 24, 5e8, 0.005, 36
SIDES = {"sector_column": "sector", "spread_column": "spread", "volume_column": "dolvol"}


def portfolios(ids: list[str]) -> dict[str, dict]:
    shared = {
        "max_sector_active": 0.01,
        "max_beta": 0.02,
        "max_exposure": {"size": 0.1, "mom12m": 0.1, "volatility": 0.1},
        "max_volume_share": 0.5,
        "no_trade": ids[::200],
    }
    core = {"long_only": True, "benchmark": "cap", "tracking_error": 0.03, "max_turnover": 0.3}
    neutral = {"volatility": 0.05, "max_leverage": 2, "max_turnover": 0.5, "no_short": ids[1::10]}
    return {
        "core": shared | core | {"max_weight": 0.1, "max_active_weight": 0.01},
        "neutral": shared | neutral | {"max_weight": 0.01},
    }


def as_arrays(problem: Problem) -> dict[str, np.ndarray]:
    """For portfolio_peers.py, with the bounds merged and the linear limits stacked."""
    n, limits = len(problem.forecast), {limit.name: limit for limit in problem.limits}
    bounds = [limit for limit in problem.limits if isinstance(limit, Bounds)]
    linear = [x for x in problem.limits if isinstance(x, Linear) and x.name != "budget"]
    return {name: value for name, value in vars(problem).items() if name != "limits"} | {
        "floor": np.max([np.broadcast_to(each.lower, n) for each in bounds], axis=0),
        "cap": np.min([np.broadcast_to(each.upper, n) for each in bounds], axis=0),
        "rows": np.vstack([each.rows for each in linear]),
        "lower": np.concatenate([each.lower for each in linear]),
        "upper": np.concatenate([each.upper for each in linear]),
        "budget": limits["budget"].upper,
        "leverage": limits["max_leverage"].upper if "max_leverage" in limits else 0,
        "turnover": limits["max_turnover"].upper - limits["max_turnover"].forced,
        "risk": (limits.get("volatility") or limits["tracking_error"]).upper,
    }


def by_peer(python: str, task: str, arrays: dict) -> dict:
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "arrays.npz", **arrays)
        command = [python, Path(__file__).with_name("portfolio_peers.py"), task, path]
        return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def rivals(problem: Problem, python: str | None) -> Iterator[tuple[str, float, Any]]:
    """Each rival's name, CPU seconds and weights."""
    for solver in [name for name in ("ECOS", "CLARABEL") if name in cp.installed_solvers()]:
        began = time.process_time()
        weights = by_cvxpy(problem, solver)[0]
        yield f"cvxpy, {solver}", time.process_time() - began, weights
    for peer in ("cvxportfolio", "skfolio") if python else ():
        found = by_peer(python, peer, as_arrays(problem))
        yield peer, found["seconds"], found["weights"]


def race(
    name: str,
    sample: Sample,
    settings: StudySettings,
    forecasts: np.ndarray,
    asked: argparse.Namespace,
) -> np.ndarray:
    """Prints one portfolio's timings, and gives its weights."""
    months = []

    def recording(problem: Problem, relax: tuple[str, ...]) -> Solution:
        months.append((problem, solve(problem, relax)))
        return months[-1][1]

    began, fresh = time.process_time(), Sample(sample.windows)
    with patch.object(named, "solve", recording):
        book = named_books(fresh, settings, forecasts, scaled=True)[name]
    fresh.backtest(book.weights, book.opening).net(TradingCosts.of(settings))
    ours = time.process_time() - began
    feasible, found = [month for month in months if not month[1].relaxed], {}
    for i in np.linspace(1, len(feasible) - 1, asked.sampled, dtype=int):
        problem, solution = feasible[i]
        for rival, seconds, weights in rivals(problem, asked.peers):
            if weights is not None:
                found.setdefault(rival, []).append((seconds, abs(weights - solution.weights).max()))
    rows = []
    for rival, each in found.items():
        seconds, gap = np.mean(each, axis=0)[0] * len(months), np.max(each, axis=0)[1]
        rows.append([rival, len(each), f"{seconds:.0f}", f"{seconds / ours:.0f}", f"{gap:.0e}"])
    binding = {x: sum(x in s.binding for _, s in months) for x in months[-1][0].names}
    title = (
        f"{name}: {ours:.1f} s for {len(months)} months and {problem.exposures.shape[1]} factors, "
        f"{len(months) - len(feasible)} of them relaxed\nMonths at each limit: {binding}"
    )
    print_table(title, ["Rival", "Months", "Seconds for all", "Times ours", "Weight gap"], rows)
    return book.weights


def check_accounts(
    sample: Sample, weights: np.ndarray, settings: StudySettings, python: str
) -> None:
    """On the stocks that stay throughout, since cvxportfolio sells the others for nothing."""
    months = replace(sample.whole, months=sample.whole.months[:CHECKED_MONTHS])
    sample, risk = Sample([months]), risk_history(sample.panel)
    stays = np.bincount(sample.stocks)[sample.stocks] == len(months)
    weights, costs = weights[: len(stays)] * stays, TradingCosts.of(settings, risk)
    ours = sample.backtest(weights)
    pasts = [month.past for month in months]
    columns = {
        "weights": weights,
        "returns": np.nan_to_num(sample.realized),
        "linear": np.concatenate([costs.linear(past) for past in pasts]),
        "volumes": np.concatenate([daily_volumes(past) for past in pasts]),
        "volatility": np.concatenate([risk.covariance(past).volatility for past in pasts]),
    }
    arrays = {name: each[stays].reshape(len(months), -1) for name, each in columns.items()}
    net = ours.net(costs)
    arrays |= {"aum": AUM, "fee": FEE, "growth": np.cumprod(np.r_[1, 1 + net[:-1]])}
    theirs = np.array(by_peer(python, "accounts", arrays)["net"])
    print(
        f"\nAccounts over {len(net)} months: costs of {1e4 * (ours.gross - net).mean():.2f} bps a "
        f"month, and {1e4 * (ours.gross - theirs).mean():.2f} by cvxportfolio. The net returns "
        f"differ by at most {1e4 * abs(net - theirs).max():.2f} bps."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stocks", type=int, default=3000)
    parser.add_argument("--months", type=int, default=156)
    parser.add_argument("--sampled", type=int, default=6, help="Months given to the rivals.")
    parser.add_argument("--peers", metavar="PYTHON")
    asked = parser.parse_args()
    size = {"stocks": asked.stocks, "months": WARM_UP + asked.months, "characteristics": 20}
    simulation = cavb.simulate(design="mispricing", seed=FIRST_SEED, **size)
    panel = load_panel(simulation.panel, DataSettings(check_returns=False, **SIDES)).panel
    sample = Sample([Window(panel, range(WARM_UP, len(panel)), np.ones(len(panel.names), bool))])
    began = time.process_time()
    risk_history(panel)
    print(f"Estimating the risk model, which all share, took {time.process_time() - began:.1f} s.")
    forecasts = true_predictions(sample, simulation.truth).forecast
    for name, own in named_portfolios(portfolios(panel.ids.tolist())).items():
        settings = StudySettings(cost_bps=5, aum=AUM, borrow_fee=FEE, portfolio={name: own})
        weights = race(name, sample, settings, forecasts, asked)
    if asked.peers:
        check_accounts(sample, weights, settings, asked.peers)
