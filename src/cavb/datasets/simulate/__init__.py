"""Simulated panels whose true model is known."""

from collections.abc import Callable
from functools import partial

from cavb.datasets.simulate.equity import simulate_equity
from cavb.datasets.simulate.mispricing import simulate_mispricing
from cavb.datasets.simulate.published import simulate_cpz, simulate_gkx
from cavb.datasets.simulate.simulation import Simulation

# Each design, with its usual numbers of stocks, months and characteristics.
DESIGNS: dict[str, tuple[Callable[..., Simulation], tuple[int, int, int]]] = {
    "equity": (simulate_equity, (1000, 420, 20)),
    "mispricing": (simulate_mispricing, (1000, 240, 30)),
    "gkx-linear": (partial(simulate_gkx, "linear"), (200, 180, 50)),
    "gkx-nonlinear": (partial(simulate_gkx, "nonlinear"), (200, 180, 50)),
    "cpz": (simulate_cpz, (500, 600, 2)),
}

__all__ = [
    "DESIGNS",
    "Simulation",
    "simulate_cpz",
    "simulate_equity",
    "simulate_gkx",
    "simulate_mispricing",
]
