"""The figure of one portfolio beside another. On the page, menus choose any two."""

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import best_first, portfolio_names
from cavb.report.figures.style import BLUE, ORANGE, Figure, line, months, over_time, text
from cavb.report.selection import LeftOut, rows_of
from cavb.report.summary.leaders import best_portfolios
from cavb.report.words import entry_name
from cavb.storage.tables import Key


def ranked_portfolios(study: Analysis) -> list[tuple[Key, str]]:
    """Every entry's portfolios: those that compete in the summary, best first, then the rest."""
    held = set(study.portfolios["model", "k", "portfolio"].unique().rows())
    ranked = [(key, portfolio) for key, portfolio, _ in best_portfolios(study)]
    keys = best_first(study)
    ranked += [(key, "long_short") for key in keys]
    ranked += [(key, portfolio) for key in keys for portfolio in portfolio_names(study, key)]
    return [(key, name) for key, name in dict.fromkeys(ranked) if (*key, name) in held]


def side_by_side(study: Analysis) -> Figure:
    """The best portfolio, and the best of another model. With one model, its next best."""
    ranked = ranked_portfolios(study)
    if len(ranked) < 2:
        raise LeftOut("no model has scores")
    best, *others = ranked
    rival = next((each for each in others if each[0][0] != best[0][0]), others[0])
    names, data = [], []
    for (key, portfolio), shade in ((best, BLUE), (rival, ORANGE)):
        own = rows_of(study.portfolios, key, portfolio=portfolio)
        names.append(f"{entry_name(key)}: {portfolio_names(study, key)[portfolio]}")
        data.append(line(text(names[-1], 80), months(own), own["net"].cum_sum(), color=shade))
    note = "Monthly excess returns after costs, added up."
    return Figure(", beside ".join(names), note, data, over_time("") | {"height": 340})
