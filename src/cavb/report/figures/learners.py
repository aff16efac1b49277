"""Figures of a blend over time: its learners' profits and weights, and its scale."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.figures.style import (
    BLUE,
    INK,
    PALETTE,
    Figure,
    Trace,
    line,
    months,
    over_time,
    text,
)
from cavb.report.selection import LeftOut, learner_months
from cavb.report.tables.learners import split_portfolio
from cavb.report.words import entry_name
from cavb.storage.tables import OTHER, Key


def _lines(rows: pl.DataFrame, value: pl.Expr) -> list[Trace]:
    data = []
    for place, ((name,), own) in enumerate(rows.group_by("learner", maintain_order=True)):
        shade, dash = (INK, "dot") if name == OTHER else (PALETTE[place % len(PALETTE)], "solid")
        series = own.select(value).to_series()
        data.append(line(text(name), months(own), series, color=shade, dash=dash, width=1.8))
    return data


def profits(study: Analysis, key: Key) -> Figure:
    data = _lines(learner_months(study, key), pl.col("profit").cum_sum())
    whole = split_portfolio(study, key)
    note = f"Added up over the months. Together they are the return of {whole} before costs."
    title = f"Each learner's part of the profit of {entry_name(key)}"
    return Figure(title, note, data, over_time("") | {"height": 400})


def weights(study: Analysis, key: Key) -> Figure:
    rows = learner_months(study, key).drop_nulls("weight")
    if rows["weight"].n_unique() == 1:
        raise LeftOut("they are equal in every month")
    data = [trace | {"stackgroup": "all"} for trace in _lines(rows, pl.col("weight"))]
    note = "Each month's come from the learners' forecasts of earlier months alone."
    return Figure(f"Each learner's weight in {entry_name(key)}", note, data, over_time(""))


def scale(study: Analysis, key: Key) -> Figure:
    rows = learner_months(study, key).filter(learner=OTHER)
    layout = over_time("Standard deviation of forecasts")
    layout["showlegend"], layout["yaxis"]["rangemode"] = False, "tozero"
    note = (
        "How far apart the blend puts the stocks' monthly returns. It is the skill shown in "
        "earlier months times the recent dispersion of returns. As it falls towards the cost of "
        "trading, the default portfolio trades less."
    )
    data = [line("Scale", months(rows), rows["scale"], color=BLUE, width=2)]
    return Figure(f"The scale of the forecasts of {entry_name(key)}", note, data, layout)
