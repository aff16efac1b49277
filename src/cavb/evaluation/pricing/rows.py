"""The rows of the pricing tables, for one model's factors. A test that is not valid says why."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.pricing.distance import hansen_jagannathan, squared_sharpe
from cavb.evaluation.pricing.joint import GRS, AlphaTests, Returns
from cavb.evaluation.pricing.series import MonthlyReturns
from cavb.evaluation.significance import FEWEST_MONTHS, SPARE_MONTHS, regression
from cavb.storage.tables import Key

F_TEST = "F"
SPANNED = "every return is a mix of the factors, which leaves nothing to test"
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
            returns = assets.values[known][:, columns]
            fit = regression(returns, factors.values[known])
            alphas = 12 * fit.coefficients[0], 12 * fit.errors[0], fit.t[0], fit.p_values[0]
            values[:, columns] = [12 * returns.mean(axis=0), *alphas, fit.r2, *fit.coefficients[1:]]
    names = [*ALPHA_COLUMNS, *(f"beta_{name}" for name in factors.names)]
    table = {"asset": assets.names, "months": months} | dict(zip(names, values, strict=True))
    return pl.DataFrame(table, nan_to_null=True)


def pricing_row(assets: MonthlyReturns, factors: MonthlyReturns) -> dict[str, Any]:
    """The joint tests, on the assets and months that leave no gap."""
    known, columns = assets.balanced(factors.complete)
    returns, tests = assets.values[np.ix_(known, columns)], AlphaTests(factors.values[known])
    months, count = returns.shape
    row = {"months": months, "tested": count, "left_out": len(assets.names) - count}
    if reason := _too_short(*tests.factors.shape):
        return row | {"reason": reason}
    row |= {"p_value": tests.squared_t(returns)} | _grs(returns, tests)
    if "grs" not in row:
        return row
    if (found := hansen_jagannathan(returns, tests.factors)) is None:
        return row | {"reason": FITTED}
    return row | {"hj_distance": found[0]} | _p_values("hj", found[1])


def spanning_rows(
    factors: MonthlyReturns, rivals: Mapping[Key, MonthlyReturns]
) -> Iterator[dict[str, Any]]:
    """For each rival, the joint test of its factors' alphas, in the months that both have."""
    shared: dict[bytes, tuple[AlphaTests, float]] = {}
    for (model, k), rival in rivals.items():
        known = factors.complete & rival.complete
        own, other = factors.values[known], rival.values[known]
        row = {"rival": model, "rival_k": k, "months": len(own)}
        if reason := _too_short(*own.shape):
            yield row | {"reason": reason}
            continue
        if known.tobytes() not in shared:
            shared[known.tobytes()] = AlphaTests(own), squared_sharpe(own)[0]
        tests, row["squared_sharpe"] = shared[known.tobytes()]
        row |= _grs(other, tests)
        if other.shape[1] < tests.spare_months:
            row["squared_sharpe_both"] = squared_sharpe(np.hstack([own, other]))[0]
            row["squared_sharpe_rival"] = squared_sharpe(other)[0]
        # Unlike the sum of squared t's, GRS is the same however the rival's factors are rotated.
        yield row | {"p_value": row["grs_p_value"] if "grs" in row else tests.squared_t(other)}


def sharpe_row(factors: MonthlyReturns) -> dict[str, float]:
    """The factors' squared Sharpe ratio over all of their own months."""
    returns = factors.values[factors.complete]
    if _too_short(*returns.shape):
        return {}
    squared, unbiased = squared_sharpe(returns)
    return {"squared_sharpe": squared, "squared_sharpe_unbiased": unbiased}


def _grs(returns: Returns, tests: AlphaTests) -> dict[str, Any]:
    months, count = returns.shape
    if count >= tests.spare_months:
        return {
            "reason": f"GRS and the Hansen-Jagannathan distance need more months ({months}) than "
            f"assets ({count:,}) and factors together"
        }
    if (test := tests.grs(returns)) is None:
        return {"reason": SPANNED}
    return {"grs": test.statistic, "restrictions": test.restrictions} | _p_values("grs", test)


def _p_values(name: str, test: GRS) -> dict[str, Any]:
    method = f"sign flips, as the residuals {test.doubt}" if test.doubt else F_TEST
    found = {"p_value": test.p_value, "method": method, "f_p_value": test.f_p_value}
    return {f"{name}_{column}": value for column, value in found.items()}


def _too_short(months: int, factors: int) -> str | None:
    needed = max(FEWEST_MONTHS, factors + SPARE_MONTHS)
    return f"the tests need {needed} months, and have {months}" if months < needed else None
