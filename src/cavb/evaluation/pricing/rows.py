"""The rows of the pricing tables, for one model's factors. A test that is not valid says why."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.pricing.series import MonthlyReturns
from cavb.evaluation.pricing.statistics import (
    AlphaTests,
    Returns,
    hansen_jagannathan,
    squared_sharpe,
)
from cavb.evaluation.significance import FEWEST_MONTHS, SPARE_MONTHS, regression
from cavb.storage.tables import Key
from cavb.words import counted

SPANNED = "they are all mixes of the factors, so there is nothing to test"
FITTED = "the Hansen-Jagannathan distance needs more assets than factors"
ALPHA_COLUMNS = ("mean", "alpha", "error", "t", "p_value", "r2")


def alpha_rows(assets: MonthlyReturns, factors: MonthlyReturns) -> pl.DataFrame:
    """Each asset's regression on the factors in its own months, in the assets' order.

    An asset with too few months has blanks.
    """
    months = np.zeros(len(assets.names), int)
    values = np.full((len(ALPHA_COLUMNS) + len(factors.names), len(months)), np.nan)
    for known, columns in assets.by_history(factors.complete):
        months[columns] = known.sum()
        if known.sum() >= len(factors.names) + SPARE_MONTHS:
            returns = assets.values[np.ix_(known, columns)]
            fit = regression(returns, factors.values[known])
            alphas = 12 * fit.coefficients[0], 12 * fit.errors[0], fit.t[0], fit.p_values[0]
            values[:, columns] = [12 * returns.mean(axis=0), *alphas, fit.r2, *fit.coefficients[1:]]
    names = [*ALPHA_COLUMNS, *(f"beta_{name}" for name in factors.names)]
    columns_ = {"asset": assets.names, "months": months} | dict(zip(names, values, strict=True))
    return pl.DataFrame(columns_, nan_to_null=True)


def pricing_row(assets: MonthlyReturns, factors: MonthlyReturns) -> dict[str, Any]:
    """The joint tests, on the assets and months that leave no gap."""
    known, columns = assets.balanced(factors.complete)
    returns, tests = assets.values[np.ix_(known, columns)], AlphaTests(factors.values[known])
    months, count = returns.shape
    row = {"months": months, "tested": count, "left_out": len(assets.names) - count}
    row |= _joint(returns, tests)
    if "grs" not in row:
        return row
    found = hansen_jagannathan(returns, tests.factors)
    if found is None:
        return row | {"reason": FITTED}
    return row | {f"hj_{name}": float(value) for name, value in found._asdict().items()}


def spanning_rows(
    factors: MonthlyReturns, rivals: Mapping[Key, MonthlyReturns]
) -> Iterator[dict[str, Any]]:
    """For each rival, the joint test of its factors' alphas, in the months that both have."""
    shared: dict[bytes, tuple[AlphaTests, float | None]] = {}
    for (model, k), rival in rivals.items():
        known = factors.complete & rival.complete
        own, other = factors.values[known], rival.values[known]
        enough = _too_short(*own.shape) is None
        if known.tobytes() not in shared:
            shared[known.tobytes()] = AlphaTests(own), squared_sharpe(own)[0] if enough else None
        tests, alone = shared[known.tobytes()]
        row = {"rival": model, "rival_k": k, "months": len(own), "squared_sharpe": alone}
        row |= _joint(other, tests)
        if "grs" in row or row["reason"] == SPANNED:
            row["squared_sharpe_both"] = squared_sharpe(np.hstack([own, other]))[0]
            row["squared_sharpe_rival"] = squared_sharpe(other)[0]
        yield row


def sharpe_row(factors: MonthlyReturns) -> dict[str, float]:
    """The factors' squared Sharpe ratio over all of their own months."""
    returns = factors.values[factors.complete]
    if _too_short(*returns.shape):
        return {}
    squared, unbiased = squared_sharpe(returns)
    return {"squared_sharpe": squared, "squared_sharpe_unbiased": unbiased}


def _joint(returns: Returns, tests: AlphaTests) -> dict[str, Any]:
    (months, count), factors = returns.shape, tests.factors.shape[1]
    if reason := _too_short(months, factors):
        return {"reason": reason}
    row: dict[str, Any] = {"reason": None}
    residuals, method = tests.standardised(returns), "squared t"
    if not residuals.size:
        return {"reason": SPANNED}
    if count < tests.spare_months:
        unspanned = tests.unspanned(returns)
        row["grs"], row["grs_p_value"] = tests.grs(unspanned)
        row["restrictions"] = unspanned.shape[1]
        # With more assets, their inverse covariance is so noisy that GRS has little power.
        if count <= tests.spare_months / 2:
            residuals, method = unspanned, "GRS"
    else:
        row["reason"] = (
            f"{counted(months, 'month')} are too few to invert the covariance of "
            f"{counted(count, 'asset')} and {counted(factors, 'factor')}"
        )
    return row | {"p_value": tests.sign_flip(residuals), "flipped": method}


def _too_short(months: int, factors: int) -> str | None:
    needed = max(FEWEST_MONTHS, factors + SPARE_MONTHS)
    return f"the tests need {needed} months, and have {months}" if months < needed else None
