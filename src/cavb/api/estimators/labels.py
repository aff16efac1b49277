"""A fitted factor model's arrays as labelled tables."""

import numpy as np
import polars as pl

from cavb.api.estimators.fitting import Fit
from cavb.models import FittedFactors
from cavb.panel import month_end
from cavb.panel.history_names import with_history_names

ALPHA = "alpha"


def factor_names(fit: Fit, kind: str) -> list[str]:
    """Such as factor_1 or beta_1. With several seeds, each fit has its own: factor_1_fit_2.

    A loading beyond the model's factors is its alpha, whose factor is always one.
    """
    first = fit.members[0]
    assert isinstance(first, FittedFactors) and fit.factors is not None
    observed = fit.checks["series"].get("factor_file", [])
    labels = observed if len(observed) == first.k else range(1, first.k + 1)
    names = [f"{kind}_{label}" for label in labels]
    names += [ALPHA] * (len(fit.factors.mean) // len(fit.members) - first.k)
    if len(fit.members) == 1:
        return names
    return [f"{name}_fit_{m + 1}" for m in range(len(fit.members)) for name in names]


def has_gamma(fit: Fit) -> bool:
    return fit.factors is not None and len(fit.members) == 1 and "gamma" in fit.members[0].arrays


def gamma_table(fit: Fit) -> pl.DataFrame:
    """A row for each characteristic that was used, and a last one for the constant if that was."""
    gamma = fit.members[0].arrays["gamma"]
    names = with_history_names(fit.names) if fit.risk_state else fit.names
    used = fit.split.columns(names).tolist()
    constant = "constant"
    while constant in np.compress(used, names):
        constant += "_"
    table = pl.DataFrame(gamma, factor_names(fit, "factor"), orient="row")
    table.insert_column(0, pl.Series("characteristic", [*names, constant]))
    return table.filter([*used, bool(gamma[-1].any())])


def factor_table(fit: Fit) -> pl.DataFrame:
    """A row for each of the fit's months that had returns."""
    assert fit.factors is not None
    names = factor_names(fit, "factor")
    table = pl.DataFrame(fit.factors.returns, names, orient="row", nan_to_null=True)
    table.insert_column(0, pl.Series("month", month_end(fit.months)))
    with_returns = [month.stocks > 0 for month in fit.factors.months]
    return table.filter(with_returns).drop(ALPHA, strict=False)
