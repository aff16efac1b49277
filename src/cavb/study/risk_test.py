"""The study's test of the full risk model, on portfolios that need no forecast."""

from dataclasses import asdict

import polars as pl

from cavb.panel import Window
from cavb.risk.full import full_risk
from cavb.risk.full.bias import BiasTest, probe_portfolios
from cavb.storage.tables import SCHEMAS, from_rows


def risk_test(months: Window) -> pl.DataFrame:
    """The rows of risk_test.csv."""
    risk, test = full_risk(months.panel), BiasTest()
    for month in months:
        for portfolios in probe_portfolios(month.past) if month.moments.count else ():
            test.add(month, risk.covariance(month.past), portfolios)
    rows = [{"kind": kind, **asdict(bias)} for kind, bias in test.results().items()]
    return from_rows(rows, SCHEMAS["risk_test.csv"])
