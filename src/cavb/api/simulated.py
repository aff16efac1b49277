"""Simulated panels, and the demonstration."""

import os
from pathlib import Path

from cavb.api.study import Study, run
from cavb.data import french_portfolios
from cavb.data.simulate import Simulation, simulate_equity


def simulate(
    out: str | Path | None = None,
    *,
    stocks: int = 1000,
    months: int = 420,
    characteristics: int = 20,
    seed: int = 1,
) -> Simulation:
    """An equity-like panel with a known true model, saved as CSV or Parquet if `out` is given."""
    if out is not None:
        Simulation.paths(out)  # Refuse a bad name before the work.
    simulation = simulate_equity(stocks, months, characteristics, seed)
    if out is not None:
        simulation.save(out)
    return simulation


def demo(
    out: str | os.PathLike[str] | None = None, *, real: bool = False, jobs: int | None = None
) -> Study:
    """Race the paper's models on a simulated panel, or with `real` on 30 French portfolios."""
    if real:
        return run(
            french_portfolios(), out, jobs=jobs, models="ipca,cae,cavb", factors=3, test_months=120
        )
    window = {"train_months": 180, "val_months": 60, "test_months": 90}
    return run(simulate(), out, jobs=jobs, models="all", **window)  # type: ignore[arg-type]
