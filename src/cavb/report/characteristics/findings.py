"""What a description leads with, on its page and in the terminal."""

import polars as pl

from cavb.evaluation.characteristics.results import Described
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.report.characteristics import words
from cavb.report.characteristics.statistics import closest_pairs
from cavb.report.characteristics.words import sorts_in, strongest, view_name
from cavb.report.render.terminal import wrapped
from cavb.report.summary.panel import aligned
from cavb.report.words import number, p_value, percent
from cavb.settings.data import TIMING_IN_WORDS
from cavb.words import counted, joined, listed

_ROWS = 5


def findings(found: Described) -> dict[str, str]:
    """Each heading with its sentences."""
    said = {
        "Sorts": _sorts(found),
        "After costs": _costs(found),
        "Fama-MacBeth": _regressions(found),
        "Correlations": _correlations(found),
    }
    return {heading: text for heading, text in said.items() if text}


def sample_words(found: Described) -> str:
    used, stock = found.sample.filter("used"), "SIMULATED stock" if found.simulated else "stock"
    return (
        f"{counted(len(found.names), 'characteristic')} and {counted(found.stocks, stock)} "
        f"({used['stocks'].to_numpy().mean():,.0f} a month), {words.period(found)}."
        f"{words.ranking(found)}"
    )


def timing(found: Described) -> str:
    return f"Timing: {TIMING_IN_WORDS[found.data.timing]}."


def doubts(found: Described) -> list[str]:
    said, fewest = [words.look_ahead(found)], found.settings.min_stocks
    if thin := len(found.sample.filter(~pl.col("used"))):
        said.append(f"Left out {counted(thin, 'month')} with under {fewest} stocks' returns.")
    never = sorts_in(found, found.view).filter(months=0)["characteristic"].to_list()
    if 0 < len(never) < len(found.names):
        said.append(f"Too few stocks differ to sort on {listed(never)}.")
    return said


def _passing(tests: pl.DataFrame, column: str = "p_holm") -> list[str]:
    """The characteristics that are significant, the surest first."""
    return tests.filter(pl.col(column) < SIZE).sort("p_value")["characteristic"].to_list()


def _named(names: list[str]) -> str:
    return f"{len(names)} ({listed(names, most=3)})" if names else "none"


def _sorts(found: Described) -> str:
    sorts = strongest(found)
    if sorts.is_empty():
        return f"There are none: deciles need {FEWEST_RANKED} stocks whose values differ."
    if not (tests := sorts["t"].count()):
        return f"The spreads have no tests, which need {FEWEST_MONTHS} months."
    said = (
        f"Of {counted(tests, 'decile spread')} ({view_name(found.view)}), "
        f"{len(_passing(sorts, 'p_value'))} passed a test at 5%, where luck would give "
        f"{SIZE * tests:.1f}. Holm's test, which allows for the number tried, keeps "
        f"{_named(_passing(sorts))}."
    )
    others = {
        view_name(view).replace(", ", " "): len(_passing(sorts_in(found, view)))
        for view in found.views
        if view != found.view
    }
    if any(others.values()):
        kept = [f"{count or 'none'} if {way}" for way, count in others.items()]
        said += f" It keeps {joined(kept)}."
    elif others:
        said += " No other weighting or screen on microcaps leaves any."
    if sorts["alpha_t"].count():
        said += f" Of the alphas, it keeps {_named(_passing(sorts, 'alpha_p_holm'))}."
    return said


def _costs(found: Described) -> str:
    sorts = strongest(found).drop_nulls("sharpe").sort("sharpe", descending=True)
    if sorts.is_empty():
        return ""
    best = sorts.row(0, named=True)
    return (
        f"At {words.costs(found)}, {(sorts['sharpe'] > 0).sum()} of {len(sorts)} made money, each "
        f"traded the way that hindsight favours. The highest Sharpe ratio is {best['sharpe']:.2f}, "
        f"for {'high' if best['spread'] >= 0 else 'low'} {best['characteristic']}."
    )


def _regressions(found: Described) -> str:
    alone, together = (found.fama_macbeth.filter(regression=name) for name in ("alone", "together"))
    if not alone["t"].count():
        return f"The slopes have no tests, which need {FEWEST_MONTHS} months."
    kept = len(_passing(alone))
    said = f"Holm's test keeps {counted(kept, 'slope') if kept else 'no slope'} alone"
    if not together["t"].count():
        return (
            f"{said}. Too few months have enough stocks for the joint regression: choose fewer "
            f"--characteristics{'' if found.regressions.filled else ', or pass --fill-gaps'}."
        )
    said += (
        f", and {_named(_passing(together))} in the joint regression, whose mean R² is "
        f"{together['r2'][-1]:.1%}."
    )
    return f"{said} {words.joint_sample(found)}".strip()


def _correlations(found: Described) -> str:
    if (pairs := closest_pairs(found)).is_empty():
        return ""
    first, second, value, _ = pairs.row(0)
    return f"The closest pair is {first} and {second}, at {value:.2f}."


def as_text(found: Described) -> str:
    """One screen: the findings, and the strongest sorts."""
    slopes = found.fama_macbeth.filter(regression="together")
    joint = dict(slopes.select("characteristic", "t").rows())
    headings = "% a month", "t", "Holm's p", "Sharpe", "after costs", "turnover %", "joint t"
    rows = [
        (
            row["characteristic"][:28],
            *(percent(row["spread"]), number(row["t"]), p_value(row["p_holm"])),
            *(number(row["sharpe_gross"]), number(row["sharpe"]), percent(row["turnover"], 0)),
            number(joint[row["characteristic"]]),
        )
        for row in strongest(found, _ROWS).rows(named=True)
    ]
    said = [f"{name}: {text}" for name, text in findings(found).items() if name != "Correlations"]
    above = [f"{found.source}: {sample_words(found)}", *said]
    table = ["", *aligned([("High less low", *headings), *rows])] if rows else []
    below = " ".join([*doubts(found), timing(found)])
    return "\n".join([*map(wrapped, above), *table, "", wrapped(below)])
