"""What all figures share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.results import Results
from cavb.report.figures.overlap import in_sight
from cavb.storage.tables import TRUTH

INK, MUTED, FAINT = "#1c2330", "#66708a", "#e6e9f0"
BLUE, ORANGE, PALE, RED = "#2b62b5", "#e08214", "#b4c3dc", "#c8403c"
PALETTE = (
    *(BLUE, ORANGE, "#23956f", RED, "#8459b3", "#8c613c"),
    *("#d667a9", "#2aa5c4", "#8f9a1e", "#5d6778", "#12396e", "#b8860b"),
)
_DASHES = "solid", "dash", "dashdot", "longdash", "longdashdot"
_AXIS = {
    "gridcolor": FAINT,
    "zerolinecolor": "#aab2c2",
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "colorway": PALETTE,
        "margin": {"l": 10, "r": 20, "t": 10, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hoverlabel": {"namelength": -1},
        # A label that overhangs the side can set Plotly redrawing without end.
        "xaxis": _AXIS | {"automargin": "height"},
        "yaxis": _AXIS,
    }
}
Trace = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    title: str
    note: str
    data: list[Trace]
    layout: dict[str, Any]
    period: str = ""  # If its months are not those of the result that it belongs to.

    @property
    def spec(self) -> dict[str, Any]:
        """What Plotly draws."""
        return {"data": in_sight(self.data, self.layout), "layout": {"height": 320} | self.layout}


def colour(study: Results, model: str) -> str:
    return INK if model == TRUTH else PALETTE[_place(study, model) % len(PALETTE)]


def dash(study: Results, model: str) -> str:
    """Tells apart the lines of models that share a colour."""
    if model == TRUTH:
        return "dot"
    return _DASHES[_place(study, model) // len(PALETTE) % len(_DASHES)]


def _place(study: Results, model: str) -> int:
    return study.metrics["model"].unique(maintain_order=True).to_list().index(model)


def text(name: str, longest: int = 28) -> str:
    """Plotly reads tags and entities in a label, so a user's words are escaped for it too.

    A long name loses its middle, because names that start alike often differ at the end.
    """
    if len(name) > longest:
        end = longest // 3
        name = f"{name[: longest - end - 1]}…{name[-end:]}"
    return escape(name, quote=False)


def values(numbers: Iterable[float | None]) -> list[float | None]:
    """Four significant digits keep the page small. A blank is a gap."""
    return [float(f"{x:.4g}") if x is not None and np.isfinite(x) else None for x in numbers]


def months(table: pl.DataFrame) -> list[str]:
    return table["month"].dt.strftime("%Y-%m").to_list()


def line(name: str, x: Sequence[Any], y: Iterable[float | None], **style: Any) -> Trace:
    return {"type": "scatter", "mode": "lines", "name": name, "x": x, "y": values(y), "line": style}


def axis(title: str = "", percent: bool = False, **options: Any) -> dict[str, Any]:
    formats = {"tickformat": ".3~%", "hoverformat": ".2%"} if percent else {}
    return {"title": {"text": title}} | formats | options


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """An axis with these names from the top down, at 0, 1, 2 and so on."""
    return axis(
        range=[len(names) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
        ticklabelstandoff=6,
        tickvals=list(range(len(names))),
        ticktext=[text(name) for name in names],
    )


def over_time(title: str) -> dict[str, Any]:
    dates = axis(type="date", hoverformat="%Y-%m", showgrid=False)
    return {
        "xaxis": dates,
        "yaxis": axis(title, percent=True),
        "hovermode": "x unified",
        "showlegend": True,
    }


def guide(direction: str, at: float, label: str = "") -> dict[str, Any]:
    """A dotted line across the plot, where `direction`, x or y, has this value."""
    across = "y" if direction == "x" else "x"
    ends = {f"{direction}0": at, f"{direction}1": at, f"{across}0": 0, f"{across}1": 1}
    words = {"text": label, "textposition": "end", "font": {"size": 11, "color": MUTED}}
    style = {"dash": "dot", "width": 1.2, "color": MUTED}
    shape = {"type": "line", "layer": "below", f"{across}ref": "paper"}
    return shape | {"line": style, "label": words} | ends


def small_multiples(titles: Sequence[str], across: int, **y_axis: Any) -> dict[str, Any]:
    """A layout with a plot for each title, which `placed` puts a trace on."""
    down = -(-len(titles) // across)
    grid = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.18, "ygap": 0.36}
    layout: dict[str, Any] = {"grid": grid, "height": 70 + 200 * down}
    for index, title in enumerate(titles):
        layout |= {f"xaxis{_suffix(index)}": axis(title), f"yaxis{_suffix(index)}": axis(**y_axis)}
    return layout


def placed(trace: Trace, index: int) -> Trace:
    """Traces of one name share one entry in the legend, and hide together."""
    axes = {"xaxis": f"x{_suffix(index)}", "yaxis": f"y{_suffix(index)}"}
    return trace | axes | {"legendgroup": trace["name"], "showlegend": index == 0}


def _suffix(index: int) -> str:
    return str(index + 1) if index else ""
