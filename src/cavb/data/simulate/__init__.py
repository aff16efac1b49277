"""Simulated panels whose true model is known."""

from cavb.data.simulate.equity import simulate_equity
from cavb.data.simulate.simulation import Simulation

__all__ = ["Simulation", "simulate_equity"]
