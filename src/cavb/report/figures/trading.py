"""Figures of what one entry's forecasts earned."""

from itertools import cycle

import numpy as np
import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.portfolio.backtest import sharpe_ratio
from cavb.portfolio.costs import TradingCosts
from cavb.report.cost_words import has_other_costs, own_costs_note
from cavb.report.entries import portfolio_names
from cavb.report.figures.style import (
    BLUE,
    PALE,
    PALETTE,
    RED,
    Figure,
    Trace,
    axis,
    guide,
    line,
    months,
    over_time,
    text,
    values,
)
from cavb.report.selection import LeftOut, by_portfolio, named_only, rows_of
from cavb.report.words import TOO_SHORT, entry_name, number, percent, weighting
from cavb.storage.tables import Key

# With a hundred portfolios, five would pass 2 by luck.
HURDLE = 3


def shades(study: Analysis, key: Key) -> dict[str, str]:
    """The colour of each portfolio, by what it is called."""
    return dict(zip(portfolio_names(study, key).values(), cycle(PALETTE)))


def _records(study: Analysis, key: Key) -> list[tuple[str, pl.DataFrame, str]]:
    """Each portfolio's label, months and colour."""
    found, colours = by_portfolio(study, key, rows_of(study.portfolios, key)), shades(study, key)
    return [(text(name, 40), record, colours[name]) for name, record in found]


def _room(data: list[Trace]) -> dict[str, int]:
    """The legend has a line for every two portfolios."""
    return {"height": 290 + 12 * len(data)}


def returns(study: Analysis, key: Key) -> Figure:
    records, scores = _records(study, key), rows_of(study.metrics, key).row(0, named=True)
    figure = _added_up(f"Returns of {entry_name(key)}", records)
    # What the page needs to set a line beside another entry's. The benchmarks come last.
    for trace, (_, record, _) in zip(figure.data, records, strict=False):
        portfolio = record["portfolio"][0]
        trace["meta"] = {"portfolio": portfolio, "sharpe": number(scores[f"sharpe_{portfolio}"])}
    return figure


def named_returns(study: Analysis, key: Key) -> Figure:
    named = set(rows_of(named_only(study, study.portfolios), key)["portfolio"])
    records = [each for each in _records(study, key) if each[1]["portfolio"][0] in named]
    return _added_up(f"Returns of the named portfolios of {entry_name(key)}", records)


def _added_up(title: str, records: list[tuple[str, pl.DataFrame, str]]) -> Figure:
    data = [
        line(name, months(record), record["net"].cum_sum(), color=shade, width=1.8)
        for name, record, shade in records
    ]
    benchmarks = [
        line(f"{name}: benchmark", months(own), own["benchmark"].cum_sum(), color=shade, dash="dot")
        for name, own, shade in records
        if "benchmark" in own and own["benchmark"].count()
    ]
    note = "Monthly excess returns after costs, added up."
    if benchmarks:
        note += " A dotted line is a benchmark, which pays none."
    return Figure(title, note, data + benchmarks, over_time("") | _room(data + benchmarks))


def costs(study: Analysis, key: Key) -> Figure:
    charged = study.manifest["settings"]["cost_bps"]
    rates = np.linspace(0, max(100, 2 * charged), 11)
    data = []
    for name, record, shade in _records(study, key):
        net, turnover = record["net"].to_numpy(), record["turnover"].to_numpy()
        nets = (net - TradingCosts(bps - charged).of_turnover(turnover) for bps in rates)
        ratios = map(sharpe_ratio, nets)
        data.append(line(name, values(rates), ratios, color=shade, width=1.8))
    layout = {
        "xaxis": axis("Cost of each dollar traded (bps)"),
        "yaxis": axis("Sharpe ratio", hoverformat=".2f"),
        "shapes": [guide("x", charged)],
        "hovermode": "x unified",
    }
    note = "The same trades at other costs. The dotted line is the cost in the tables."
    if has_other_costs(study) or own_costs_note(study):
        layout["xaxis"] = axis("Commission on each dollar traded (bps)")
        note = (
            "The same trades at other commissions, with the other costs as in the tables. The "
            "dotted line is the commission there."
        )
    return Figure(f"What costs take from {entry_name(key)}", note, data, layout | _room(data))


def deciles(study: Analysis, key: Key) -> Figure:
    means = (
        rows_of(study.deciles, key)
        .group_by("decile")
        .agg(pl.col("gross").mean() * 12)
        .sort("decile")
    )
    if means["gross"].is_null().all():
        raise LeftOut("no month has ten stocks")
    bars = {"type": "bar", "x": means["decile"].to_list(), "y": values(means["gross"]), "name": ""}
    layout = {
        "xaxis": axis("Decile of forecasts, from lowest to highest", dtick=1),
        "yaxis": axis("Excess return a year", percent=True),
    }
    note = (
        f"Before costs; {weighting(study.manifest['settings'])}. A real signal climbs through the "
        "middle deciles too."
    )
    data = [bars | {"marker": {"color": [BLUE, *[PALE] * 8, BLUE]}}]
    return Figure(f"The ten deciles of {entry_name(key)}", note, data, layout)


def rank_correlations(study: Analysis, key: Key) -> Figure:
    own = rows_of(study.rank_correlations, key)
    found = own["correlation"]
    if not found.count():
        raise LeftOut("the forecasts are the same for all stocks")
    bars = {"type": "bar", "name": "Month", "x": months(own), "marker": {"color": PALE}}
    data = [
        bars | {"y": values(found)},
        line("12-month mean", months(own), found.rolling_mean(12), color=BLUE),
    ]
    mean, positive = own.select(mean=found.mean(), positive=(found > 0).mean()).row(0)
    note = (
        f"Of forecasts with returns. The mean is {number(mean, 3)}, and "
        f"{percent(positive, 0)}% of months are positive."
    )
    title = f"Rank correlation by month, for {entry_name(key)}"
    return Figure(title, note, data, over_time("") | {"yaxis": axis()})


def pricing_errors(study: Analysis, key: Key) -> Figure:
    own = rows_of(study.pricing_errors, key, "it needs fitted returns")
    large = (pl.col("t").abs() > HURDLE).fill_null(False)
    groups = {
        f"|t| ≤ {HURDLE}": (own.filter(~large), BLUE),
        f"|t| > {HURDLE}": (own.filter(large), RED),
    }
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": text(name),
            "x": values(rows["mean"]),
            "y": values(rows["alpha"]),
            "hovertext": [
                f"{text(c, 60)}, t = {number(t)}" for c, t in rows["characteristic", "t"].rows()
            ],
            "hoverinfo": "x+y+text",
            "marker": {"color": shade, "size": 8, "opacity": 0.75},
        }
        for name, (rows, shade) in groups.items()
    ]
    layout = {
        "xaxis": axis("Mean return a year", percent=True),
        "yaxis": axis("Pricing error a year", percent=True),
        "showlegend": True,
    }
    size = own.select(pl.col("alpha").abs().mean()).item()
    tested = own["t"].count()
    passed = (
        f"{len(own.filter(large))} of {tested} have |t| above {HURDLE}" if tested else TOO_SHORT
    )
    note = (
        "Each point is a characteristic's portfolio, and its error is the mean return that the "
        f"factors leave unexplained. The mean size is {percent(size)}% a year, and {passed}."
    )
    title = f"Pricing errors of {entry_name(key)} on the managed portfolios"
    return Figure(title, note, data, layout)
