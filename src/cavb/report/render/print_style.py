"""The page's figures, restyled for a narrow column and for print without colour."""

from math import ceil
from typing import Any, cast

from cavb.report.figures.style import TEMPLATE, Figure, Trace

PIXELS_AN_INCH = 96
# In inches: the page of a plain `article`, less a caption.
_TALLEST = 5.8
# Eleven pixels are 8.25 points.
_FONT = {"family": "Helvetica, Arial, Liberation Sans, sans-serif", "size": 11, "color": "black"}
# Dots are left out, because the notes give them meanings of their own.
_DASHES = ("solid", "6px,2px", "8px,2px,2px,2px", "3px,2px")
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "triangle-down", "star", "cross")
_PATTERNS = ("", "/", ".", "\\", "x")
# More lines than this cannot be told apart, nor their names fitted in.
_MOST_LINES = 12
_GREY = {"color": "#c4c4c4", "width": 0.6}


def for_print(figure: Figure, width: float) -> dict[str, Any]:
    """Plotly's description of the figure, `width` inches wide."""
    pixels, style = round(width * PIXELS_AN_INCH), cast(dict[str, Any], TEMPLATE["layout"])
    layout, data = _narrowed(figure.spec["layout"], pixels), _told_apart(_fewer(figure.data))
    axis = {"title": {"standoff": 6, "font": _FONT}}
    crowded = {"nticks": 3, "tickangle": 0} if layout.get("grid", {}).get("columns", 1) > 1 else {}
    style = style | {
        "font": _FONT,
        "legend": style["legend"] | {"itemwidth": 36, "maxheight": 0.6},
        "xaxis": style["xaxis"] | axis | crowded,
        "yaxis": style["yaxis"] | axis,
    }
    names = {each["name"] for each in data if each.get("name") and each.get("showlegend", True)}
    # A name takes about 7 pixels a letter beside its sample, and a line of names 19.
    across = max(pixels // (60 + 7 * max(map(len, names), default=0)), 1)
    legend = 19 * ceil(len(names) / across) * layout.get("showlegend", True)
    height = min(max(0.8 * layout["height"], 170) + legend, _TALLEST * PIXELS_AN_INCH)
    if len(layout.get("yaxis", {}).get("ticktext", ())) > height / 14:
        style["yaxis"] |= {"tickfont": {"size": 9}}  # Or the rows' names would overlap.
    size = {"template": TEMPLATE | {"layout": style}, "width": pixels, "height": round(height)}
    return {"data": data, "layout": layout | size}


def _narrowed(layout: dict[str, Any], pixels: int) -> dict[str, Any]:
    """Plots side by side get room for the labels between them, or else go one under another."""
    if (grid := layout.get("grid", {})).get("columns", 1) == 1:
        return layout
    across, down = grid["columns"], grid["rows"]
    fewer = 1 if "ticktext" in layout.get("yaxis2", {}) else min(across, pixels // 140)
    rows = ceil(across * down / fewer)
    grid = grid | {"columns": fewer, "rows": rows, "xgap": 0.33, "ygap": 0.42}
    return layout | {"grid": grid, "height": layout["height"] * rows / down}


def _fewer(traces: list[Trace]) -> list[Trace]:
    """With too many lines, the later ones are thin and grey, behind the rest and under one name."""
    lines = [each for each in traces if each.get("mode") == "lines" and "stackgroup" not in each]
    names = list(dict.fromkeys(each.get("name") for each in lines))
    if len(names) <= _MOST_LINES:
        return traces
    rest = [each for each in lines if each.get("name") in names[_MOST_LINES - 1 :]]
    grey = {"name": f"{len(names) - _MOST_LINES + 1} others", "line": _GREY, "legendrank": 10_000}
    behind = [each | grey | {"showlegend": not index} for index, each in enumerate(rest)]
    return behind + [each for each in traces if each not in rest]


def _told_apart(traces: list[Trace]) -> list[Trace]:
    """Series that differ only in colour get dashes, symbols or hatching of their own."""
    seen: dict[str, list[str]] = {"lines": [], "markers": [], "bar": []}
    restyled = []
    for trace in traces:
        if trace.get("type") == "heatmap" and trace.get("zmin", 0) < 0:
            trace = trace | {"colorscale": "Cividis"}  # In grey, red and blue would look alike.
        kind = "bar" if trace.get("type") == "bar" else trace.get("mode", "").partition("+")[0]
        name, line, marker = trace.get("name"), trace.get("line", {}), trace.get("marker", {})
        is_set = line.get("dash") == "dot" or "symbol" in marker or "fill" in trace or line == _GREY
        alone = trace.get("showlegend") is False and name not in seen.get(kind, ())
        if kind not in seen or not name or is_set or alone:
            restyled.append(trace)
            continue
        seen[kind] += [] if name in seen[kind] else [name]
        place = seen[kind].index(name)
        pattern = {"shape": _PATTERNS[place % len(_PATTERNS)], "size": 4, "solidity": 0.5}
        if kind == "bar":
            own: Trace = {"marker": marker | {"pattern": pattern}}
        elif "stackgroup" in trace:
            own = {"fillpattern": pattern}
        elif kind == "markers":
            own = {"marker": marker | {"symbol": _SYMBOLS[place % len(_SYMBOLS)]}}
        else:
            own = {"line": line | {"dash": _DASHES[place % len(_DASHES)], "width": 1.3}}
            if place >= len(_DASHES):
                symbol = _SYMBOLS[(place - len(_DASHES)) % len(_SYMBOLS)]
                marker = marker | {"symbol": symbol, "size": 6, "maxdisplayed": 8}
                own |= {"mode": "lines+markers", "marker": marker}
        restyled.append(trace | own)
    return restyled
