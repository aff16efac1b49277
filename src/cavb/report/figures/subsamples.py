"""The figure of one entry's scores in every period, size and sector."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import get_args

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.cost_words import costs_charged
from cavb.report.figures.style import (
    BLUE,
    INK,
    ORANGE,
    PALETTE,
    Figure,
    Trace,
    named_rows,
    placed,
    small_multiples,
    text,
    values,
)
from cavb.report.selection import LeftOut, rows_of
from cavb.report.tables.subsamples import By, grouped
from cavb.report.words import entry_name, weighting
from cavb.storage.tables import Key

PLOTS = {"rank_correlation": "Rank correlation", "sharpe_long_short": "Net long-short Sharpe ratio"}
_COLOURS = {"All": INK, "By period": BLUE, "By size": ORANGE, "By sector": PALETTE[2]}


def subsamples(study: Analysis, key: Key) -> Figure:
    rows_of(study.rank_correlations, key)
    parts = {"All": rows_of(study.overall, key)}
    for by in get_args(By):
        with suppress(LeftOut):
            parts[f"By {by}"] = rows_of(grouped(study, by), key)
    if len(parts) == 1:
        raise LeftOut("the study has one period, and no sizes or sectors")
    note = (
        "Each line is a 95% interval; a dot alone has too few months for one. The deciles are "
        "formed within each group that has stocks enough: "
        f"{weighting(study.manifest['settings'])}, after costs of {costs_charged(study)}."
    )
    title = f"Where the forecasts of {entry_name(key)} worked"
    return interval_plots(title, note, parts, [_COLOURS[name] for name in parts])


def interval_plots(
    title: str, note: str, parts: Mapping[str, pl.DataFrame], colours: Sequence[str]
) -> Figure:
    """A plot for each score, with a row for each `group` of each part, and a colour for a part."""
    data, names = [], list[str]()
    for (name, rows), colour in zip(parts.items(), colours, strict=True):
        groups = rows.select("group").unique(maintain_order=True).with_row_index("y", len(names))
        for place, score in enumerate(PLOTS):
            own = groups.join(rows.filter(score=score), "group", maintain_order="left")
            data.append(placed(_dots(name, own, colour), place))
        names += groups["group"].to_list()
    layout = small_multiples(list(PLOTS.values()), len(PLOTS))
    for axis in [name for name in layout if name.startswith("yaxis")]:
        layout[axis] = named_rows(names)
        layout[axis.replace("y", "x", 1)]["rangemode"] = "tozero"
    layout["grid"]["xgap"] = 0.34  # The second plot has the rows' names too.
    return Figure(title, note, data, layout | {"height": 110 + 24 * len(names)})


def _dots(name: str, rows: pl.DataFrame, colour: str) -> Trace:
    reach = {
        "array": values(rows["high"] - rows["estimate"]),
        "arrayminus": values(rows["estimate"] - rows["low"]),
    }
    return {
        "type": "scatter",
        "mode": "markers",
        "name": text(name),
        "x": values(rows["estimate"]),
        "y": rows["y"].to_list(),
        "error_x": reach | {"color": colour, "thickness": 1, "width": 0},
        "marker": {"color": colour, "size": 8},
        "hoverinfo": "x+y",
    }
