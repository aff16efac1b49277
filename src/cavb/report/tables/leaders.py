"""The short table of the entries that lead on some question."""

from itertools import zip_longest

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import entries, portfolio_names
from cavb.report.summary.leaders import best_portfolios, row_of
from cavb.report.tables.table import Table
from cavb.report.words import BLANK, entry_name, number, percent
from cavb.storage.tables import TRUTH, Key

_MOST = 5
_R2 = "total_r2", "predictive_r2_demeaned"


def leaders(study: Analysis) -> Table:
    """The leader on each question, then the runners-up, with other models before other K.

    A simulation's true model comes last, with its deciles.
    """
    traded = best_portfolios(study)
    orders = [[key for key, _, _ in traded]]
    orders += [[key for key, _ in study.standings(score)] for score in _R2]
    winners = [order[0] for order in orders if order]
    placed = [key for place in zip_longest(*orders) for key in place if key]
    best_of_each: dict[str, Key] = {}
    for key in placed:
        best_of_each.setdefault(key[0], key)
    shown = list(dict.fromkeys([*winners, *best_of_each.values(), *placed]))[:_MOST]
    best = {key: (portfolio, sharpe) for key, portfolio, sharpe in reversed(traded)}
    truth = [key for key in entries(study) if key[0] == TRUTH and shown]
    for key in truth:
        best[key] = "long_short", row_of(study.metrics, key)["sharpe_long_short"]
    rows = []
    for key in (*shown, *truth):
        own, trading = row_of(study.metrics, key), ["none to rank", BLANK, BLANK]
        if key in best:
            portfolio, sharpe = best[key]
            name = (portfolio_names(study, key) | {"long_short": "Deciles"})[portfolio]
            trading = [name, number(sharpe), number(own[f"turnover_{portfolio}"])]
        scores = (BLANK if own[score] is None else percent(own[score]) for score in _R2)
        rows.append((entry_name(key) + ", unranked" * (key in truth), *scores, *trading))
    entered = len(entries(study)) - len(truth)
    return Table.of(
        "The leaders",
        ["Model" if len(shown) == entered else f"Leaders ({len(shown)} of {entered})"],
        ["Total R² %", "Demeaned R² %", "Its best long-short", "Net Sharpe", "Turnover"],
        rows,
    )
