"""The figures of a description. Those with a line for each characteristic show the strongest."""

import numpy as np
import polars as pl

from cavb.evaluation.characteristics.results import Described
from cavb.evaluation.characteristics.sorts import DECILES
from cavb.evaluation.significance import NORMAL_CRITICAL, SIZE
from cavb.report.characteristics.statistics import WIDEST_MATRIX, correlation_matrix
from cavb.report.characteristics.words import ranking, strongest, view_name
from cavb.report.figures.style import (
    BLUE,
    PALE,
    PALETTE,
    RED,
    Figure,
    Trace,
    axis,
    line,
    months,
    named_rows,
    over_time,
    placed,
    small_multiples,
    text,
    values,
)

# The most characteristics that are drawn as lines, as rows, and by name in the heat map.
LINES, ROWS, NAMED = 6, 30, 50


def _chosen(found: Described, most: int) -> str:
    if len(found.names) <= most:
        return ""
    return f" These are the {most} of {len(found.names)} with the largest t in size."


def spreads(found: Described) -> Figure:
    sorts = strongest(found, ROWS).sort("spread", descending=True).with_row_index()
    passes = (pl.col("p_holm") < SIZE).fill_null(False)
    kinds = {"Passes Holm's test": (passes, BLUE), "Fails Holm's test": (~passes, PALE)}
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": values(own["spread"]),
            "y": own["index"].to_list(),
            "marker": {"color": colour, "size": 8},
            "error_x": {
                "array": values(NORMAL_CRITICAL * own["error"]),
                "color": colour,
                "width": 0,
            },
            "hoverinfo": "x+y",
        }
        for name, (chosen, colour) in kinds.items()
        if len(own := sorts.filter(chosen))
    ]
    layout = {
        "xaxis": axis("High less low, a month", percent=True, rangemode="tozero"),
        "yaxis": named_rows(sorts["characteristic"].to_list()),
        "height": 110 + 20 * len(sorts),
        "showlegend": True,
    }
    note = f"Before costs, with 95% intervals for one test at a time.{_chosen(found, ROWS)}"
    return Figure(f"Decile spreads, {view_name(found.view)}", note, data, layout)


def deciles(found: Described) -> Figure:
    sorts = strongest(found, LINES)
    bar = {"type": "bar", "name": "Mean", "x": list(range(1, 11)), "marker": {"color": BLUE}}
    data = [
        placed(bar | {"y": values(row)}, place)
        for place, row in enumerate(sorts.select(DECILES).rows())
    ]
    titles = [text(name) for name in sorts["characteristic"]]
    layout = small_multiples(titles, min(3, len(titles)), percent=True) | {"showlegend": False}
    note = f"From the lowest decile to the highest, a month, before costs.{_chosen(found, LINES)}"
    return Figure(f"Each decile's mean excess return, {view_name(found.view)}", note, data, layout)


def _lines(found: Described) -> list[tuple[str, str]]:
    return list(zip(strongest(found, LINES)["characteristic"], PALETTE, strict=False))


def cumulative(found: Described) -> Figure:
    data = []
    for name, colour in _lines(found):
        own = found.spreads.filter(characteristic=name, **found.view._asdict())
        data.append(line(text(name), months(own), own["spread"].cum_sum(), color=colour, width=1.6))
    note = f"The running sum of high less low, before costs.{_chosen(found, LINES)}"
    title = f"Decile spreads over time, {view_name(found.view)}"
    return Figure(title, note, data, over_time("Sum of returns"))


def decay(found: Described) -> Figure:
    data: list[Trace] = []
    for name, colour in _lines(found):
        own = found.decay.filter(characteristic=name)
        trace = line(text(name), own["horizon"].to_list(), own["spread"], color=colour, width=1.6)
        data.append(trace | {"mode": "lines+markers"})
    layout = {
        "xaxis": axis("Months after sorting", dtick=1, showgrid=False),
        "yaxis": axis("High less low", percent=True, rangemode="tozero"),
        "showlegend": True,
    }
    note = f"The mean spread in that one month, before costs.{_chosen(found, LINES)}"
    return Figure(f"How fast the spreads decay, {view_name(found.view)}", note, data, layout)


def correlations(found: Described) -> Figure:
    matrix, count = correlation_matrix(found), len(found.names)
    order = _clustered(matrix) if count > WIDEST_MATRIX else np.arange(count)
    names = [text(found.names[place], longest=200) for place in order]
    trace = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": [values(row) for row in matrix[np.ix_(order, order)].round(2)],
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[0, RED], [0.5, "#ffffff"], [1, BLUE]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "hoverinfo": "x+y+z",
    }
    step = -(-count // NAMED)
    labels = {"tickvals": names[::step], "ticktext": [text(found.names[p]) for p in order[::step]]}
    ticks = axis(type="category", showgrid=False, tickfont={"size": 10}) | labels
    layout = {
        "xaxis": ticks | {"tickangle": -90},
        "yaxis": ticks | {"autorange": "reversed"},
        "height": min(260 + 14 * count, 800),
    }
    note = f"Each month's correlation of ranks, averaged over the months.{ranking(found)}"
    if count > WIDEST_MATRIX:
        note += " Characteristics that are alike, whatever the sign, are put side by side."
    if step > 1:
        note += f" One in {step} is named."
    return Figure("Rank correlations between the characteristics", note, [trace], layout)


def _clustered(correlations: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import leaves_list, linkage

    distances = 1 - np.abs(np.nan_to_num(correlations[np.triu_indices(len(correlations), 1)]))
    return leaves_list(linkage(distances, "average", optimal_ordering=True))


def stocks(found: Described) -> Figure:
    sample = found.sample
    data = [line("Stocks", months(sample), sample["stocks"], color=BLUE, width=1.6)]
    layout = over_time("") | {"yaxis": axis("Stocks", rangemode="tozero"), "showlegend": False}
    return Figure("Stocks in each month", "Those that could be bought as it began.", data, layout)
