"""Figures as files for print: the page's own, drawn by Kaleido in one browser."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cavb.errors import CavbError, require
from cavb.report.figures.style import Figure
from cavb.report.render.latex import caption, with_macros
from cavb.report.render.print_style import PIXELS_AN_INCH, for_print
from cavb.settings.options import reject_unknown

FORMATS = ("pdf", "svg", "png")
_DPI = 300
# The folder of the file that LaTeX is reading.
HERE = r"\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi "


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

    options = {"format": format, "scale": _DPI / PIXELS_AN_INCH if format == "png" else 1}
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


def _with_dpi(png: bytes) -> bytes:
    """With the chunk that tells a publisher its resolution, after the 33 bytes of its header."""
    dots_a_metre = round(_DPI / 0.0254)
    chunk = b"pHYs" + struct.pack(">IIB", dots_a_metre, dots_a_metre, 1)
    return png[:33] + struct.pack(">I", 9) + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]
