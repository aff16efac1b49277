"""Scores for predictions. These are plain functions of arrays, and know no model."""

from cavb.evaluation.calibration import count_below
from cavb.evaluation.portfolios import Backtest, Holdings, backtest, decile_weights, sharpe_ratio
from cavb.evaluation.r2 import r2

__all__ = [
    "Backtest",
    "Holdings",
    "backtest",
    "count_below",
    "decile_weights",
    "r2",
    "sharpe_ratio",
]
