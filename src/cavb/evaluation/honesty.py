"""Which models' scores cannot be honest, and why. The report sets those aside."""

from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.intervals import Ratios
from cavb.evaluation.plausibility import extreme_months, is_steady
from cavb.evaluation.results import Results
from cavb.evaluation.significance import FEWEST_MONTHS, t_test
from cavb.storage.tables import TRUTH, Key
from cavb.words import counted

# On real stocks, honest models stay well under this demeaned predictive R², this Sharpe ratio of
# deciles before costs, and this R² for the market's return.
SUSPICIOUS_R2, SUSPICIOUS_SHARPE, SUSPICIOUS_MARKET_R2 = 0.02, 6, 0.2
# Fewer stocks can fall in a forecast's very order by luck.
FEWEST_STOCKS = 10
# A stock is foreseen if its forecasts have this rank correlation over time with its returns.
FORESEEN = 0.5


def dishonest(results: Results) -> dict[Key, str]:
    """Each model and K whose forecasts must have known the returns, with the evidence.

    A blend is no more honest than its members.
    """
    found, blends = _by_own_scores(results), results.manifest["blends"]
    suspects = {model for model, _ in found}
    for model, k in (
        results.rank_correlations.select("model", "k").unique(maintain_order=True).rows()
    ):
        for member in blends[model]["entries"] if model in blends else ():
            if member in suspects:
                found.setdefault((model, k), f"Its member {member} is set aside.")
    return found


def _by_own_scores(results: Results) -> dict[Key, str]:
    """The fitted models share a panel, so a leak that one of them shows has reached them all."""
    entries = results.metrics.filter(pl.col("model") != TRUTH)
    scored = entries.filter(pl.coalesce("rank_correlation", "predictive_r2").is_not_null())
    found = {}
    # A user's own code may have read anything, so its faults say nothing of the panel.
    users = [name for name, notes in results.manifest["models"].items() if notes["is_users"]]
    blends = list(results.manifest["blends"])
    outside = pl.col("model").is_in([*results.manifest["own_forecasts"], *users, *blends])
    for row in scored.filter(outside).rows(named=True):
        if evidence := _evidence(results, row, _forecasts(results, row), by_stock=True):
            found[row["model"], row["k"]] = evidence
    fitted = scored.filter(~outside).sort("predictive_r2_demeaned", descending=True)
    # They all forecast the same stocks, and the best is the one that used a leak most.
    rows = _forecasts(results, fitted.row(0, named=True)) if len(fitted) else pl.DataFrame()
    for place, row in enumerate(fitted.rows(named=True)):
        if evidence := _evidence(results, row, rows, by_stock=place == 0):
            named = row["model"] + (f" at K={row['k']}" if row["k"] else "")
            on_panel = scored.filter(pl.col("model").is_in([*results.manifest["models"], *blends]))
            keys = on_panel.select("model", "k").rows()
            return dict.fromkeys(keys, f"The panel leaks, as {named} shows. {evidence}") | found
    return found


def _forecasts(results: Results, row: dict[str, Any]) -> pl.DataFrame:
    return results.forecasts_of((row["model"], row["k"])).drop_nulls(["forecast", "realized"])


def _evidence(
    results: Results, row: dict[str, Any], forecasts: pl.DataFrame, by_stock: bool
) -> str | None:
    key = {"model": row["model"], "k": row["k"]}
    losses = results.losses.filter(**key)
    if row["model"] in results.manifest["own_forecasts"] and (row["total_r2"] or 0) > 0.99:
        return "Its fitted values are the returns themselves."
    return (
        _in_months(results.rank_correlations.filter(**key), forecasts, row)
        or (_in_stocks(forecasts) if by_stock else None)
        or _in_profits(results.backtests.filter(**key))
        or _in_market(losses)
    )


def _in_months(
    correlations: pl.DataFrame, forecasts: pl.DataFrame, row: dict[str, Any]
) -> str | None:
    months = correlations.drop_nulls().join(forecasts.group_by("month").len(), "month")
    months = months.filter(pl.col("len") >= FEWEST_STOCKS).sort("month")
    if months.is_empty():
        return None
    found, stocks = months["correlation"].to_numpy(), months["len"].to_numpy().astype(float)
    # Forecasts that are always wrong knew the returns too.
    upright = found * np.sign(found.mean())
    if is_steady(upright, stocks, high_r2=(row["predictive_r2_demeaned"] or 0) > SUSPICIOUS_R2):
        return (
            f"Its forecasts' rank correlation with returns averages {found.mean():.2f}, and is "
            "too steady from month to month to come from a factor."
        )
    if (extreme := extreme_months(found, stocks) | extreme_months(upright, stocks)).any():
        return (
            f"Its forecasts' rank correlation with returns averages {found[extreme].mean():.2f} in "
            f"{counted(int(extreme.sum()), 'month')} (first: "
            f"{months['month'].filter(extreme)[0]:%Y-%m}), against "
            f"{found[~extreme].mean():z.2f} in the others."
        )
    return None


def _in_stocks(forecasts: pl.DataFrame) -> str | None:
    both = pl.col("forecast", "realized")
    correlation, months = pl.col("correlation"), pl.col("months")
    stocks = (
        forecasts.with_columns(both - both.mean().over("month"))
        .group_by("id")
        .agg(correlation=pl.corr("forecast", "realized", method="spearman"), months=pl.len())
        .fill_nan(None)
        .filter(months >= 12)
    )
    # A factor's premium lifts every stock's correlation alike, so the median stock is the base.
    z = correlation.clip(-0.9999, 0.9999).arctanh()
    above = (z - z.median().clip(lower_bound=0)) * (months - 3).sqrt()
    foreseen = (
        stocks.with_columns(errors=above).filter(correlation > FORESEEN, above > 3).sort("id")
    )
    # Luck puts one stock in 700 over three standard errors, and none over six.
    if len(foreseen) < 5 + 0.02 * len(stocks) and not (foreseen["errors"] > 6).any():
        return None
    return (
        f"Its forecasts follow the returns of {counted(len(foreseen), 'stock')} (first: id "
        f"{foreseen['id'][0]}), with a rank correlation over time of "
        f"{foreseen['correlation'].to_numpy().mean():.2f}."
    )


def _in_profits(backtests: pl.DataFrame) -> str | None:
    gross = backtests.filter(portfolio="long_short", weighting="equal", microcaps=True)["gross"]
    if len(gross) < FEWEST_MONTHS:
        return None
    sharpe = Ratios.sharpe(gross.to_numpy()[:, None]).intervals()
    if not sharpe.low[0] > SUSPICIOUS_SHARPE:
        return None
    return (
        f"Its equal-weighted deciles have a Sharpe ratio of {sharpe.estimate[0]:.0f} before costs."
    )


def _in_market(losses: pl.DataFrame) -> str | None:
    """A month's squared errors less the demeaned ones are those of the guess at its mean."""
    whole, demeaned, past_mean = (
        losses.filter(score=f"predictive_r2{form}").select("errors", "squares").to_numpy()
        for form in ("", "_demeaned", "_market_mean")
    )
    if len(whole) < FEWEST_MONTHS:
        return None
    errors, of_zero = (whole - demeaned).T
    benchmark = min(of_zero, past_mean[:, 0] - demeaned[:, 1], key=np.sum)
    # Each month as a share of its own squares, so that no turbulent spell can hide the rest.
    margins = ((1 - SUSPICIOUS_MARKET_R2) * benchmark - errors) / whole[:, 1].clip(min=1e-12)
    explained = 1 - errors.sum() / max(benchmark.sum(), 1e-12)
    # Returns that were demeaned beforehand have no mean to forecast, but for rounding.
    has_market = benchmark.sum() > 1e-4 * whole[:, 1].sum()
    if not (has_market and explained > SUSPICIOUS_MARKET_R2 and t_test(margins[:, None])[0][0] > 2):
        return None
    return f"Its forecasts foresee {explained:.0%} of the variance of the market's return."
