"""What each named portfolio aimed for and was allowed to do, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.portfolio.limits import MAX_DAYS_VOLUME, MAX_LEVERAGE, MAX_WEIGHT
from cavb.portfolio.named_limits import EXTENDED_LEVERAGE, TRACKING_ERROR, VOLATILITY
from cavb.report.cost_words import costs_charged, how_often, share
from cavb.report.selection import named_only
from cavb.report.tables.table import Table
from cavb.report.words import BENCHMARK_NAMES
from cavb.words import listed

Settings = Mapping[str, Any]


def mandates(study: Analysis) -> Table:
    named_only(study, study.portfolios)
    rows = []
    for name, own in study.as_run["portfolio"].items():
        limits = _defaults(own, has_volumes=bool(study.as_run.get("volume_column")))
        limits |= {setting: value for setting, value in own.items() if value is not None}
        every = own["rebalance_months"] or study.as_run["rebalance_months"]
        blind = ", which its optimiser ignores" if own["ignore_costs"] else ""
        topics = {
            "Holds": _holdings(own, study.as_run),
            "Risk": _risk(limits),
            "Positions": _positions(limits),
            "Exposures": _exposures(limits),
            "Trades": [f"rebalanced {how_often(every)}", *_trades(limits)],
            "Costs": [costs_charged(study, name) + blind],
        }
        lines = [(topic, clause) for topic, clauses in topics.items() for clause in clauses]
        for index, (topic, clause) in enumerate(lines):
            repeats = index and lines[index - 1][0] == topic
            rows.append(("" if index else name, "" if repeats else topic, clause))
    note = "The limits include the defaults. All are measured on the month's weights after trading."
    return Table.of("What each portfolio may do", ["Portfolio", "Topic", "Rule"], [], rows, note)


def _defaults(own: Settings, has_volumes: bool) -> dict[str, float]:
    invested = own["benchmark"] is not None
    found = {"tracking_error": TRACKING_ERROR} if invested else {"volatility": VOLATILITY}
    if not own["long_only"]:
        found["max_leverage"] = EXTENDED_LEVERAGE if invested else MAX_LEVERAGE
    if own["max_weight"] is None and own["max_active_weight"] is None:
        found["max_active_weight" if invested else "max_weight"] = MAX_WEIGHT
    return found | ({"max_days_volume": MAX_DAYS_VOLUME} if has_volumes else {})


def _holdings(own: Settings, study: Settings) -> Iterator[str]:
    if own["benchmark"] is None:
        yield "as much long as short, with no benchmark"
    else:
        sides = "long only" if own["long_only"] else "long and short"
        yield f"{sides}, fully invested, against {BENCHMARK_NAMES[own['benchmark']]}"
    if not study["microcaps"]:
        yield "no microcaps"


def _risk(limits: Settings) -> Iterator[str]:
    name = "volatility" if "volatility" in limits else "tracking_error"
    yield f"a forecast {name.replace('_', ' ')} of at most {share(limits[name])} a year"
    if "max_leverage" in limits:
        yield f"longs plus shorts of at most {limits['max_leverage']:g} times the capital"


def _positions(limits: Settings) -> Iterator[str]:
    if "max_weight" in limits:
        yield f"at most {share(limits['max_weight'])} of the capital in a stock"
    if "max_active_weight" in limits:
        yield f"each stock within {share(limits['max_active_weight'])} of {_centre(limits)}"
    if "max_days_volume" in limits:
        beyond = ", beyond the benchmark's" if "benchmark" in limits else ""
        yield f"none built to over {limits['max_days_volume']:g} days of its volume{beyond}"
    if limits["no_short"]:
        yield f"never short in {listed([str(each) for each in limits['no_short']])}"


def _exposures(limits: Settings) -> Iterator[str]:
    if "max_sector_active" in limits:
        yield f"each sector within {share(limits['max_sector_active'])} of {_centre(limits)}"
    if "max_beta" in limits:
        yield f"beta within {limits['max_beta']:g} of {_centre(limits)}"
    for name, most in limits["max_exposure"].items():
        yield f"the exposure to {name} within {most:g} of {_centre(limits)}"


def _trades(limits: Settings) -> Iterator[str]:
    if "max_turnover" in limits:
        yield f"at most {share(limits['max_turnover'])} of the capital bought plus sold each time"
    if "max_volume_share" in limits:
        yield f"no trade of over {share(limits['max_volume_share'])} of a day's volume"
    if limits["no_trade"]:
        yield f"none in {listed([str(each) for each in limits['no_trade']])}"


def _centre(limits: Settings) -> str:
    return "the benchmark's" if "benchmark" in limits else "zero"
