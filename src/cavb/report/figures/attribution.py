"""Figures of where one entry's portfolios got their return and risk, and of their capacity."""

import numpy as np
import polars as pl

from cavb.evaluation.accounts import COSTS
from cavb.evaluation.analysis import Analysis
from cavb.portfolio.attribution import SOURCES
from cavb.report.figures.style import (
    BLUE,
    INK,
    ORANGE,
    PALETTE,
    RED,
    Figure,
    Trace,
    axis,
    guide,
    line,
    months,
    placed,
    small_multiples,
    text,
    values,
)
from cavb.report.figures.trading import shades
from cavb.report.selection import NOT_REOPTIMISED, attributed, by_portfolio, rows_of, with_impact
from cavb.report.words import entry_name
from cavb.storage.tables import Key, in_view

_SHADES = dict(zip(SOURCES, (PALETTE[4], ORANGE, BLUE, PALETTE[2]), strict=True))
_AGAINST_AUM = {"mean": "benchmark_return", "sharpe": "benchmark_sharpe"}


def cumulative(study: Analysis, key: Key) -> Figure:
    found = by_portfolio(study, key, attributed(study, study.attribution, key))
    data = []
    for index, (_, own) in enumerate(found):
        parts = {source.capitalize(): (own[source], shade) for source, shade in _SHADES.items()}
        parts["Costs"] = own.select(COSTS).sum_horizontal(), RED
        parts["Their sum"] = own["net"] - own["benchmark"], INK
        data += [
            placed(line(name, months(own), part.cum_sum(), color=shade, width=1.6), index)
            for name, (part, shade) in parts.items()
        ]
    note = "Monthly returns, added up. Their sum is the net return, less any benchmark's."
    return _over_time(f"The sources of return of {entry_name(key)}", note, data, found)


def risk(study: Analysis, key: Key) -> Figure:
    found = by_portfolio(study, key, attributed(study, study.risk_attribution, key))
    earned = dict(by_portfolio(study, key, attributed(study, study.attribution, key)))
    data = []
    for index, (name, own) in enumerate(found):
        realised = earned[name].select(SOURCES).sum_horizontal().rolling_std(12)
        lines = {"Forecast": (own["risk"], BLUE), "Realised in 12 months": (realised, ORANGE)}
        data += [
            placed(line(label, months(own), monthly * 12**0.5, color=shade, width=1.6), index)
            for label, (monthly, shade) in lines.items()
        ]
    note = "For a year: the tracking error where there is a benchmark, and else the volatility."
    title = f"Forecast and realised risk of {entry_name(key)}"
    return _over_time(title, note, data, found, rangemode="tozero")


def _over_time(
    title: str, note: str, data: list[Trace], plots: list[tuple[str, pl.DataFrame]], **y_axis: str
) -> Figure:
    names = [text(name, 40) for name, _ in plots]
    layout = small_multiples(names, 2 if len(names) in (2, 4) else 3, percent=True, **y_axis)
    dates = {"type": "date", "hoverformat": "%Y-%m", "showgrid": False}
    layout |= {name: each | dates for name, each in layout.items() if name.startswith("xaxis")}
    return Figure(title, note, data, layout | {"hovermode": "x unified", "showlegend": True})


def against_aum(study: Analysis, key: Key) -> Figure:
    found, colours = with_impact(study, study.aum_curves, key), shades(study, key)
    layout = small_multiples(["AUM"] * 2, 2) | {"height": 380, "hovermode": "x unified"}
    markets = in_view(rows_of(study.benchmarks, key), study.manifest["settings"])
    aum, data = values(found["aum"].unique(maintain_order=True)), []
    for index, (column, of_market) in enumerate(_AGAINST_AUM.items()):
        for name, own in by_portfolio(study, key, found):
            data.append(placed(line(text(name, 40), aum, own[column], color=colours[name]), index))
        for name, own in by_portfolio(study, key, markets):
            level, style = (
                own[of_market].to_list() * len(aum),
                {"color": colours[name], "dash": "dot"},
            )
            data.append(placed(line(f"{text(name, 40)}: benchmark", aum, level, **style), index))
    layout |= {
        **dict.fromkeys(["xaxis", "xaxis2"], axis("AUM", type="log", exponentformat="B", dtick=1)),
        "yaxis": axis("Net return a year", percent=True, range=_view(data, "y", 0.05)),
        "yaxis2": axis("Sharpe ratio", hoverformat=".2f", range=_view(data, "y2", 0.5)),
    }
    note = f"AUM is in the currency of the volumes. {NOT_REOPTIMISED}"
    if own_aum := study.manifest["settings"].get("aum"):
        layout["shapes"] = [
            guide("x", own_aum) | {"xref": f"x{end}", "yref": f"y{end} domain"} for end in ("", "2")
        ]
        note += " The upright line is the study's own AUM."
    return Figure(f"Net return against AUM, for {entry_name(key)}", note, data, layout)


def _view(data: list[Trace], y_axis: str, least: float) -> list[float | None]:
    """A range with each curve's start in it. Their ends fall far enough to flatten all else."""
    starts = np.array([trace["y"][0] or 0 for trace in data if trace["yaxis"] == y_axis])
    reach = max(np.abs(starts).max(), least)
    return values([min(starts.min(), 0) - reach / 2, max(starts.max(), 0) + reach / 10])
