"""What a manager asks of a portfolio's monthly record."""

import numpy as np
from jaxtyping import Float

from cavb.portfolio.backtest import sharpe_ratio


def performance(
    gross: Float[np.ndarray, " months"],
    net: Float[np.ndarray, " months"],
    turnover: Float[np.ndarray, " months"],
) -> dict[str, float]:
    """Means and volatility are annual. The break-even cost is NaN if there is no profit to lose.

    All are NaN for a portfolio that never held anything.
    """
    profitable = gross.mean() > 0 and turnover.any()
    measures = {
        "mean_gross": 12 * gross.mean(),
        "mean": 12 * net.mean(),
        "volatility": np.sqrt(12) * net.std(ddof=1) if len(net) > 1 else np.nan,
        "sharpe_gross": sharpe_ratio(gross),
        "sharpe": sharpe_ratio(net),
        "turnover": turnover.mean(),
        "drawdown": max_drawdown(net),
        "break_even_bps": 10_000 * gross.mean() / turnover.mean() if profitable else np.nan,
    }
    return measures if turnover.any() or gross.any() else dict.fromkeys(measures, np.nan)


def max_drawdown(returns: Float[np.ndarray, " months"]) -> float:
    """The deepest fall from a peak, as a share of it, when the returns are compounded."""
    wealth = np.cumprod(np.r_[1, (1 + returns).clip(min=0)])
    return float((1 - wealth / np.maximum.accumulate(wealth)).max())
