"""History features, and the risk-adjusted residuals on which some learners train."""

import numpy as np
from jaxtyping import Float, Float32, Float64

from cavb.data.preprocessing.ranks import rank_rows
from cavb.panel.history_names import HISTORY_FEATURES
from cavb.risk.characteristic.model import WIDEST_RESIDUAL, Opening
from cavb.risk.characteristic.residuals import peer_returns

# The largest directions of risk, besides the mean, that are taken out of a learner's target.
HEDGED_DIRECTIONS = 2


def history_features(
    opening: Opening, factor_returns: Float64[np.ndarray, "months K"]
) -> Float32[np.ndarray, "N features"]:
    """Ranked like the characteristics. A stock that has no such history gets the median."""
    residuals, latest_first = opening.residuals, factor_returns[::-1]
    year = np.nan_to_num(residuals[:, :12])
    peers = peer_returns(residuals, np.column_stack([year[:, 0], year.sum(axis=1)]))
    peers[np.isnan(residuals[:, 1:]).all(axis=1)] = np.nan
    features = {
        "residual 1": residuals[:, 0],
        "residual 2-3": _t_statistic(residuals[:, 1:3]),
        "residual 2-12": _t_statistic(residuals[:, 1:12]),
        "residual 13-36": _t_statistic(residuals[:, 12:36]),
        "residual quarters": _t_statistic(residuals[:, 2:9:3]),
        "residual season": _t_statistic(residuals[:, 11::12]),
        "specific volatility": opening.specific_volatility,
        "factors 1": opening.exposures @ latest_first[:1].sum(axis=0),
        "factors 12": opening.exposures @ latest_first[:12].sum(axis=0),
        "factors season": opening.exposures @ latest_first[11::12].sum(axis=0),
        "peers 1": peers[:, 0],
        "peers 12": peers[:, 1],
    }
    return rank_rows(np.array([features[name] for name in HISTORY_FEATURES], np.float32))[0].T


def _t_statistic(residuals: Float[np.ndarray, "N months"]) -> Float[np.ndarray, " N"]:
    """Of the mean of residuals that have a variance of one."""
    months = (~np.isnan(residuals)).sum(axis=1)
    return np.nansum(residuals, axis=1) / np.sqrt(np.where(months > 0, months, np.nan))


def hedged_residuals(
    returns: Float[np.ndarray, " N"],
    volatility: Float64[np.ndarray, " N"],
    directions: Float64[np.ndarray, "N hedged"],
) -> Float64[np.ndarray, " N"]:
    """Returns over their specific `volatility`, less the part that a constant and the `directions`
    of risk explain. They are standardised and clipped, and are NaN where the return is."""
    observed, found = ~np.isnan(returns), np.full(len(returns), np.nan)
    if not observed.any():
        return found
    design = (np.column_stack([np.ones(len(returns)), directions]) / volatility[:, None])[observed]
    scaled = (returns[observed] - np.median(returns[observed])) / volatility[observed]
    tame = scaled.clip(-1.5 * WIDEST_RESIDUAL, 1.5 * WIDEST_RESIDUAL)
    left = scaled - design @ np.linalg.lstsq(design, tame)[0]
    # A few stocks are fitted exactly, and their rounding errors must not be blown up.
    left = (left / max(left.std(), 1e-3)).clip(-WIDEST_RESIDUAL, WIDEST_RESIDUAL)
    found[observed] = left - left.mean()
    return found
