"""The tables of the sorts, their decay and the Fama-MacBeth regressions."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from cavb.evaluation.characteristics.months import View
from cavb.evaluation.characteristics.regressions import INTERCEPT, STOCKS_EACH
from cavb.evaluation.characteristics.results import Described
from cavb.evaluation.characteristics.sorts import DECILES
from cavb.evaluation.significance import SIZE
from cavb.report.characteristics import words
from cavb.report.characteristics.words import BOLD, ERRORS, sorts_in, view_name
from cavb.report.tables.table import Cell, Table
from cavb.report.words import BLANK, number, p_value, percent
from cavb.words import listed

Row = Mapping[str, Any]
Line = tuple[str | Cell, ...]
SHOWN_HORIZONS = (1, 2, 3, 6, 9, 12)


def estimate(
    row: Row, name: str, prefix: str = "", shown: Callable[[float | None], str] = percent
) -> Cell:
    """With its standard error, and in bold if it passes Holm's test. The `prefix` names those."""
    error, adjusted = row[f"{prefix}error"], row.get(f"{prefix}p_holm")
    is_bold = adjusted is not None and adjusted < SIZE
    return Cell(shown(row[name]), int(is_bold), BLANK if error is None else shown(error))


def decile_table(found: Described, view: View) -> Table:
    rows: list[Line] = [
        (
            row["characteristic"],
            *(BLANK if row[name] is None else percent(row[name]) for name in DECILES),
            estimate(row, "spread"),
            number(row["t"]),
        )
        for row in sorts_in(found, view).rows(named=True)
    ]
    deciles = (f"Decile/{name}" for name in ("Low", *range(2, 10), "High"))
    return Table.of(
        f"Mean excess returns of the deciles, {view_name(view)}",
        ["Characteristic"],
        [*deciles, "High less low/Mean", "High less low/t"],
        rows,
        f"In percent a month, before costs. {words.sorting(found, not view.microcaps)} {ERRORS} "
        f"{BOLD}",
    )


def long_short_table(found: Described, view: View) -> Table:
    rows: list[Line] = [
        (
            row["characteristic"],
            estimate(row, "spread"),
            number(row["t"]),
            p_value(row["p_holm"]),
            *((estimate(row, "alpha", "alpha_"), number(row["alpha_t"])) if found.factors else ()),
            *(number(row[name]) for name in ("sharpe_gross", "sharpe")),
            percent(row["turnover"], 0),
            *(number(row[name], 0) for name in ("break_even_bps", "months")),
        )
        for row in sorts_in(found, view).rows(named=True)
    ]
    alphas = f" Alphas are against {listed(found.factors)}, before costs." if found.factors else ""
    return Table.of(
        f"Long-short portfolios, {view_name(view)}",
        ["Characteristic"],
        [f"High less low/{name}" for name in ("Mean", "t", "Holm's p")]
        + (["Alpha/Mean", "Alpha/t"] if found.factors else [])
        + ["Sharpe ratio/Gross", "Sharpe ratio/Net", "Turnover (%)", "Break-even (bps)", "Months"],
        rows,
        f"The top decile less the bottom one, in percent a month.{alphas} The annual Sharpe ratios "
        "are for buying whichever end earned more, which is known only with hindsight. Net is "
        f"after {words.costs(found)}. Turnover is what is bought plus sold in a month, for a "
        f"dollar on each side. Break-even is the cost that would leave no profit. {ERRORS} {BOLD}",
    )


def spread_table(found: Described) -> Table:
    """Every view side by side."""
    by_view = zip(*(sorts_in(found, view).rows(named=True) for view in found.views), strict=True)
    rows: list[Line] = [
        (name, *(cell for row in own for cell in (estimate(row, "spread"), number(row["t"]))))
        for name, own in zip(found.names, by_view, strict=True)
    ]
    groups = [
        view.weighting.capitalize() + ("" if view.microcaps else ", no microcaps")
        for view in found.views
    ]
    return Table.of(
        "Decile spreads by weighting, with and without microcaps",
        ["Characteristic"],
        [f"{group}/{name}" for group in groups for name in ("Mean", "t")],
        rows,
        "The top decile less the bottom one, in percent a month before costs, with equal and with "
        f"value weights. {words.sorting(found, True)} {ERRORS} {BOLD}",
    )


def decay_table(found: Described) -> Table:
    shown = found.decay.filter(pl.col("horizon").is_in(SHOWN_HORIZONS))
    rows: list[Line] = [
        (
            str(name),
            *(estimate(row, "spread", "spread_") for row in own.rows(named=True)),
            *(number(own["correlation"][place], 3) for place in (0, 2, -1)),
        )
        for (name,), own in shown.group_by("characteristic", maintain_order=True)
    ]
    return Table.of(
        f"Decile spreads in the months after sorting, {view_name(found.view)}",
        ["Characteristic"],
        [f"Spread in month/{horizon}" for horizon in SHOWN_HORIZONS]
        + [f"Rank correlation in month/{SHOWN_HORIZONS[place]}" for place in (0, 2, -1)],
        rows,
        "The top decile's return less the bottom's in that one month, in percent before costs, at "
        "the weights of the sort. Month 1 follows the sort. A stock that has left earns zero. The "
        f"correlation is of the characteristic's ranks with that month's return ranks. {ERRORS}",
    )


def regression_table(found: Described) -> Table:
    alone, together = (
        found.fama_macbeth.filter(regression=name).rows(named=True)
        for name in ("alone", "together")
    )

    def in_percent(value: float | None) -> str:
        if found.settings.regressors == "raw" and value is not None:
            return words.significant(100 * value)
        return percent(value)

    def slope(row: Row) -> tuple[Cell, str]:
        return estimate(row, "slope", shown=in_percent), number(row["t"])

    rows: list[Line] = [
        (
            one["characteristic"],
            *(*slope(one), percent(one["r2"]), number(one["stocks"], 0), number(one["months"], 0)),
            *(*slope(joint), number(joint["vif"], 1), number(joint["months"], 0)),
        )
        for one, joint in zip(alone, together, strict=False)
    ]
    last, blanks = together[-1], [BLANK] * 5
    rows.append((INTERCEPT, *blanks, *slope(last), BLANK, number(last["months"], 0)))
    fit = f"The joint regression needs {STOCKS_EACH} stocks a regressor, which no month has."
    if last["months"]:
        fit = (
            f"The joint regression has {number(last['stocks'], 0)} stocks in the mean month, and a "
            f"mean R² of {percent(last['r2'])}%, or {percent(last['adjusted_r2'])}% adjusted."
        )
    screened = "" if found.view.microcaps else f" {words.microcaps_are(found)}"
    note = (
        "Each month's excess returns are regressed, by least squares with an intercept, on the "
        "characteristics known before it: each alone, on the stocks that have it, and all "
        f"together. The slopes are averaged over the months.{screened} {words.slope_unit(found)} "
        f"{fit} {words.joint_sample(found)} VIF is the mean variance inflation factor. "
        f"{words.slope_errors(found)} {BOLD}"
    )
    return Table.of(
        "Fama-MacBeth regressions" + ("" if found.view.microcaps else ", without microcaps"),
        ["Characteristic"],
        [f"Alone/{name}" for name in ("Slope", "t", "R² (%)", "Stocks", "Months")]
        + [f"Together/{name}" for name in ("Slope", "t", "VIF", "Months")],
        rows,
        " ".join(note.split()),
    )
