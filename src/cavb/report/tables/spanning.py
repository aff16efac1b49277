"""Tables of whether one model's factors span another's."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.pricing.frames import FACTOR_FILE
from cavb.report.entries import factor_models
from cavb.report.pricing_words import (
    ERRORS_USED,
    FACTORS_USED,
    alpha_cell,
    factors_name,
    no_factors,
    p_cell,
    priced,
    reasons,
)
from cavb.report.selection import LeftOut, at_k, require_factor_file
from cavb.report.tables.table import Cell, Table
from cavb.report.words import BLANK, UNKNOWN, at_k_words, entry_name, has_no_k, number
from cavb.storage.tables import NO_K, Key

_ALONE = "it needs two factor models at one K, or a factor file (--factor-file)"
_TEST = (
    "The joint test is that of Gibbons, Ross and Shanken, with a p-value from sign flips where "
    "the residuals are not normal and independent."
)


def spanning(study: Analysis, k: int) -> Table:
    pairs = at_k(study._spanning_at_one_k[0], k).filter(pl.col("rival_k").is_in([k, NO_K]))
    if pairs.is_empty():
        raise no_factors(study) if study.factor_portfolios.is_empty() else LeftOut(_ALONE)
    models = pairs["model"].unique(maintain_order=True).to_list()
    cells = {
        (model, rival): p_cell(p) for model, rival, p in pairs["model", "rival", "p_value"].rows()
    }
    squared = at_k(study.pricing_tests, k)["model", "squared_sharpe", "squared_sharpe_unbiased"]
    ratios = {model: values for model, *values in squared.rows()}
    rows = [
        (
            [factors_name(model)],
            [Cell(number(value)) for value in ratios.get(model, [None, None])]
            + [cells.get((model, rival), Cell(BLANK)) for rival in models],
        )
        for model in models
    ]
    return Table(
        f"Spanning tests of the factors{at_k_words(k)}",
        ["Factors"],
        [("Squared Sharpe ratio", name) for name in ("Sample", "Unbiased")]
        + [("p-value that they span", factors_name(model)) for model in models],
        rows,
        "A p-value in bold says that the column's factors have alphas on the row's, at 5%, and "
        f"so raise its Sharpe ratio. {_TEST} The squared Sharpe ratio is annual, and of the best "
        f"fixed mix with hindsight, which biases the sample's upwards. {FACTORS_USED}"
        + reasons(pairs),
    )


def spanning_alphas(study: Analysis, key: Key) -> Table:
    priced(study, study._spanning_at_one_k[0], key, _ALONE)
    tests, alphas = (t.filter(rival=key[0], rival_k=key[1]) for t in study._spanning_at_one_k)
    title = f"Alphas of the factors of {entry_name(key)} on other factors"
    return _alphas(title, tests, alphas, name_k=has_no_k(key))


def observed_alphas(study: Analysis, k: int) -> Table:
    require_factor_file(study)
    tests, alphas = (at_k(t, k).filter(rival=FACTOR_FILE[0]) for t in study._spanning_at_one_k)
    if factor_models(study) and study.managed_portfolios.is_empty():
        raise no_factors(study)
    if tests.is_empty():
        raise LeftOut(f"no factor model has factors to test{at_k_words(k)}")
    title = f"Alphas of the factor file's factors on the models' factors{at_k_words(k)}"
    return _alphas(title, tests, alphas, name_k=False)


def _alphas(title: str, tests: pl.DataFrame, alphas: pl.DataFrame, name_k: bool) -> Table:
    """One set of factors, regressed on each of several others."""
    factors = alphas["factor"].unique(maintain_order=True).to_list()
    cells = {(r["model"], r["k"], r["factor"]): alpha_cell(r) for r in alphas.rows(named=True)}
    rows = [
        (
            [factors_name(row["model"]) + (at_k_words(row["k"]) if name_k else "")],
            [Cell(number(row[name])) for name in ("squared_sharpe", "squared_sharpe_both", "grs")]
            + [p_cell(row["p_value"])]
            + [cells.get((row["model"], row["k"], name), Cell(UNKNOWN)) for name in factors],
        )
        for row in tests.rows(named=True)
    ]
    return Table(
        title,
        ["Regressed on"],
        [("Squared Sharpe ratio", name) for name in ("Alone", "With them")]
        + [("Joint test", name) for name in ("F", "p")]
        + [("Alpha of factor (% a year)", name) for name in factors],
        rows,
        f"{FACTORS_USED} {ERRORS_USED} {_TEST} Squared Sharpe ratios are annual.{reasons(tests)}",
    )
