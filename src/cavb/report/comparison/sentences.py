"""What a comparison found, what was done to make it fair, and what still differs."""

from collections.abc import Callable
from dataclasses import fields

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.comparison.compared import Compared
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE
from cavb.report.cost_words import costs_charged, rebalancing
from cavb.report.entries import entries_with_rules
from cavb.report.summary.description import PLACEBO
from cavb.report.summary.exclusions import WHY_IN_CASH, held_nothing, lost_capital, set_aside
from cavb.report.words import TOO_SHORT, entry_name, weighting
from cavb.settings.data import DataSettings
from cavb.words import counted, joined, listed

# The scores that are shown: each one's name in a sentence, and its heading in a table.
SCORES = {
    "total_r2": ("total R²", "Total R² (%)"),
    "predictive_r2": ("predictive R²", "Predictive R² (%)"),
    "predictive_r2_demeaned": ("demeaned R²", "Demeaned R² (%)"),
    "rank_correlation": ("rank correlation", "Rank correlation"),
    "sharpe_long_short": ("net long-short Sharpe ratio", "Long-short Sharpe"),
    "sharpe_chosen": ("net Sharpe ratio by the default rule", "Default Sharpe"),
}
# What follows from the other settings, or has a sentence of its own.
_IMPLIED = ("test months", "panel's fingerprint")
# The settings by which one file gives different panels.
_PREPARING = {"placebo", *(each.name for each in fields(DataSettings))} - {"trust", "check_returns"}


def findings(found: Compared) -> dict[str, str]:
    """A few sentences under each heading."""
    idle = _of_each(found, lambda s: held_nothing(s, ("chosen",), why=False))
    said = {
        "Set aside": _of_each(found, set_aside),
        "Lost capital": _of_each(found, lambda s: lost_capital(s, ("long_short", "chosen"))),
        "Held nothing": idle and f"{idle} {WHY_IN_CASH}",
        "Differences": _differences(found),
        "Months": _months(found),
        "Settings": _settings(found),
        "Made comparable": " ".join(made_comparable(found)),
        "To keep each study's costs": "Add --own-trading." * bool(found.rescored),
        "Not like for like": " ".join(not_comparable(found)),
    }
    return {heading: text for heading, text in said.items() if text}


def made_comparable(found: Compared) -> list[str]:
    lines = []
    if found.rescored:
        lines.append(
            f"The trades of {_all(list(found.rescored))} were rescored with the costs and "
            f"weighting of {found.first}."
        )
    stocks = found.stocks
    if any(map(stocks.is_cut, stocks.counts)):
        own = "; ".join(f"{name} has {count:,}" for name, count in stocks.counts.items())
        lines.append(
            f"The studies hold different stocks, so R² and rank correlations are of the "
            f"{len(stocks.rows):,} stock-months that they share ({own})."
        )
    return lines


def not_comparable(found: Compared) -> list[str]:
    stocks = found.stocks
    lines = [
        f"{name} {why}, so its scores are of its own returns, and its R² is not tested."
        for name, why in stocks.apart.items()
    ]
    if any(map(stocks.is_cut, stocks.counts)):
        lines.append("Each study's portfolios were picked from its own stocks.")
    if len(ways := trading(found)) > 1:
        each = "; ".join(f"in {_all(names)} they are {way}" for way, names in ways.items())
        lines.append(f"The portfolios are not traded alike, which moves their scores: {each}.")
    if ruled := [n for n in found.rescored if entries_with_rules(found.studies[n])]:
        lines.append(f"The default rule of {_all(ruled)} chose its trades for its own costs.")
    placebos = [n for n, study in found.studies.items() if study.manifest["settings"]["placebo"]]
    return lines + [f"{_all(placebos)}: {PLACEBO}"] * bool(placebos)


def trading(found: Compared) -> dict[str, list[str]]:
    """Each way in which the deciles are weighted and charged, and the studies that have it."""
    ways: dict[str, list[str]] = {}
    for name, study in found.studies.items():
        settings = study.manifest["settings"]
        way = f"{weighting(settings)}, at {costs_charged(study)}{rebalancing(settings)}"
        ways.setdefault(way, []).append(name)
    return ways


def _differences(found: Compared) -> str:
    if len(found.period) < FEWEST_MONTHS:
        return f"None is tested, since {TOO_SHORT}."
    tests = found.tests.filter(pl.col("score").is_in(list(SCORES)), pl.col("study") != found.first)
    against = f"the same model in {found.first}"
    if found.counterparts:
        tests = tests.filter("same_model")
    else:
        tests = tests.filter(rival=found.baseline[0], rival_k=found.baseline[1])
        against = f"{entry_name(found.baseline)} in {found.first}"
    tests = tests.filter(~pl.col("set_aside"), ~pl.col("ruined")).drop_nulls("p_value")
    if not (tested := tests.sort("p_value").rows(named=True)):
        return f"No score that can be tested differs from that of {against}."
    sure = [
        f"{entry_name((row['model'], row['k']))} in {row['study']} has a "
        f"{'higher' if row['difference'] > 0 else 'lower'} {SCORES[row['score']][0]}"
        for row in tested
        if row["p_value"] <= SIZE
    ]
    count = f"{counted(len(tested), 'test')} against {against}"
    if not sure:
        return f"Of {count}, none is significant at 5%."
    return (
        f"Of {count}, {len(sure)} {'is' if len(sure) == 1 else 'are'} significant at 5%, where "
        f"luck gives one in twenty. The surest: {'; '.join(sure[:3])}."
    )


def _months(found: Compared) -> str:
    months = counted(len(found.period), "test month")
    text = f"Every score is of the {months} in common, {found.period}."
    longer = [f"{n} has {s.period}" for n, s in found.given.items() if s.period != found.period]
    return f"{text} On its own, {'; '.join(longer)}." if longer else text


def _settings(found: Compared) -> str:
    names = found.settings["setting"].unique(maintain_order=True).to_list()
    data = " Their panels are not the same." * ("panel's fingerprint" in names)
    if data and (causes := [name for name in names if name in _PREPARING]):
        data = (
            f" The panels' fingerprints differ, as a change of {joined(causes)} can make them do "
            "even for one file."
        )
    if chosen := [name for name in names if name not in _IMPLIED]:
        return f"The studies differ in {listed(chosen, most=8)}.{data}"
    return f"The studies have the same settings.{data}"


def _of_each(found: Compared, say: Callable[[Analysis], str]) -> str:
    return " ".join(f"In {name}: {text}" for name, s in found.studies.items() if (text := say(s)))


def _all(names: list[str]) -> str:
    return listed(names, most=len(names))
