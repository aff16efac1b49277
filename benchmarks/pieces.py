"""The parts of speed.py that need a panel in memory. Each runs as a process of its own."""

import json
import os
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from common import print_table

from cavb.data import DataSettings, load_panel
from cavb.evaluation.r2 import r2
from cavb.execution import Compute
from cavb.models import GROUPS, Fitted, Model, default_model
from cavb.panel import Panel, Window
from cavb.portfolio.backtest import sharpe_ratio
from cavb.settings.study import StudySettings
from cavb.study.schedule import Split, rolling_splits
from cavb.study.stages.combine import Combination

# Checks three times as far apart, and four times as many of them without progress.
IN_FULL = {"check_every": 300, "patience": 32, "max_steps": 100_000}
# Multiply-adds in the matrix products of one row's forward and backward pass, at 96
# characteristics. The first layer needs no gradient for its input.
PRODUCTS = {"cae": 2 * 96 * 32, "cavb": 2 * 96 * 32 + 3 * 32 * (9 * 8 + 8)}
STEPS = 2000


def load(path: str) -> Panel:
    return load_panel(path, DataSettings()).panel


def arrays(path: str, out: str) -> None:
    """The peer's GAN needs a column for each stock. Its other models take any order."""
    panel, folder = load(path), Path(out)
    months = np.repeat(np.arange(len(panel)), np.diff(panel.offsets))
    by_place = np.arange(len(months)) - panel.offsets[months]
    places = panel.stocks if folder.name == "by-id" else by_place
    characteristics = np.zeros((len(panel), places.max() + 1, len(panel.names)), np.float32)
    returns = np.full(characteristics.shape[:2], np.nan, np.float32)
    characteristics[months, places], returns[months, places] = panel.characteristics, panel.returns
    folder.mkdir()
    np.save(folder / "characteristics.npy", characteristics)
    np.save(folder / "returns.npy", returns)


def vendor(path: str, out: str) -> None:
    """The panel under the names of Gu, Kelly and Xiu's file."""
    names = {"id": "permno", "date": "DATE", "ret": "RET", "mktcap": "mvel1"}
    pl.scan_parquet(path).rename(names).sink_parquet(out)


def walk(fitted: Fitted, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fitted returns, the forecasts and the first factor."""
    forecaster, months = Combination((fitted,), "rolling", 60).forecaster(), []
    for month in window:
        forecast, factors = forecaster.forecast(month.past), forecaster.history.of(month).factors
        months.append((forecast.loadings @ factors, forecast.returns, factors[:1]))
    return tuple(map(np.concatenate, zip(*months, strict=True)))


def fit_and_test(panel: Panel, model: Model, split: Split) -> tuple:
    train, validation, test = split.windows(panel)
    return walk(model.fit(train, validation, 0), test)


def prepared(path: str, name: str, k: str, test_months: str) -> None:
    """The work that the peer is timed on, with the start of the workers and any compiling."""
    opened = time.perf_counter()
    panel, model = load(path), replace(default_model(name), k=int(k))
    began = time.perf_counter()
    splits = rolling_splits(panel, StudySettings(test_months=int(test_months)))
    tasks = enumerate(partial(fit_and_test, model=model, split=split) for split in splits)
    with (
        TemporaryDirectory() as scratch,
        Compute().start(panel, Path(scratch), len(splits), not model.compiled) as workers,
    ):
        found = dict(workers.map(tasks))
        seconds = time.perf_counter() - began
    fitted, _, factor = map(np.concatenate, zip(*map(found.get, sorted(found)), strict=True))
    scores = {"total_r2": r2(panel.returns[-len(fitted) :], fitted), "loading": began - opened}
    print(json.dumps(scores | {"seconds": seconds, "factor_sharpe": sharpe_ratio(factor)}))


def timed_fit(panel: Panel, model: Model, window: int) -> tuple[float, Fitted, float]:
    """The seconds, the fit, and its validation total R² in percent."""
    train, validation, _ = rolling_splits(panel, StudySettings())[window].windows(panel)
    began = time.perf_counter()
    fitted = model.fit(train, validation, 0)
    seconds = time.perf_counter() - began
    explained = walk(fitted.before_refit, validation)[0]
    return seconds, fitted, 100 * r2(panel.returns[validation.rows], explained)


def time_model(panel: Panel, name: str) -> list[str]:
    import jax

    model, compiling = replace(default_model(name), k=6), []
    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compiling.append(seconds * ("/compile/" in event))
    )
    *_, first = timed_fit(panel, model, 0)
    once = sum(compiling)
    seconds, _, last = timed_fit(panel, model, -1)
    row = [name, f"{once:.1f}", f"{sum(compiling) - once:.1f}", f"{seconds:.2f}"]
    full = IN_FULL | {"refit": False} if model.compiled else {"tolerance": 1e-13}
    fully = [timed_fit(panel, replace(model, **full), window)[2] for window in (0, -1)]
    return [*row, f"{np.mean([first, last]):.2f}", f"{np.mean(fully):.2f}"]


def time_step(panel: Panel, name: str) -> list[str]:
    import jax

    def rate(multiply: object) -> float:
        began = time.perf_counter()
        np.asarray(multiply(square, square))
        return 2 * len(square) ** 3 / (time.perf_counter() - began) / 1e9

    square = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    peak = max(rate(each) for each in [np.matmul, jax.jit(jax.numpy.matmul)] * 4)
    model = replace(default_model(name), k=6, check_every=STEPS, max_steps=STEPS)
    step = min(timed_fit(panel, model, 0)[1].stages[-1].seconds for _ in range(3)) / STEPS
    reached = 2 * PRODUCTS[name] * model.batch_rows / step / 1e9
    return [name, f"{1000 * step:.2f}", f"{reached:.0f}", f"{peak:.0f}", f"{reached / peak:.0%}"]


def models(path: str) -> None:
    panel, names = load(path), GROUPS["all"]
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # Or one model would compile for another.
    with (
        TemporaryDirectory() as scratch,
        Compute().start(panel, Path(scratch), len(names), light=False) as workers,
    ):
        steps = dict(workers.map((name, partial(time_step, name=name)) for name in PRODUCTS))
        rows = dict(workers.map((name, partial(time_model, name=name)) for name in names[::-1]))
    header = ["Model", "Compiling, s", "Later, s", "A fit, s", "Validation R²", "Fully trained"]
    print_table("One core each, K=6", header, [rows[name] for name in names])
    header = ["Model", "A step, ms", "GFLOP/s", "Matrix multiply, GFLOP/s", "Share"]
    print_table("A training step", header, [steps[name] for name in PRODUCTS])


if __name__ == "__main__":
    {each.__name__: each for each in (arrays, vendor, prepared, models)}[sys.argv[1]](*sys.argv[2:])
