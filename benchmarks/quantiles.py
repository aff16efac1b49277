"""How well a model forecasts next month's quantiles on a real panel, beside two simple rivals.

    python benchmarks/quantiles.py PANEL --start 2005-03 --fitted 2013-02 [--model NAME]

One model is fitted on the returns up to --fitted, and forecasts each later month.
"""

import argparse
from collections import defaultdict

import numpy as np
from common import mean_and_error, print_table

import cavb
from cavb.data import DataSettings, load_panel
from cavb.live.risk import StockRisk
from cavb.months import parse_month
from cavb.panel import Panel, Window
from cavb.risk.calibrator import QuantileCalibrator
from cavb.risk.characteristic.history import with_history
from cavb.risk.full import full_risk

LEVELS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
TRAILING, FEWEST = 60, 24


def trailing_quantiles(panel: Panel, t: int) -> tuple[np.ndarray, np.ndarray]:
    """Pooled over all stocks, and each stock's own, which is the pooled for a short history."""
    past = np.full((len(panel.ids), TRAILING), np.nan)
    for lag in range(min(TRAILING, t)):
        rows = panel.rows(t - lag - 1, t - lag)
        past[panel.stocks[rows], lag] = panel.returns[rows]
    pooled = np.nanquantile(past, LEVELS)
    past = past[panel.stocks[panel.rows(t, t + 1)]]
    own, enough = np.tile(pooled, (len(past), 1)), np.isfinite(past).sum(axis=1) >= FEWEST
    own[enough] = np.nanquantile(past[enough], LEVELS, axis=1).T
    return np.tile(pooled, (len(past), 1)), own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel")
    for option in ("--start", "--fitted", "--end"):
        parser.add_argument(option, required=option == "--fitted")
    parser.add_argument("--model", default="cavb-plus")
    parser.add_argument("--val-months", type=int, default=24)
    parser.add_argument("--jobs", type=int)
    asked = parser.parse_args()
    options = {"start": asked.start, "val_months": asked.val_months, "jobs": asked.jobs}
    model = cavb.fit(asked.panel, model=asked.model, end=asked.fitted, quiet=True, **options)
    panel = load_panel(asked.panel, DataSettings(start=asked.start, end=asked.end)).panel
    panel = with_history(panel)[0] if model.model.reads_history else panel
    months = range(parse_month(asked.fitted) + 1 - panel.first_month, len(panel))
    test = Window(panel, months, np.ones(len(panel.names), bool))
    forecaster, factors = model.forecaster_and_risk()

    widths = QuantileCalibrator(model.history.widths)
    risk_model = StockRisk(full_risk(panel), factors, widths)
    below, losses = defaultdict(list), defaultdict(list)
    for t, month in zip(months, test, strict=True):
        risk, forecast = risk_model.distribution(month.past), forecaster.predict(month.past)
        seen, volatility = ~np.isnan(month.returns), risk.covariance.volatility
        rivals = widths.quantiles(risk, forecast, tuple(LEVELS)), *trailing_quantiles(panel, t)
        widths.update(risk, forecast, month.returns)
        for name, quantiles in zip((asked.model, "pooled", "own trailing"), rivals, strict=True):
            errors = (month.returns[:, None] - quantiles)[seen]
            losses[name].append((errors * (LEVELS - (errors < 0))).mean())
        under = (month.returns[:, None] < rivals[0])[seen]
        below["all"].append(under.mean(axis=0))
        for number, stocks in enumerate(np.array_split(volatility[seen].argsort(), 5)):
            below[f"volatility quintile {number + 1}"].append(under[stocks].mean(axis=0))

    print_table(
        f"Returns below the forecast quantile, %, with month-clustered standard errors: {test}",
        ["Stocks", *(f"{level:.0%}" for level in LEVELS)],
        [
            [name, *(mean_and_error(x, 100) for x in np.transpose(rows))]
            for name, rows in below.items()
        ],
    )
    shares = np.array(list(below.values()))
    allowed = np.maximum(0.015, 2 * shares.std(axis=1, ddof=1) / np.sqrt(len(months)))
    within = np.abs(shares.mean(axis=1) - LEVELS) <= allowed
    print(f"{within.sum()} of {within.size} are within 1.5 points or two standard errors.")
    print_table(
        "Check loss, × 100",
        ["Forecast", "Loss", f"Above {asked.model}"],
        [
            [
                name,
                f"{100 * np.mean(each):.3f}",
                mean_and_error(np.subtract(each, losses[asked.model]), 100),
            ]
            for name, each in losses.items()
        ],
    )


if __name__ == "__main__":
    main()
