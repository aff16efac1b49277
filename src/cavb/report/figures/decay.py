"""The figure of how fast an entry's forecasts lose their value."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.figures.style import BLUE, MUTED, Figure, Trace, axis, line, placed, values
from cavb.report.selection import decay_rows
from cavb.report.tables.decay import half_life_words
from cavb.report.words import entry_name
from cavb.storage.tables import Key

_PLOTS = {
    "correlation": "Rank correlation",
    "spread": "Decile spread",
    "autocorrelation": "Autocorrelation",
}


def decay(study: Analysis, key: Key) -> Figure:
    horizons = decay_rows(study, key)
    data = [placed(_points(horizons, column), place) for place, column in enumerate(_PLOTS)]
    layout = {
        "grid": {"rows": len(_PLOTS), "columns": 1, "pattern": "independent", "ygap": 0.22},
        "height": 460,
        "showlegend": False,
    }
    for end, (column, name) in zip(("", "2", "3"), _PLOTS.items(), strict=True):
        layout[f"xaxis{end}"] = axis("Months ahead" if end == "3" else "", dtick=1, showgrid=False)
        layout[f"yaxis{end}"] = axis(name, percent=column == "spread", rangemode="tozero")
    note = half_life_words(horizons)
    if horizons["correlation_error"].count():
        note += " The bars reach two standard errors each way."
    return Figure(f"How fast the forecasts of {entry_name(key)} decay", note, data, layout)


def _points(horizons: pl.DataFrame, column: str) -> Trace:
    months = horizons["horizon"].to_list()
    bars = {"array": values(2 * horizons[f"{column}_error"]), "color": MUTED, "thickness": 1}
    trace = line(_PLOTS[column], months, horizons[column], color=BLUE, width=2)
    return trace | {"mode": "lines+markers", "error_y": bars}
