"""The `mispricing` simulator's statistics, beside those of real panels.

    python benchmarks/calibration.py --real us.parquet 2005-03 2013-02 --only statistics

A simulated figure is the mean over the panels, with its standard error in brackets.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from common import mean_and_error, print_table, seeds
from scipy import stats

import cavb
from cavb.data.load import load_panel
from cavb.datasets.simulate import Simulation
from cavb.panel import Panel, month_end
from cavb.study.plan import make_plan

Figures = dict[str, float]
PARTS = ("statistics", "predictability", "default-size")
MODELS = "ipca,ridge,gbm,sdf-linear,sdf-random"
# Beside real panels, a simulation and its windows are as short as they are.
SHORT_MONTHS = 108
SHORT = {"expanding": True, "train_months": 36, "val_months": 12, "test_months": 24}
LONG = {"train_months": 108, "val_months": 36, "test_months": 96}


def by_stock(panel: Panel, monthly: list[np.ndarray]) -> np.ndarray:
    """Each month's values in a table of months × stocks, with NaN for an absent stock."""
    table = np.full((len(panel), len(panel.ids)), np.nan)
    for t, values in enumerate(monthly):
        table[t, panel.stocks[panel.rows(t, t + 1)]] = values
    return table


def autocorrelation(table: np.ndarray, lags: range) -> float:
    """The correlation, around zero, of a column's values `lag` rows apart; a mean over `lags`."""
    products = [np.nanmean(table[lag:] * table[:-lag]) for lag in lags]
    return float(np.mean(products) / np.nanmean(table**2))


def regress(panel: Panel, table: np.ndarray) -> np.ndarray:
    """What is left of a table after a regression on the characteristics in each month."""
    left = np.full_like(table, np.nan)
    for t in range(len(panel)):
        rows = panel.rows(t, t + 1)
        present = ~np.isnan(table[t, panel.stocks[rows]])
        stocks = panel.stocks[rows][present]
        inputs = np.column_stack([np.ones(len(stocks)), panel.characteristics[rows][present]])
        slopes, _, rank, _ = np.linalg.lstsq(inputs, table[t, stocks])
        # A regression fits some noise, and this gives it back.
        left[t, stocks] = (table[t, stocks] - inputs @ slopes) / np.sqrt(1 - rank / len(stocks))
    return left


def standardised(table: np.ndarray) -> np.ndarray:
    """Each month at mean zero and unit variance, and clipped at four."""
    centred = table - np.nanmean(table, axis=1, keepdims=True)
    return np.clip(centred / np.nanstd(centred, axis=1, keepdims=True), -4, 4)


def of_returns(returns: np.ndarray) -> Figures:
    market, dispersion = np.nanmean(returns, axis=1), np.nanstd(returns, axis=1)
    months = [month[~np.isnan(month)] for month in returns]
    return {
        "Market volatility, % a month": 100 * market.std(),
        "Dispersion of returns, %": 100 * np.median(dispersion),
        "Its autocorrelation": np.corrcoef(dispersion[1:], dispersion[:-1])[0, 1],
        "Skewness": np.median([stats.skew(month) for month in months]),
        "Excess kurtosis": np.median([stats.kurtosis(month) for month in months]),
    }


def of_characteristics(panel: Panel, returns: np.ndarray) -> Figures:
    """The information coefficient (IC) is a characteristic's correlation with the next return."""
    scaled, demeaned = standardised(returns), returns - np.nanmean(returns, axis=1, keepdims=True)
    managed, coefficients, persistence = [], [], []
    for ranks in panel.characteristics.T:
        table = by_stock(panel, np.split(ranks, panel.offsets[1:-1]))
        managed.append(np.nanmean(table * demeaned, axis=1))
        coefficients.append(np.nanmean(table * scaled, axis=1) / ranks.std())
        persistence.append(autocorrelation(table, range(1, 2)))
    ic = np.transpose(coefficients)
    surprises = (ic - ic.mean(axis=0)) / ic.std(axis=0)
    own = np.linalg.eigvalsh(np.corrcoef(panel.characteristics.T))[::-1]
    risks = np.linalg.eigvalsh(np.cov(managed))[::-1]
    return {
        "Characteristics' first component, % of variance": 100 * own[0] / own.sum(),
        "Their first five": 100 * own[:5].sum() / own.sum(),
        "Persistence of characteristics, lower quartile": np.quantile(persistence, 0.25),
        "Median": np.median(persistence),
        "Upper quartile": np.quantile(persistence, 0.75),
        "Managed portfolios' first component, % of variance": 100 * risks[0] / risks.sum(),
        "Second to fifth": 100 * risks[1:5].sum() / risks.sum(),
        "Sixth to tenth": 100 * risks[5:10].sum() / risks.sum(),
        "Absolute mean IC, median characteristic, %": 100 * np.median(abs(ic.mean(axis=0))),
        "Best characteristic": 100 * abs(ic.mean(axis=0)).max(),
        "Volatility of the IC, median characteristic, %": 100 * np.median(ic.std(axis=0)),
        "Autocorrelation of the IC, lag 1, %": 100 * autocorrelation(surprises, range(1, 2)),
        "Lags 2 to 12": 100 * autocorrelation(surprises, range(2, 13)),
    }


def of_residuals(panel: Panel, returns: np.ndarray, residuals: np.ndarray) -> Figures:
    explained = 1 - np.nanvar(residuals, axis=1) / np.nanvar(returns, axis=1)
    scaled = standardised(residuals)
    sizes = np.log(abs(scaled) + 0.1)
    unexplained = regress(panel, sizes)
    return {
        "Dispersion explained by characteristics, adjusted R² %": 100 * explained.mean(),
        "Autocorrelation of demeaned returns, lag 1, %": 100
        * autocorrelation(standardised(returns), range(1, 2)),
        "Of residuals, lag 1": 100 * autocorrelation(scaled, range(1, 2)),
        "Lags 2 to 11": 100 * autocorrelation(scaled, range(2, 12)),
        "Lags 12, 24 and 36": 100 * autocorrelation(scaled, range(12, 37, 12)),
        "Log size of residuals explained by characteristics, %": 100
        * (1 - np.nanvar(unexplained) / np.nanmean(np.nanvar(sizes, axis=1))),
        "Autocorrelation of the rest, lags 1 to 12, %": 100
        * autocorrelation(unexplained, range(1, 13)),
    }


def of_side_columns(frame: pl.DataFrame, panel: Panel, residuals: np.ndarray) -> Figures:
    figures = {}
    if "sector" in frame.columns:
        sector_of = dict(frame.select(pl.col("id").cast(str), "sector").drop_nulls().rows())
        sectors = np.unique([sector_of.get(id, "") for id in panel.ids], return_inverse=True)[1]
        shares = []
        for month in residuals:
            present = ~np.isnan(month)
            values, groups = month[present], sectors[present]
            counts = np.bincount(groups)
            within = values - (np.bincount(groups, values) / np.maximum(counts, 1))[groups]
            shares.append(1 - within.var(ddof=np.count_nonzero(counts)) / values.var(ddof=1))
        figures["Residuals explained by sectors, adjusted R² %"] = 100 * np.mean(shares)
    if {"spread", "dolvol"} <= set(frame.columns):
        spread, volume = frame.select("spread", "dolvol").drop_nulls().to_numpy().T
        figures |= {
            "Spread, first decile, bps": 1e4 * np.quantile(spread, 0.1),
            "Median spread": 1e4 * np.median(spread),
            "Ninth decile": 1e4 * np.quantile(spread, 0.9),
            "Standard deviation of log volume": np.log(volume).std(),
            "Rank correlation of spread and volume": stats.spearmanr(spread, volume)[0],
        }
    return figures


def statistics(frame: pl.DataFrame, **months: str) -> Figures:
    panel = load_panel(frame, make_plan(months, None, {}).data).panel
    first, last = month_end(np.array([panel.first_month - 1, panel.first_month + len(panel) - 1]))
    frame = frame.filter(pl.col("date").is_between(first.item(), last.item()))
    returns = by_stock(panel, np.split(panel.returns, panel.offsets[1:-1]))
    residuals = regress(panel, returns)
    return (
        {"Stocks a month": len(panel.returns) / len(panel), "Characteristics": len(panel.names)}
        | of_returns(returns)
        | of_characteristics(panel, returns)
        | of_residuals(panel, returns, residuals)
        | of_side_columns(frame, panel, residuals)
    )


def predictability(panel: pl.DataFrame | Simulation, **settings: object) -> Figures:
    study = cavb.run(panel, models=MODELS, factors=5, jobs=1, quiet=True, **settings)
    rows = study.metrics.rows(named=True)
    return {
        f"Demeaned predictive R² %, `{row['model']}`": 100 * row["predictive_r2_demeaned"]
        for row in rows
    } | {f"Net Sharpe ratio of deciles, `{row['model']}`": row["sharpe_long_short"] for row in rows}


def measure(part: str, panel: pl.DataFrame | Simulation, **months: str) -> Figures:
    if part == "statistics":
        return statistics(panel.panel if isinstance(panel, Simulation) else panel, **months)
    return predictability(panel, **(SHORT if part == "predictability" else LONG), **months)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--real", nargs=3, action="append", default=[], metavar=("PARQUET", "START", "END")
    )
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, dest="parts")
    parser.add_argument("--panels", type=int, help="Simulated panels, in place of ten.")
    asked = parser.parse_args()
    for part in asked.parts:
        months, files = (None, []) if part == "default-size" else (SHORT_MONTHS, asked.real)
        real = [measure(part, pl.read_parquet(path), start=a, end=b) for path, a, b in files]
        simulated = [
            measure(part, cavb.simulate(design="mispricing", months=months, seed=seed))
            for seed in seeds(asked, 10)
        ]
        rows = [
            [
                name,
                mean_and_error([each[name] for each in simulated]),
                *(f"{each[name]:z.2f}" if name in each else "" for each in real),
            ]
            for name in simulated[0]
        ]
        print_table(part, ["", "`mispricing`", *(Path(path).stem for path, _, _ in files)], rows)


if __name__ == "__main__":
    main()
