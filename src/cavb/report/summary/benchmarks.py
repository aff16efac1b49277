"""Whether the long-only portfolios beat their benchmarks, and how the named portfolios did."""

from collections.abc import Mapping
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.significance import SIZE
from cavb.report.summary.leaders import row_of, tries
from cavb.report.tables.benchmarks import beats_benchmark, has_higher_sharpe
from cavb.report.words import entry_name, interval, number, percent, score_text
from cavb.storage.tables import in_view


def top_decile(study: Analysis, briefly: bool = False) -> str:
    found = _against_benchmark(study, "long_only", "top decile", "holding every stock")
    return " ".join(found[:1] if briefly else found)


def named_portfolios(study: Analysis, briefly: bool = False) -> str:
    """The outcome of each, for the entry that did best with it; unless `briefly`, its figures."""
    found = (
        _against_benchmark(study, name, f"portfolio {name}", "its benchmark")
        if own["benchmark"]
        else _alone(study, name)
        for name, own in study.manifest["settings"].get("portfolio", {}).items()
    )
    return " ".join(text for each in found for text in (each[:1] if briefly else each))


def _against_benchmark(study: Analysis, portfolio: str, called: str, benchmark: str) -> list[str]:
    ranked = dict(study.standings(f"sharpe_{portfolio}"))
    found = in_view(study.benchmarks, study.manifest["settings"]).filter(portfolio=portfolio)
    found = found.drop_nulls("information_ratio").sort("information_ratio", descending=True)
    rows = [row for row in found.rows(named=True) if (row["model"], row["k"]) in ranked]
    if not rows:
        return []
    best = rows[0]
    outcome = _outcome(best, tries(study, f"sharpe_{portfolio}"))
    text = f"The {called} of {entry_name((best['model'], best['k']))}"
    if len(rows) > 1:
        text += f", the best of {len(rows)} by information ratio,"
    return [
        f"{text} {outcome.format(benchmark)}.",
        "After costs its Sharpe ratio is "
        f"{number(best['sharpe'])} against {number(best['benchmark_sharpe'])}, its active return "
        f"{percent(best['active_return'], 1)}% a year, and its information ratio "
        f"{score_text('sharpe', best['information_ratio'], best)}{_interval(best)}.",
    ]


def _outcome(row: Mapping[str, Any], tried: int) -> str:
    if beats_benchmark(row, tried):
        return "beat {}"
    if beats_benchmark(row):
        return f"was ahead of {{}}, which could be the luck of {tried} tries"
    if row["p_value"] is None:
        return "has too few months to be tested against {}"
    if row["p_value"] > SIZE:
        return "cannot be told from {}" if row["active_return"] > 0 else "did not beat {}"
    if row["active_return"] > 0 and not has_higher_sharpe(row):
        return "earned more than {}, but no more for its risk"
    return "earned less than {}"


def _alone(study: Analysis, portfolio: str) -> list[str]:
    score = f"sharpe_{portfolio}"
    if not (ranked := study.standings(score)):
        return []
    (model, k), value = ranked[0]
    own = row_of(study.intervals, (model, k), score=score)
    best = f", the best of {len(ranked)} by that measure," if len(ranked) > 1 else ""
    return [
        f"The portfolio {portfolio} of {entry_name((model, k))}{best} has a Sharpe ratio of "
        f"{score_text(score, value, own)} after costs{_interval(own)}."
    ]


def _interval(row: Mapping[str, Any]) -> str:
    return "" if row.get("low") is None else f" (95% interval {interval('sharpe', row)})"
