"""Keeps a line in sight where another runs on top of it."""

from collections import defaultdict
from typing import Any

import numpy as np

# Lines coincide if they are this near, as a share of the plot's height, for this much of their way.
_NEAR, _OFTEN = 0.005, 1 / 3
# In pixels: Plotly's usual width, what each line on top adds to it, and the most that all add.
_WIDTH, _WIDER, _WIDEST = 2, 3, 9


def in_sight(data: list[dict[str, Any]], layout: dict[str, Any]) -> list[dict[str, Any]]:
    """The traces, with each line wider and paler than those that would cover it."""
    plots, scales = defaultdict(list), defaultdict[str, list[float]](list)
    for place, trace in enumerate(data):
        if trace.get("mode") == "lines" and "stackgroup" not in trace and len(trace["x"]) > 1:
            plots[_y_axis(trace), tuple(trace["x"])].append(place)
            scales[_scale(layout, _y_axis(trace))] += [y for y in trace["y"] if y is not None]
    shown = list(data)
    for (axis, _), places in plots.items():
        scale = _scale(layout, axis)
        if len(places) < 2 or not scales[scale]:
            continue
        ends = _options(layout, scale).get("range") or (min(scales[scale]), max(scales[scale]))
        lines = np.array([data[place]["y"] for place in places], float)
        depths = _depths(lines, _NEAR * abs(ends[1] - ends[0]))
        for place, depth in zip(places, depths, strict=True):
            if depth:
                style = data[place].get("line", {})
                width = style.get("width", _WIDTH) + depth * min(_WIDER, _WIDEST / max(depths))
                style = style | {"width": round(width, 1)}
                shown[place] = data[place] | {"line": style, "opacity": 0.6}
    return shown


def _depths(lines: np.ndarray, near: float) -> list[int]:
    """How many lines lie on each. Later ones are drawn on top."""
    meet = np.abs(lines[:, None] - lines) <= near
    covers = (meet[..., 1:] & meet[..., :-1]).mean(axis=-1) > _OFTEN
    depths = [0] * len(lines)
    for lower in reversed(range(len(lines))):
        above = [depths[upper] for upper in range(lower + 1, len(lines)) if covers[lower, upper]]
        depths[lower] = 1 + max(above, default=-1)
    return depths


def _y_axis(trace: dict[str, Any]) -> str:
    return str(trace.get("yaxis", "y"))


def _options(layout: dict[str, Any], axis: str) -> dict[str, Any]:
    return dict(layout.get(f"yaxis{axis[1:]}", {}))


def _scale(layout: dict[str, Any], axis: str) -> str:
    """The axis whose range this one has."""
    return str(_options(layout, axis).get("matches", axis))
