"""Who won, by how much, and whether that is more than luck."""

from typing import Any

import polars as pl

from cavb.evaluation.analysis import RUIN, Analysis
from cavb.evaluation.net_returns import NO_CAPS
from cavb.evaluation.significance import SIZE
from cavb.report.cost_words import has_other_costs
from cavb.report.summary.benchmarks import named_portfolios, top_decile
from cavb.report.summary.blends import against_equal_weights
from cavb.report.summary.exclusions import lost_capital, set_aside, share_lost
from cavb.report.summary.fairness import unlike_treatment
from cavb.report.words import R2_NAMES, TOO_SHORT, entry_name, interval, number, p_value, score_text
from cavb.storage.tables import TRUTH, Key, in_view

_CONTESTS = {
    "total_r2": ("Explaining returns", "total R²"),
    "predictive_r2_demeaned": ("Forecasting which stocks do better", "demeaned predictive R²"),
    "sharpe_long_short": ("Trading", "long-short Sharpe ratio after costs"),
    "sharpe_chosen": ("Trading by the default rule", "Sharpe ratio after costs"),
}


def verdict(study: Analysis) -> dict[str, str]:
    """A few sentences under each heading."""
    findings = {"Set aside": set_aside(study), "Lost capital": lost_capital(study)}
    for score, (heading, what) in _CONTESTS.items():
        if ranked := study.standings(score):
            findings[heading] = _contest(study, score, what, ranked)
        elif study.metrics.filter(pl.col("model") != TRUTH)[score].count():
            findings[heading] = "No result is left to rank."
    if ranked := study.standings("sharpe_long_short"):
        findings["Whether the profit survives"] = _survival(study, ranked[0][0])
    findings["Long-only"] = top_decile(study)
    findings["Named portfolios"] = named_portfolios(study)
    findings["Blends"] = against_equal_weights(study)
    if study.intervals.is_empty() and any(map(study.standings, _CONTESTS)):
        findings["Significance"] = f"It is unknown, since {TOO_SHORT}."
    findings["Not like for like"] = " ".join(unlike_treatment(study))
    return {heading: text for heading, text in findings.items() if text}


def _contest(study: Analysis, score: str, what: str, ranked: list[tuple[Key, float]]) -> str:
    (leader, value), unit = ranked[0], "%" * (score in R2_NAMES)
    claim = f"the highest {what}," if len(ranked) > 1 else f"a {what} of"
    text = f"{entry_name(leader)} has {claim} {score_text(score, value)}{unit}"
    if len(ranked) < study.metrics.filter(pl.col("model") != TRUTH)[score].count():
        text = f"Of the rest, {text}"
    own = _row(study.intervals, leader, score=score)
    if own.get("low") is not None:
        text += f" (95% interval {interval(score, own)})"
    elif own.get("p_value") is not None:
        text += " (the months cannot tell its true size)"
    # Any factor model explains something, so only the other two are held against zero.
    if own.get("p_value") is not None and score != "total_r2":
        if own["p_value"] > SIZE:
            text += ", which cannot be told from zero"
        elif value < 0:
            text += ", which is below zero"
        elif own["p_value"] * len(ranked) > SIZE:  # Bonferroni's bound
            text += f", which is above zero but could be the luck of {len(ranked)} tries"
        elif own["low"] is None:
            text += ", which is above zero"
    if len(ranked) == 1:
        return f"{text}."
    # The same model with one more factor is a less telling rival than another model.
    rival, second = next((each for each in ranked if each[0][0] != leader[0]), ranked[1])
    lead = score_text(score, value - second)
    text += f". It leads {entry_name(rival)} by {'under 0.01' if lead == '0.00' else lead}"
    return f"{text}{' points' * bool(unit)}{_significance(study, score, leader, rival)}"


def _significance(study: Analysis, score: str, leader: Key, rival: Key) -> str:
    lead = _row(study.comparisons, leader, rival=rival[0], rival_k=rival[1], score=score)
    if (p := lead.get("p_value")) is None:
        return "."
    test = f"(p {'' if p < 0.001 else '= '}{p_value(p).replace('<', '< ')})"
    field = study.confidence_sets.filter(score=score)
    many = len(field) > 2
    if p > SIZE:
        text = f", which is not significant {test}."
    elif many and _row(field, rival)["included"]:
        text = f", which is significant alone {test}, but not once the number tried is allowed for."
    else:
        text = f", which is significant {test}."
    if not many:
        return text
    kept, by = field.filter("included"), "" if score in R2_NAMES else " by mean return"
    if len(kept) == len(field):
        return f"{text} None of the {len(field)} tried is clearly worse than the best{by}."
    if len(kept) > 1:
        return f"{text} Of the {len(field)} tried, {len(kept)} could be the best{by}."
    return f"{text} Of the {len(field)} tried, {entry_name(kept.row(0)[:2])} is the clear best{by}."


def _survival(study: Analysis, leader: Key) -> str:
    settings = study.manifest["settings"]
    shown = in_view(study.economics, settings)
    main, late = (_row(shown, leader, portfolio=name) for name in ("long_short", "delayed"))
    cost = main["break_even_bps"]
    text = f"Before costs the long-short Sharpe ratio is {number(main['sharpe_gross'])}, and " + (
        f"the profit is gone at a cost of {number(cost, 0)} bps, against the {_paid(study, main)}."
        if cost
        else "there is no profit to pay them from."
    )
    text += f" After costs it is {_sharpe(late)} if traded a month late"
    if not study.manifest["data"]["has_caps"]:
        return f"{text}. Value weights and microcaps cannot be tried: {NO_CAPS}."
    now = {name: settings[name] for name in ("weighting", "microcaps")}
    other = "value" if now["weighting"] == "equal" else "equal"
    reweighted, screened = (
        _sharpe(_row(study.economics, leader, portfolio="long_short", **now | change))
        for change in ({"weighting": other}, {"microcaps": not now["microcaps"]})
    )
    microcaps = "without" if now["microcaps"] else "with"
    return f"{text}, {reweighted} with {other} weights, and {screened} {microcaps} microcaps."


def _paid(study: Analysis, record: dict[str, Any]) -> str:
    if not has_other_costs(study):
        return f"{study.manifest['settings']['cost_bps']:g} charged"
    rate = (record["mean_gross"] - record["mean"]) / 12 / record["turnover"]
    return f"{number(rate, 0, 10_000)} that all costs came to for each dollar traded"


def _sharpe(record: dict[str, Any]) -> str:
    if (record.get("drawdown") or 0) >= RUIN:
        return f"void (it lost {share_lost(record['drawdown'])} of its capital)"
    return number(record.get("sharpe"))


def _row(table: pl.DataFrame, key: Key, **equal: object) -> dict[str, Any]:
    return next(table.filter(model=key[0], k=key[1], **equal).iter_rows(named=True), {})
