"""The results that cannot win, in words: dishonest scores, and ruined or empty portfolios."""

from collections.abc import Collection

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import empty_portfolios, portfolio_names
from cavb.report.words import entry_names
from cavb.storage.tables import RULES, Key
from cavb.words import joined

WHY_IN_CASH = (
    "A portfolio that weighs costs stays in cash, with no Sharpe ratio, while the forecasts are "
    "too small to pay for a trade."
)


def set_aside(study: Analysis) -> str:
    groups: dict[str, list[Key]] = {}
    for key, evidence in study.set_aside.items():
        groups.setdefault(evidence, []).append(key)
    if not groups:
        return ""
    findings = [
        f"The scores of {entry_names(keys)} cannot be honest, and are set aside. {evidence}"
        for evidence, keys in groups.items()
    ]
    remedy = "Check when each value behind the forecasts was known"
    if trusted := study.manifest["settings"]["trust"]:
        remedy += f", starting with the trusted {', '.join(trusted)}"
    return " ".join([*findings, f"{remedy}."])


def ruined_portfolios(study: Analysis, portfolios: tuple[str, ...] = ()) -> pl.DataFrame:
    """By default, among the portfolios in the summary's tables."""
    named = study.manifest["settings"].get("portfolio", ())
    portfolios = portfolios or ("long_short", "long_only", *RULES, *named)
    return study.ruined.filter(pl.col("portfolio").is_in(portfolios))


def lost_capital(study: Analysis, portfolios: tuple[str, ...] = ()) -> str:
    named = study.manifest["settings"].get("portfolio", ())
    ruined = ruined_portfolios(study, portfolios)
    groups: dict[tuple[str, str], list[Key]] = {}
    for model, k, portfolio, drawdown in ruined["model", "k", "portfolio", "drawdown"].rows():
        name = portfolio_names(study, (model, k))[portfolio]
        name = name if portfolio in named else name.lower()
        groups.setdefault((name, share_lost(drawdown)), []).append((model, k))
    findings = [
        f"The {name} portfolio of {entry_names(keys)} lost {lost} of its capital."
        for (name, lost), keys in groups.items()
    ]
    void = "Such a portfolio's Sharpe ratio is not what an investor earned, and is not ranked."
    return " ".join([*findings, void]) if findings else ""


def held_nothing(study: Analysis, portfolios: tuple[str, ...] = (), why: bool = True) -> str:
    """By default, of all the rules and named portfolios. `why` adds the usual cause."""
    empty = [each for each in empty_portfolios(study) if not portfolios or each[2] in portfolios]
    own: dict[Key, list[str]] = {}
    for model, k, portfolio in empty:
        name = portfolio_names(study, (model, k))[portfolio]
        own.setdefault((model, k), []).append(name.lower() if portfolio in RULES else name)
    groups: dict[tuple[str, ...], list[Key]] = {}
    for key, names in own.items():
        groups.setdefault(tuple(names), []).append(key)
    findings = [
        f"The {joined(names)} portfolio{'s' * (len(names) > 1)} of {entry_names(keys)} held "
        "nothing in any test month."
        for names, keys in groups.items()
    ]
    if why and any(portfolio != "buffered" for _, _, portfolio in empty):  # It ignores costs.
        findings.append(WHY_IN_CASH)
    return " ".join(findings)


def share_lost(drawdown: float) -> str:
    return "all" if drawdown >= 1 else "nearly all"


def set_aside_note(keys: Collection[Key]) -> str:
    return f"Set aside, as the scores cannot be honest: {entry_names(keys)}." if keys else ""
