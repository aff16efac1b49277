"""Tables of the portfolios that a user named: what they earned and paid, and their limits."""

from collections.abc import Sequence

import polars as pl

from cavb.evaluation.accounts import COSTS
from cavb.evaluation.analysis import Analysis
from cavb.report.cost_words import costs_charged, own_costs_note
from cavb.report.selection import LeftOut, named_only, rows_of
from cavb.report.summary.exclusions import lost_capital
from cavb.report.tables.errors import return_cells, sharpe_cells
from cavb.report.tables.table import Cell, Table
from cavb.report.words import BLANK, entry_name, number, percent, with_notes
from cavb.storage.tables import Key

# The rows of limits.csv that are not named after a setting.
_OTHER_LIMITS = {
    "budget": "the sum of the weights",
    "no_forecast": "no bet on a stock with no forecast",
    "not_allowed": "no microcaps",
    "unsolved": "no solution was found, so nothing was traded",
}


def all_entries(study: Analysis, place: int) -> Table:
    """The headline table, which has this `place` among the others."""
    found = named_only(study, study.economics).rows(named=True)
    rows: list[Sequence[str | Cell]] = [
        (
            entry_name((row["model"], row["k"])),
            row["portfolio"],
            *return_cells(study, row),
            percent(row["volatility"], 1),
            sharpe_cells(study, row)[1],
            number(row["turnover"]),
        )
        for row in found
    ]
    table = Table.of(
        f"Table {place}. Named portfolios",
        ["Model", "Portfolio"],
        [f"% a year/{part}" for part in ("Gross", "Net", "Volatility")] + ["Sharpe", "Turnover"],
        rows,
        f"Costs are {costs_charged(study)}.",
    )
    named = tuple(study.manifest["settings"]["portfolio"])
    return with_notes(table, own_costs_note(study), _rescored(study), lost_capital(study, named))


def performance(study: Analysis, key: Key) -> Table:
    found = rows_of(named_only(study, study.economics), key)
    active = {row["portfolio"]: row for row in rows_of(study.benchmarks, key).rows(named=True)}
    costs = rows_of(study.costs, key)
    rows = []
    for row in found.rows(named=True):
        paid = costs.filter(portfolio=row["portfolio"]).select(pl.mean(*COSTS) * 12).row(0)
        beside = [BLANK] * 5
        if own := active.get(row["portfolio"]):
            beside = [percent(own["benchmark_return"]), number(own["benchmark_sharpe"])]
            beside += [percent(own["active_return"]), percent(own["tracking_error"])]
            beside.append(number(own["information_ratio"]))
        earned = map(percent, [row["mean_gross"], *paid, row["mean"]])
        rows.append((row["portfolio"], *earned, number(row["sharpe"]), *beside))
    table = Table.of(
        f"The named portfolios of {entry_name(key)}",
        ["Portfolio"],
        [
            "Gross",
            *(f"Costs/{kind.capitalize()}" for kind in COSTS),
            *(f"{whose}/{part}" for whose in ("Net", "Benchmark") for part in ("Return", "Sharpe")),
            *(f"Active/{part}" for part in ("Return", "Tracking error", "Information ratio")),
        ],
        rows,
        "All but the ratios are in % a year. A benchmark pays no costs, and a blank means that "
        "there is none.",
    )
    return with_notes(table, _rescored(study))


def limits(study: Analysis, key: Key) -> Table:
    rows_of(named_only(study, study.portfolios), key)
    if (found := study.limits.filter(model=key[0], k=key[1])).is_empty():
        raise LeftOut("no limit was reached")
    binding, relaxed = pl.col("binding"), pl.col("relaxed")
    counts = found.group_by("portfolio", "limit", maintain_order=True).agg(
        reached=(binding > 0).sum(),
        usual=binding.filter(binding > 0).mean(),
        broken=relaxed.count(),
        most=relaxed.max(),
    )
    rows = [
        (
            portfolio,
            _OTHER_LIMITS.get(limit, limit),
            *(str(reached), number(usual, 0) if reached else BLANK),
            *(str(broken), f"{most:.2g}" if broken else BLANK),
        )
        for portfolio, limit, reached, usual, broken, most in counts.rows()
    ]
    return Table.of(
        f"How often the limits bound, for {entry_name(key)}",
        ["Portfolio", "Limit"],
        ["Reached/Months", "Reached/By how many", "Relaxed/Months", "Relaxed/At most by"],
        rows,
        f"Of {study.metrics['months'][0]} test months; limits hold only in those with a "
        "rebalancing. A limit is reached by stocks, by sectors or by the whole portfolio. It is "
        "relaxed when not all limits can be met. The excess is then summed over those, as a "
        "decimal in the limit's own units, and for risk it is a month's.",
    )


def _rescored(study: Analysis) -> str:
    named = study.manifest["settings"]["portfolio"]
    if all(costs_charged(study, name) == costs_charged(study, name, as_run=True) for name in named):
        return ""
    return "The weights are still those that were optimised for the costs of the run."
