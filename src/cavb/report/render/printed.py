"""Figures as files for print: the page's own, restyled, and drawn by Kaleido in one browser."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from cavb.errors import CavbError, require
from cavb.report.figures.style import TEMPLATE, Figure, Trace
from cavb.report.render.latex import caption, with_macros
from cavb.settings.options import reject_unknown

FORMATS = ("pdf", "svg", "png")
# In inches: the line of a plain `article`, and its page less a caption.
WIDTH, _TALLEST = 4.75, 5.8
_PIXELS_AN_INCH, _DPI = 96, 300
# Eleven pixels are 8.25 points.
_FONT = {"family": "Helvetica, Arial, Liberation Sans, sans-serif", "size": 11, "color": "black"}
# Dots are left out, because the notes give them meanings of their own.
_DASHES = ("solid", "6px,2px", "8px,2px,2px,2px", "3px,2px")
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "triangle-down", "star", "cross")
# The folder of the file that LaTeX is reading.
HERE = r"\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi "
_PATTERNS = ("", "/", ".", "\\", "x")


def check_format(format: str, width: float) -> None:
    reject_unknown([format], FORMATS, "format for figures")
    require(
        isinstance(width, int | float) and 2.5 <= width <= 12,
        f"A figure cannot be {width!r} inches wide.\nGive a width from 2.5 to 12, such as 3.3.",
    )


def drawn(figures: Mapping[str, Figure], format: str, width: float) -> dict[str, bytes]:
    """Each figure's file. Nothing is fetched from the network."""
    import kaleido
    from kaleido.errors import ChromeNotFoundError

    options = {"format": format, "scale": _DPI / _PIXELS_AN_INCH if format == "png" else 1}
    with TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{index}.{format}") for index, name in enumerate(figures)}
        jobs: list[Any] = [
            {"fig": for_print(figure, width), "path": paths[name], "opts": options}
            for name, figure in figures.items()
        ]
        try:
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
        except Exception as error:  # The browser fails in many ways, which share no class.
            missing = isinstance(error, ChromeNotFoundError)
            why = "none was found" if missing else f"it failed ({type(error).__name__})"
            raise CavbError(
                f"Figures are drawn by Chrome or Chromium, and {why}.\nInstall one, as with "
                "`apt install chromium` or `kaleido_get_chrome`, or name its program in the "
                "environment variable BROWSER_PATH."
            ) from error
        files = {name: path.read_bytes() for name, path in paths.items()}
    return {name: _with_dpi(file) for name, file in files.items()} if format == "png" else files


def for_print(figure: Figure, width: float) -> dict[str, Any]:
    """Plotly's description of the figure, `width` inches wide and readable without colour."""
    layout, style = figure.spec["layout"], cast(dict[str, Any], TEMPLATE["layout"])
    across = layout.get("grid", {}).get("columns", 1)
    axis = style["xaxis"] | {"title": {"standoff": 6, "font": _FONT}, "ticklabelstandoff": 3}
    style = style | {
        "font": _FONT,
        "legend": style["legend"] | {"itemwidth": 36, "maxheight": 0.6},
        "xaxis": axis | ({"nticks": 3, "tickangle": 0} if across > 1 else {}),
        "yaxis": axis,
    }
    changes = {
        "template": TEMPLATE | {"layout": style},
        "width": round(width * _PIXELS_AN_INCH),
        "height": round(min(0.9 * layout["height"], _TALLEST * _PIXELS_AN_INCH)),
    }
    if across > 1:  # Plots side by side need more of a narrow figure for the labels between them.
        changes["grid"] = layout["grid"] | {"xgap": 0.33}
    return {"data": _told_apart(figure.spec["data"]), "layout": layout | changes}


def figure_latex(figure: Figure, file: str, width: float, label: str, period: str) -> str:
    """A float that finds the `file` beside itself, from wherever it is input."""
    heading, rest = caption(figure.title, figure.period or period, figure.note, label)
    package, command = ("svg", "svg") if file.endswith(".svg") else ("graphicx", "graphics")
    size = rf"\ifdim {width:g}in>\linewidth \linewidth\else {width:g}in\fi"
    picture = rf"\include{command}[width={size}]{{{HERE}{file}}}"
    return with_macros(
        [
            rf"% Needs \usepackage{{{package}}}",
            *(r"\begin{figure}[!htbp]", rf"{{\centering{picture}\par}}"),
            *(heading, rest, r"\end{figure}"),
        ]
    )


def _told_apart(traces: list[Trace]) -> list[Trace]:
    """Series that differ only in colour get dashes, symbols or hatching of their own."""
    seen: dict[str, list[str]] = {"lines": [], "markers": [], "bar": []}
    restyled = []
    for trace in traces:
        kind = "bar" if trace.get("type") == "bar" else trace.get("mode", "").partition("+")[0]
        name, line, marker = trace.get("name"), trace.get("line", {}), trace.get("marker", {})
        is_set = line.get("dash") == "dot" or "symbol" in marker or trace.get("fill")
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


def _with_dpi(png: bytes) -> bytes:
    """With the chunk that tells a publisher its resolution, after the 33 bytes of its header."""
    dots_a_metre = round(_DPI / 0.0254)
    chunk = b"pHYs" + struct.pack(">IIB", dots_a_metre, dots_a_metre, 1)
    return png[:33] + struct.pack(">I", 9) + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]
