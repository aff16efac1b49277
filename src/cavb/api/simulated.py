"""Simulated panels, and the demonstration."""

import os
from pathlib import Path

from cavb.api.study import Study, run
from cavb.datasets.simulate import DESIGNS, Simulation
from cavb.datasets.vendors.french import french_portfolios
from cavb.errors import require
from cavb.settings.options import reject_unknown


def simulate(
    out: str | Path | None = None,
    *,
    design: str = "equity",
    stocks: int | None = None,
    months: int | None = None,
    characteristics: int | None = None,
    premia: bool = True,
    seed: int = 1,
) -> Simulation:
    """A panel with a known true model, saved as CSV or Parquet if `out` is given.

    Parameters
    ----------
    out : The panel's file. The truth goes in a file beside it.
    design : `equity`, where five factors explain all expected returns; `mispricing`, where they
        do not, as in real stocks; or the published `gkx-linear`, `gkx-nonlinear` or `cpz`.
    stocks, months, characteristics : The panel's size. One left out is the design's usual one.
    premia : If false, every expected return is zero. Only for `equity` and `mispricing`.
    seed : The random seed.
    """
    reject_unknown([design], DESIGNS, "design")
    if out is not None:
        Simulation.outputs(out)  # Refuse a bad name before the work.
    draw, usual = DESIGNS[design]
    asked = stocks, months, characteristics
    sizes = [own if size is None else size for size, own in zip(asked, usual, strict=True)]
    require(
        premia or design in ("equity", "mispricing"),
        f"The {design} design cannot go without premia.\nUse the equity or mispricing design.",
    )
    simulation = draw(*sizes, seed) if premia else draw(*sizes, seed, premia=False)
    if out is not None:
        simulation.save(out)
    return simulation


def demo(
    out: str | os.PathLike[str] | None = None, *, real: bool = False, jobs: int | None = None
) -> Study:
    """Race `cavb-alpha`, CAVB, boosted trees and IPCA on a simulated panel, to see a study.

    Parameters
    ----------
    out : The study folder. Without it, nothing is kept on disk.
    real : Use 30 of Kenneth French's portfolios in place of simulated stocks.
    jobs : The fits to run at once. By default, one for each core.
    """
    if real:
        return run(
            french_portfolios(), out, jobs=jobs, models="ipca,cae,cavb", factors=3, test_months=120
        )
    return run(
        simulate(design="mispricing"),
        out,
        jobs=jobs,
        models="cavb-alpha,cavb,gbm,ipca",
        train_months=84,
        val_months=36,
        test_months=120,
    )
