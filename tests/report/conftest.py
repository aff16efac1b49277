import shutil

import numpy as np
import polars as pl
import pytest
from support import small_simulation

import cavb


@pytest.fixture(scope="session")
def run():
    """A study of the small simulation with 30 test months, enough for intervals."""

    def run(panel=None, out=None, **settings):
        usual = {"models": "ipca", "factors": 2, "quiet": True, "jobs": 1}
        window = {"train_months": 30, "val_months": 12, "test_months": 15}
        panel = small_simulation().panel if panel is None else panel
        return cavb.run(panel, out, **usual | window | settings)

    return run


@pytest.fixture(scope="session")
def factor_table():
    """The market, a series of noise, and a risk-free rate."""
    market = small_simulation().panel.group_by("date").agg(market=pl.mean("ret")).drop_nulls()
    noise = np.random.default_rng(0).normal(0, 0.02, len(market))
    return market.sort("date").with_columns(
        pl.col("market").cast(float).round(5), noise=noise.round(5), RF=0.001
    )


@pytest.fixture(scope="session")
def managed(run, tmp_path_factory):
    """The folder of a study with named portfolios, every kind of cost, and quarterly trades."""
    panel = cavb.simulate(design="mispricing", stocks=60, months=54, characteristics=8).panel
    panel = panel.with_columns(pl.format("<i>{}&", "sector").alias("sector"))
    portfolios = {
        "Core_1": {"long_only": True, "max_active_weight": 0.02, "max_turnover": 0.1},
        "neutral": {"volatility": 0.08, "max_exposure": {"=size": 0.1}, "aum": 2.5e6},
    }
    run(
        panel.rename({"size": "=size"}),
        folder := tmp_path_factory.mktemp("managed"),
        **{"train_months": 28, "val_months": 0, "test_months": 26, "check_returns": False},
        **{"sector_column": "sector", "spread_column": "spread", "volume_column": "dolvol"},
        **{"cost_bps": 5, "aum": 1e5, "borrow_fee": 0.005, "rebalance_months": 3},
        portfolio=portfolios,
    )
    return folder


@pytest.fixture(scope="module")
def tab():
    """One tab of Chromium with no network, and a list of what has gone wrong in it."""
    from playwright.sync_api import sync_playwright

    names = "chromium", "chromium-browser", "google-chrome"
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip("Chromium is not on the PATH")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found)
        page = browser.new_context(offline=True, permissions=["clipboard-read"]).new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda ask: ask.is_navigation_request() or problems.append(ask.url))
        yield page, problems


@pytest.fixture
def visit(tab):
    """Opens a page in that tab, unless it is open, and checks at the end that all went well."""
    page, problems = tab

    def visit(path, rest=""):
        if page.url != path.as_uri() + rest:
            page.goto(path.as_uri() + rest)
        return page

    problems.clear()
    yield visit
    assert problems == []
