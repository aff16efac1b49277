"""The headline tables. The first four have the paper's shape: models down, and K across."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from cavb.evaluation.analysis import Analysis
from cavb.report.cost_words import costs_charged, has_other_costs, rebalancing
from cavb.report.entries import (
    empty_portfolios,
    entries,
    entries_with_rules,
    factor_counts,
    factor_models,
    failed_entries,
    portfolio_names,
)
from cavb.report.selection import at_k
from cavb.report.summary.description import caveats
from cavb.report.summary.exclusions import held_nothing, lost_capital, set_aside_note
from cavb.report.summary.fairness import rule_tuning
from cavb.report.tables import benchmarks, named
from cavb.report.tables.errors import score_errors, with_errors
from cavb.report.tables.marks import clear_winner, marks_note
from cavb.report.tables.table import Cell, Table
from cavb.report.words import (
    BLANK,
    FAILED,
    IN_CASH,
    R2_NAMES,
    has_no_k,
    model_name,
    number,
    percent,
    score_text,
    weighting,
    with_notes,
)
from cavb.storage.tables import NO_K, RULES, TRUTH
from cavb.words import listed

# A model's rows of a table: each one's label, and its score in each group of columns.
Lines = Mapping[str, Sequence[str]]


def study_tables(study: Analysis, errors: bool = False) -> dict[str, Table]:
    """By the names of the files that they are exported to. `errors` adds standard errors."""
    tables = {"r2": _r2(study), "sharpe": _sharpe(study), "stricter_r2": _stricter_r2(study)}
    if entries_with_rules(study):
        tables["rules"] = _rules(study)
    if len(study.benchmarks):
        tables["long_only"] = benchmarks.all_entries(study, len(tables) + 1)
    if study.manifest["settings"].get("portfolio") and len(study.portfolios):
        tables["named"] = named.all_entries(study, len(tables) + 1)
    aside = set_aside_note(study.set_aside)
    return {name: with_notes(with_errors(table, errors), aside) for name, table in tables.items()}


def _r2(study: Analysis) -> Table:
    lines = {
        "stocks": ("total_r2", "predictive_r2"),
        "managed": ("total_r2_managed", "predictive_r2_managed"),
    }
    table = Table(
        "Table 1. Out-of-sample R² (%)",
        ("Model", "Assets"),
        *_by_k(study, ("Total", "Predictive"), _for_all(study, lines)),
        "Total R² is the share of returns explained, given each month's factors, and predictive R² "
        "the share forecast from the past. Managed portfolios weight stocks by a characteristic. "
        "Forecasting every stock by the past market mean has a predictive R² of "
        f"{percent(study.metrics['predictive_r2_market_mean'][0])}%.",
    )
    truth = [
        f"The true model has {k} factors; a fitted one can pass its total R² by fitting the "
        "month's noise."
        for k in study.metrics.filter(model=TRUTH)["k"]
        if factor_models(study)
    ]
    return with_notes(
        table, marks_note(study), _blanks(table), _no_k(study), *truth, *caveats(study.manifest)
    )


def _sharpe(study: Analysis) -> Table:
    lines = {"": ("sharpe_long_only", "sharpe_long_short")}
    table = Table(
        f"Table 2. Annualised Sharpe ratios of the deciles, {_after_costs(study)}",
        ("Model",),
        *_by_k(study, ("Long-only", "Long-short"), _for_all(study, lines)),
        "The top decile of forecasts, and the top minus the bottom; "
        f"{weighting(study.manifest['settings'])}.",
    )
    ruined = lost_capital(study, ("long_only", "long_short"))
    return with_notes(table, _costs_note(study), marks_note(study), _benchmark(study), ruined)


def _benchmark(study: Analysis) -> str:
    if "benchmark" not in study.backtests:
        return "This study is too old to have kept the long-only portfolio's benchmark."
    if not len(ratios := study.metrics["benchmark_sharpe_long_only"].drop_nulls().sort()):
        return ""
    # A table of forecasts that lacks some stocks has a benchmark that lacks them too.
    ratio = " to ".join(dict.fromkeys(map(number, [ratios[0], ratios[-1]])))
    return (
        f"Holding every stock, at no cost, has {ratio}. A long-only ratio is bold only if it "
        "also beat that significantly."
    )


def _stricter_r2(study: Analysis) -> Table:
    lines = {"": ("total_r2_cross_fitted", "predictive_r2_demeaned")}
    return Table(
        "Table 3. Stricter forms of R² (%)",
        ("Model",),
        *_by_k(study, ("Cross-fitted", "Demeaned"), _for_all(study, lines)),
        "Cross-fitted is total R² with the factors taken from the other half of the stocks. "
        "Demeaned is predictive R² without the guess at each month's mean: skill at telling "
        f"stocks apart. {marks_note(study)}",
    )


def _rules(study: Analysis) -> Table:
    ruled = entries_with_rules(study)
    lines = {}
    for key in ruled:
        names = portfolio_names(study, key) | {"long_short": "deciles"}
        lines[key[0]] = {
            names[rule].lower(): (f"sharpe_{rule}", f"turnover_{rule}")
            for rule in ("long_short", *RULES)
        }
    table = Table(
        f"Table 4. Long-short trading rules, {_after_costs(study)}",
        ("Model", "Rule"),
        *_by_k(study, ("Sharpe", "Turnover"), lines, marked=False),
        "The rules set their own weights, and hold microcaps unless the study was run without "
        "them. Turnover is dollars traded a month, for a dollar of capital.",
    )
    notes = _costs_note(study), rule_tuning(study, ruled), lost_capital(study, RULES)
    return with_notes(table, *notes, held_nothing(study, RULES))


def _by_k(
    study: Analysis, groups: Sequence[str], lines: Mapping[str, Lines], marked: bool = True
) -> tuple[list[tuple[str, str]], list[tuple[Sequence[str], list[Cell]]]]:
    """The columns, and each model's rows. If none of them has a K, a group is one column."""
    any_k = any(key[0] in lines and not has_no_k(key) for key in entries(study))
    factors = factor_counts(study) if any_k else [NO_K]
    winner, failed = cache(partial(clear_winner, study)), failed_entries(study)
    found = {k: {r["model"]: r for r in at_k(study.metrics, k).rows(named=True)} for k in factors}
    errors, empty = score_errors(study), empty_portfolios(study)

    def cell(model: str, k: int, score: str) -> Cell:
        if model not in found[k]:  # It was entered with a number of factors of its own.
            return Cell("")
        value = found[k][model][score]
        if (model, found[k][model]["k"]) in failed:
            return Cell(FAILED)
        if (model, found[k][model]["k"], score.partition("_")[2]) in empty:
            return Cell(IN_CASH)
        if value is None and score in R2_NAMES:
            return Cell(BLANK)
        error = errors.get((model, found[k][model]["k"], score), "")
        return Cell(score_text(score, value), int(marked and winner(score, k) == model), error)

    rows: list[tuple[Sequence[str], list[Cell]]] = []
    for model, own in lines.items():
        for index, (line, scores) in enumerate(own.items()):
            name = model_name(model) if index == 0 else ""
            cells = [cell(model, k, score) for score in scores for k in factors]
            rows.append(((name, line) if line else (name,), cells))
    columns = [(group, f"K={k}") if k else ("", group) for group in groups for k in factors]
    return columns, rows


def _for_all(study: Analysis, lines: Lines) -> dict[str, Lines]:
    return {model: lines for model, _ in entries(study)}


def _after_costs(study: Analysis) -> str:
    """For a title. Several kinds of cost are too long for it, and go in `_costs_note`."""
    costs = "" if has_other_costs(study) else f" of {costs_charged(study)}"
    return f"after costs{costs}{rebalancing(study.manifest['settings'])}"


def _costs_note(study: Analysis) -> str:
    return f"Costs are {costs_charged(study)}." if has_other_costs(study) else ""


def _blanks(table: Table) -> str:
    if all(cell.text != BLANK for _, cells in table.rows for cell in cells):
        return ""
    return "A blank is a score that does not apply, such as total R² with no fitted returns."


def _no_k(study: Analysis) -> str:
    names = [model for model, k in entries(study) if k == NO_K]
    if not (names and factor_counts(study)):
        return ""
    note = f"K does not apply to {listed(names, most=12)}."
    if factor_models(study).intersection(names):
        note += " A factor model with no K has its own number of factors, and more raise total R²."
    return note
