"""What a study exports for a paper: one table of each kind, and one model's figures."""

from collections.abc import Collection, Iterator

import polars as pl

from cavb.errors import SettingsError
from cavb.evaluation.analysis import Analysis
from cavb.report.captions import for_paper
from cavb.report.contents import EXHIBITS, Exhibit
from cavb.report.entries import best_first, entries, factor_counts, k_beside
from cavb.report.figures.style import Figure
from cavb.report.selection import LeftOut
from cavb.report.tables.scores import study_tables
from cavb.report.tables.stacked import Version, labelled, stacked
from cavb.report.tables.table import Table
from cavb.report.words import at_k_words, entry_name, has_no_k
from cavb.settings.options import reject_unknown
from cavb.storage.tables import Key

# The attributes of a study that are written in full precision.
FRAMES = (
    *("metrics", "intervals", "comparisons", "confidence_sets", "seeds", "economics", "portfolios"),
    *("deciles", "rank_correlations", "alphas", "pricing_errors", "importance", "attention"),
    *("loadings", "factors", "calibration", "heads", "tuning", "failed", "decay", "learners"),
    *("benchmarks", "costs", "limits", "attribution", "risk_attribution", "portfolio_risk"),
    *("exposures", "capacity", "aum_curves", "risk_test"),
    *("asset_alphas", "pricing_tests", "spanning", "spanning_alphas", "factor_portfolios"),
    *("by_period", "by_size", "by_sector"),
)
# These are long for one model already, so they are stacked only in CSV.
_OF_ONE_ENTRY = ("rivals", "importance_table", "choices", "leading_bets", "spanning_alphas")


def exported_numbers(
    study: Analysis,
    tables: Collection[str],
    only: Collection[str],
    model: str | None,
    k: int | None,
) -> dict[str, pl.DataFrame | Table]:
    """The CSV files that hold more than the exported `tables` do."""
    numbers = {name: getattr(study, name) for name in FRAMES if not only or name in only}
    keys = sorted(chosen_entries(study, model, k), key=entries(study).index)
    for name in _OF_ONE_ENTRY:
        if name in tables and name not in numbers:
            numbers[name] = labelled([*_versions(study, EXHIBITS[name], keys, k, insist=False)])
    return numbers


def exported_tables(
    study: Analysis, only: Collection[str] = (), model: str | None = None, k: int | None = None
) -> dict[str, Table]:
    """A table that the page has for each model or K becomes one, of all that are chosen."""
    tables = study_tables(study, errors=True)
    reject_unknown(only, dict.fromkeys([*tables, *EXHIBITS, *FRAMES]), "table of this study")
    keys = chosen_entries(study, model, k)
    in_order = sorted(keys, key=entries(study).index)
    for name, exhibit in EXHIBITS.items():
        if only and name not in only:
            continue
        one = name in _OF_ONE_ENTRY
        versions = _versions(study, exhibit, keys if one else in_order, k, insist=bool(only))
        first = next(versions, None)
        if first and isinstance(first.shown, Table):
            tables[name] = first.shown if one else stacked([first, *versions])
        elif only and name not in FRAMES:
            raise SettingsError(f"{name!r} is a figure.\nExport it with save_figures.")
    wanted = (name for name in tables if not only or name in only)
    return {name: for_paper(study, name, tables[name]) for name in wanted}


def exported_figures(
    study: Analysis, only: Collection[str] = (), model: str | None = None, k: int | None = None
) -> dict[str, Figure]:
    """Each is of the best of the chosen entries that has it."""
    reject_unknown(only, EXHIBITS, "figure or table")
    keys, figures = chosen_entries(study, model, k), {}
    for name in only or EXHIBITS:
        first = next(_versions(study, EXHIBITS[name], keys, k, insist=bool(only)), None)
        if first and isinstance(first.shown, Figure):
            figures[name] = for_paper(study, name, first.shown)
        elif only:
            raise SettingsError(f"{name!r} is a table.\nExport it with save_tables, or --tables.")
    return figures


def chosen_entries(study: Analysis, model: str | None, k: int | None) -> list[Key]:
    """Those asked for, with the best first. A model that has no K is the same at every K."""
    keys, factors = best_first(study), factor_counts(study)
    if model is not None:
        reject_unknown([model], dict(keys), "model of this study")
    named = [key for key in keys if model in (None, key[0])]
    chosen = [key for key in named if k in (None, key[1])]
    chosen += [key for key in named if has_no_k(key) and k in factors and key not in chosen]
    if not chosen:
        remedy = f"Choose from: {', '.join(map(str, factors))}." if factors else "Leave k out."
        raise SettingsError(f"This study has no K={k}{f' for {model}' if model else ''}.\n{remedy}")
    return chosen


def _versions(
    study: Analysis, exhibit: Exhibit, keys: list[Key], k: int | None, insist: bool
) -> Iterator[Version]:
    """The exhibit for each entry, or for each of their K. With `insist`, there must be one."""
    factors = [k] if k and k in factor_counts(study) else [k_beside(study, key) for key in keys]
    choices: dict[str, list[tuple[tuple[object, ...], str]]] = {
        "study": [((), "")],
        "k": [((each,), at_k_words(each).removeprefix(" at ")) for each in dict.fromkeys(factors)],
        "entry": [((key,), entry_name(key)) for key in keys],
    }
    kind, reasons = "K" if exhibit.per == "k" else "Model", []
    options = {"errors": True} if exhibit.errors else {}
    for choice, name in choices[exhibit.per]:
        try:
            yield Version(kind, name, exhibit.shown(study, *choice, **options))
        except LeftOut as reason:
            reasons.append(reason)
    if insist and len(reasons) == len(choices[exhibit.per]):
        raise LeftOut(f"There is no {exhibit.slug!r} here: {reasons[0]}.\nLeave it out.")
