"""Small panels and settings that many tests share."""

import subprocess
import sys
import time
from dataclasses import fields, replace
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from cavb.data import DataSettings, load_panel
from cavb.datasets.simulate import simulate_equity
from cavb.models import default_model
from cavb.panel import Window, month_end
from cavb.storage.tables import SCHEMAS
from cavb.study.stages.combine import Combination

# Three windows, of 8, 8 and 4 test months, over `small_simulation`.
WINDOW = {"train_months": 40, "val_months": 12, "test_months": 8}
BRIEF = {"max_steps": 60, "check_every": 20, "batch_rows": 512}


@cache
def small_simulation():
    return simulate_equity(stocks=120, months=72, characteristics=8, seed=3)


@cache
def small_panel():
    return panel_of(small_simulation().panel)


def panel_of(frame, **settings):
    return load_panel(frame, DataSettings(check_returns=False, **settings)).panel


def windows(panel, *edges, columns=None):
    columns = np.ones(len(panel.names), bool) if columns is None else np.array(columns)
    return [Window(panel, range(a, b), columns) for a, b in pairwise(edges)]


def brief_model(name, **settings):
    """A model that trains for a moment, in shapes that all tests share and so compile once."""
    model = default_model(name)
    known = {field.name for field in fields(model)}
    return replace(model, **{n: v for n, v in (BRIEF | {"k": 2}).items() if n in known} | settings)


def fitted_returns(fitted, window):
    return np.concatenate([fitted.loadings(m.past) @ fitted.factors(m) for m in window])


def forecaster_of(fitted, premium="rolling", months=60):
    return Combination((fitted,), premium, months).forecaster()


def aligned_frame(characteristics, returns, first_month=2000 * 12):
    """Arrays of shape (months, stocks, P) and (months, stocks), for the `aligned` timing."""
    months, stocks, width = characteristics.shape
    return pl.DataFrame(
        {
            "date": np.repeat(month_end(first_month + np.arange(months)), stocks),
            "id": np.tile(np.arange(1, stocks + 1), months),
            "ret": returns.ravel(),
            **{f"c{p}": characteristics[..., p].ravel() for p in range(width)},
        },
        nan_to_null=True,
    )


def linear_frame(seed, months=60, stocks=80, width=6, k=3, noise=0.03):
    """Returns from a planted linear model, and its Γ."""
    rng = np.random.default_rng(seed)
    ranks = 2 * (rng.random((months, stocks, width)).argsort(1).argsort(1) + 1) / (stocks + 1) - 1
    gamma = np.linalg.qr(rng.normal(size=(width, k))).Q
    factors = rng.normal(0.01, np.linspace(0.08, 0.04, k), (months, k))
    returns = np.einsum("tnp,pk,tk->tn", ranks, gamma, factors)
    return aligned_frame(ranks, returns + noise * rng.normal(size=returns.shape)), gamma


def cavb_command(*arguments, **options):
    command = [sys.executable, "-m", "cavb", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def as_options(settings):
    return [part for n, v in settings.items() for part in (f"--{n.replace('_', '-')}", v)]


def assert_same_tables(study, other):
    """To the last digit, but for how long each fit took."""
    for name in SCHEMAS:
        left, right = (s._table(name).drop("seconds", strict=False) for s in (study, other))
        assert_frame_equal(left, right, check_exact=True)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
