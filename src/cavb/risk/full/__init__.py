"""The full risk model, a layer on the characteristic model's walk through time.

`design` lays out a month's exposures, `record` keeps what each month's returns showed, `factors`
turns that record into a covariance, and `model` joins them. `forecast` adds a forecast's own
direction, `holdings` splits any portfolio's risk, and `realised` a month's returns.
"""

from cavb.risk.full.forecast import with_forecast
from cavb.risk.full.holdings import HoldingsRisk, holdings_risk
from cavb.risk.full.model import FullRisk, full_risk
from cavb.risk.full.realised import realised_returns

__all__ = [
    "FullRisk",
    "HoldingsRisk",
    "full_risk",
    "holdings_risk",
    "realised_returns",
    "with_forecast",
]
