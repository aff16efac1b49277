"""The summary's findings: the three answers, and then what qualifies them."""

import re
from typing import Any

import polars as pl

from cavb.evaluation.analysis import RUIN, Analysis
from cavb.evaluation.net_returns import NO_CAPS
from cavb.report.cost_words import costs_charged, has_other_costs
from cavb.report.entries import portfolio_in_words
from cavb.report.summary.answers import answers
from cavb.report.summary.benchmarks import named_portfolios, top_decile
from cavb.report.summary.blends import against_equal_weights
from cavb.report.summary.exclusions import lost_capital, set_aside, share_lost
from cavb.report.summary.fairness import unlike_treatment
from cavb.report.summary.leaders import best_portfolios, row_of
from cavb.report.words import TOO_SHORT, entry_name, interval, number, score_text, weighting
from cavb.storage.tables import TRUTH, in_view


def verdict(study: Analysis) -> dict[str, str]:
    """A few sentences under each heading. Only results that were set aside precede the answers."""
    findings = {"Set aside": set_aside(study)}
    findings |= {asked: answer.full for asked, answer in answers(study).items()}
    findings |= {
        "Significance": untested(study),
        "Lost capital": lost_capital(study),
        "The default rule": _default_rule(study),
        "How robust the profit is": _robustness(study),
        "Higher, but not ranked": _higher(study),
        "Long-only": top_decile(study),
        "Named portfolios": named_portfolios(study),
        "Blends": against_equal_weights(study),
        "Not like for like": " ".join(unlike_treatment(study)),
    }
    return with_k_explained(findings)


def with_k_explained(findings: dict[str, str]) -> dict[str, str]:
    """The findings that say something, with K explained where it is first met."""
    found = {heading: text for heading, text in findings.items() if text}
    for heading, text in found.items():
        explained = re.sub(
            r" at K=\d+(, \d+\b)*", r"\g<0> (K is the number of factors)", text, count=1
        )
        if explained != text:
            return found | {heading: explained}
    return found


def untested(study: Analysis) -> str:
    is_short = study.intervals.is_empty() and answers(study)
    return f"It is unknown, since {TOO_SHORT}." if is_short else ""


def _default_rule(study: Analysis) -> str:
    """What `predict` would trade, unless that is the leader."""
    ranked = study.standings("sharpe_chosen")
    if not ranked or best_portfolios(study)[0][1] == "chosen":
        return ""
    key, value = ranked[0]
    own = row_of(study.intervals, key, score="sharpe_chosen")
    best = f", the best of the {len(ranked)} that trade by it," * (len(ranked) > 1)
    limits = "" if own.get("low") is None else f" (95% interval {interval('sharpe', own)})"
    return (
        f"This is what cavb predict trades. With it, {entry_name(key)}{best} has a Sharpe ratio "
        f"after costs of {score_text('sharpe', value, own)}{limits}."
    )


def _higher(study: Analysis) -> str:
    """The highest Sharpe ratio after costs in any table, if the leader's is lower."""
    if not (ranked := best_portfolios(study)):
        return ""
    rows = study.economics.filter(pl.col("model") != TRUTH, pl.col("drawdown") < RUIN)
    # Only the long-short deciles, and the top decile, are shown in every weighting.
    deciles = pl.col("portfolio").is_in(["long_short", "long_only"])
    rows = pl.concat([rows.filter(deciles), in_view(rows, study.manifest["settings"])])
    higher = rows.filter(pl.col("sharpe") > ranked[0][2] + 0.005).sort("sharpe", descending=True)
    for row in higher.iter_rows(named=True):
        if (key := (row["model"], row["k"])) in study.set_aside:
            continue
        why = "it can also earn the market's return"
        if row["portfolio"] in ("long_short", "delayed"):
            why = "it is only a check on the deciles"
        weights = f" ({weighting(row)})" if row["weighting"] else ""
        return (
            f"The {portfolio_in_words(study, key, row['portfolio'])} of {entry_name(key)}{weights} "
            f"has a Sharpe ratio after costs of {number(row['sharpe'])}. It does not compete, "
            f"since {why}."
        )
    return ""


def _robustness(study: Analysis) -> str:
    """Of the leader: its costs, and then the checks, which are made only on deciles."""
    if not (ranked := best_portfolios(study)):
        return ""
    (leader, portfolio, _), settings = ranked[0], study.manifest["settings"]
    shown = in_view(study.economics, settings)
    main, deciles, late = (
        row_of(shown, leader, portfolio=name) for name in (portfolio, "long_short", "delayed")
    )
    text = (
        f"Before costs, the {portfolio_in_words(study, leader, portfolio)} of {entry_name(leader)} "
        f"has a Sharpe ratio of {number(main['sharpe_gross'])}, and "
    )
    if cost := main["break_even_bps"]:
        text += (
            f"its profit is gone at a cost of {number(cost, 0)} basis points (bps), against the "
            f"{_paid(study, main)}."
        )
    else:
        text += "no profit to pay them from."
    if portfolio == "long_short":
        text += " After costs it has"
    else:
        text += f" After costs, that model's long-short deciles have {_sharpe(deciles)}, or"
    text += f" {_sharpe(late)} if traded a month late"
    if not study.manifest["data"]["has_caps"]:
        return f"{text}. Value weights and microcaps cannot be tried: {NO_CAPS}."
    now = {name: settings[name] for name in ("weighting", "microcaps")}
    other = "value" if now["weighting"] == "equal" else "equal"
    reweighted, screened = (
        _sharpe(row_of(study.economics, leader, portfolio="long_short", **now | change))
        for change in ({"weighting": other}, {"microcaps": not now["microcaps"]})
    )
    microcaps = "without" if now["microcaps"] else "with"
    return f"{text}, {reweighted} with {other} weights, and {screened} {microcaps} microcaps."


def _paid(study: Analysis, record: dict[str, Any]) -> str:
    if not has_other_costs(study) and costs_charged(study, record["portfolio"]) == costs_charged(
        study
    ):
        return f"{study.manifest['settings']['cost_bps']:g} charged"
    rate = (record["mean_gross"] - record["mean"]) / 12 / record["turnover"]
    return f"{number(rate, 0, 10_000)} that all costs came to for each dollar traded"


def _sharpe(record: dict[str, Any]) -> str:
    if (record.get("drawdown") or 0) >= RUIN:
        return f"no valid ratio ({share_lost(record['drawdown'])} of the capital was lost)"
    return number(record.get("sharpe"))
