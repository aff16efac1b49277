"""A made-up market with sectors, spreads and volumes, and a manager's portfolios in it."""

from functools import cache

import numpy as np
import polars as pl

import cavb

SIDES = {"sector_column": "sector", "spread_column": "spread", "volume_column": "dolvol"}
COSTS = {"aum": 2e7, "cost_bps": 5, "borrow_fee": 0.01}
QUICK = {"history": True, "train_months": 30, "val_months": 4, "quiet": True}
RIDGE = {"penalties": [0.3]}


@cache
def market():
    return cavb.simulate(design="mispricing", stocks=90, months=42, characteristics=8, seed=2).panel


def month_label(place):
    """Of the market's months, counted as a list's are."""
    return f"{market()['date'].unique().sort()[place]:%Y-%m}"


@cache
def lasting_ids():
    """The stocks that are there in every month, from the largest."""
    stocks = market().group_by("id").agg(pl.col("mktcap").count().alias("n"), pl.last("mktcap"))
    return stocks.filter(n=pl.max("n")).sort("mktcap", descending=True)["id"].to_list()


def portfolios():
    shared = {"max_beta": 0.05, "max_exposure": {"size": 0.1}, "max_volume_share": 2}
    return {
        "core": shared
        | {
            "long_only": True,
            "tracking_error": 0.03,
            "max_active_weight": 0.02,
            "max_sector_active": 0.02,
            "max_turnover": 0.2,
            "no_trade": lasting_ids()[5:6],
        },
        "neutral": shared
        | {
            "volatility": 0.06,
            "max_leverage": 1.5,
            "max_weight": 0.03,
            "max_sector_active": 0.05,
            "max_turnover": 0.8,
            "no_short": lasting_ids()[:8],
            "rebalance_months": 3,
            "aum": 1e7,
        },
        # Drift breaks its limits by more than it may trade.
        "tight": {"long_only": True, "max_active_weight": 0.001, "max_turnover": 0.002},
    }


def settings():
    return SIDES | COSTS | QUICK | {"portfolio": portfolios(), "jobs": 1}


@cache
def fitted():
    """It has seen all but the last eight months."""
    return cavb.fit(market(), model="ridge", options=RIDGE, end=month_label(-9), **settings())


def predict(place=-9, model=None, **options):
    """For the month after that one."""
    options = {"end": month_label(place), "reasons": False} | options
    return cavb.predict(model or fitted(), market(), check_returns=False, **options)


def largest_gap(found, expected):
    """Between two tables' weights. A stock that one lacks has none there."""
    both = found["id", "weight"].join(expected["id", "weight"], "id", how="full").fill_null(0)
    return np.abs(both["weight"] - both["weight_right"]).max()


def rows(place):
    """Those of one month."""
    return market().filter(pl.col("date").dt.strftime("%Y-%m") == month_label(place))


def index(place=-9):
    """The market by cap, as holdings."""
    caps = rows(place).drop_nulls("mktcap").cast({"mktcap": float})
    return caps.select("id", weight=pl.col("mktcap") / pl.sum("mktcap"))


@cache
def core():
    return predict(portfolio="core", holdings=index())


@cache
def neutral():
    return predict(portfolio="neutral")
