"""Tables of how well factors price assets, and of the alphas that the models' portfolios earn."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cavb.data.companions.factors import RATE
from cavb.evaluation.analysis import Analysis
from cavb.evaluation.pricing.rows import F_TEST
from cavb.report.cost_words import costs_charged
from cavb.report.entries import portfolio_names
from cavb.report.pricing_words import (
    ASSET_NAMES,
    ERRORS_USED,
    FACTORS_USED,
    alpha_cell,
    asset_source,
    factors_name,
    no_factors,
    p_cell,
    priced,
    reasons,
)
from cavb.report.selection import LeftOut, at_k, require_factor_file
from cavb.report.tables.table import Cell, Table
from cavb.report.words import at_k_words, entry_name, model_name, number, percent, weighting
from cavb.storage.tables import Key

LARGEST = 10


def pricing_tests(study: Analysis, k: int) -> Table:
    found = at_k(study.pricing_tests, k).sort("assets", maintain_order=True)
    if found.is_empty():
        raise no_factors(study)
    rows: list[tuple[str | Cell, ...]] = [
        (
            factors_name(row["model"]),
            ASSET_NAMES[row["assets"]],
            *(number(row[column], 0) for column in ("tested", "months")),
            *(percent(row[f"mean_absolute_{part}"]) for part in ("return", "alpha")),
            percent(row["share_significant"], 0),
            p_cell(row["p_value"]),
            number(row["grs"]),
            p_cell(row["grs_p_value"]),
            number(row["hj_distance"]),
            p_cell(row["hj_p_value"]),
        )
        for row in found.rows(named=True)
    ]
    gaps = " Assets with too many gaps are left out of the joint tests." * bool(
        found["left_out"].sum()
    )
    return Table.of(
        f"Pricing tests of the factors{at_k_words(k)}",
        ["Factors", "Assets"],
        ["Tested/Assets", "Tested/Months"]
        + [f"Mean size (% a year)/{name}" for name in ("Return", "Alpha")]
        + ["Alphas/Significant (%)", "Alphas/Joint p", "GRS/F", "GRS/p"]
        + ["Hansen-Jagannathan/Distance", "Hansen-Jagannathan/p"],
        rows,
        f"{FACTORS_USED} A p-value in bold rejects, at 5%, that they price the assets. The joint "
        "test is of the alphas' squared t-ratios, by sign flips, and allows more assets than "
        "months. GRS is the test of Gibbons, Ross and Shanken. The distance is the highest "
        "monthly Sharpe ratio of a portfolio with no betas, and luck adds more to it the more "
        f"assets there are.{_methods(found)}{asset_source(study)}{gaps}{reasons(found)}",
    )


def largest_alphas(study: Analysis, key: Key) -> Table:
    own = priced(study, study.asset_alphas, key, "it has no assets to price").drop_nulls("alpha")
    if own.is_empty():
        raise LeftOut("the test months are too few for alphas")
    betas = [name for name in own.columns if name.startswith("beta_") and own[name].count()]
    ranked = own.sort("assets", -pl.col("t").abs(), -pl.col("alpha").abs(), nulls_last=True)
    rows = [
        (
            [row["asset"], ASSET_NAMES[row["assets"]]],
            [Cell(percent(row["mean"])), alpha_cell(row), Cell(percent(row["r2"], 0))]
            + [Cell(number(row[name])) for name in betas],
        )
        for row in ranked.group_by("assets", maintain_order=True).head(LARGEST).rows(named=True)
    ]
    columns = [("% a year", "Mean"), ("% a year", "Alpha"), ("", "R² (%)")]
    return Table(
        f"The assets that are priced worst by {entry_name(key)}",
        ["Asset", "Set"],
        columns + [("Beta on factor", name.removeprefix("beta_")) for name in betas],
        rows,
        f"Up to {LARGEST} of each set, by the size of the alpha's t-ratio. Being picked so, some "
        f"are significant by luck. {FACTORS_USED} {ERRORS_USED}",
    )


def all_alphas(study: Analysis, k: int) -> Table:
    require_factor_file(study)
    found = at_k(study.alphas, k).filter(pl.col("portfolio").is_in(["long_short", "chosen"]))
    if found.is_empty():
        raise LeftOut(f"no model has scores{at_k_words(k)}")
    factors = study.observed_factors.filter(pl.col("factor") != RATE)["factor"]
    names = factors.unique(maintain_order=True).to_list()
    rows = [
        (
            [model_name(row["model"]), _portfolio(study, row)],
            [alpha_cell(row, "_gross"), alpha_cell(row)]
            + [_beta(row, name) for name in names]
            + [Cell(percent(row["r2"], 0))],
        )
        for row in found.rows(named=True)
    ]
    alphas = [("Alpha (% a year)", name) for name in ("Gross", "Net")]
    return Table(
        f"Alphas of all models on the factor file{at_k_words(k)}",
        ["Model", "Portfolio"],
        [*alphas, *(("Beta", name) for name in names), ("", "R² (%)")],
        rows,
        f"Regressions of returns on the factors, in {found['months'][0]} months. The long-short "
        f"deciles are {weighting(study.manifest['settings'])}. Net alphas, betas and R² are after "
        f"costs of {costs_charged(study)}. {ERRORS_USED}",
    )


def _portfolio(study: Analysis, row: Mapping[str, Any]) -> str:
    return portfolio_names(study, (row["model"], row["k"]))[row["portfolio"]]


def _beta(row: Mapping[str, Any], factor: str) -> Cell:
    error = row[f"error_beta_{factor}"]
    return Cell(number(row[f"beta_{factor}"]), error="" if error is None else number(error))


def _methods(rows: pl.DataFrame) -> str:
    methods = pl.concat([rows["grs_method"], rows["hj_method"]]).drop_nulls()
    if methods.is_empty():
        return ""
    if not (flipped := (methods != F_TEST).sum()):
        return " The p-values of both are from F tests."
    return (
        f" Of their {len(methods)} p-values, {flipped} are from sign flips, because residuals that "
        "are not normal and independent make an F test reject too often."
    )
