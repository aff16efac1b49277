"""What a page's script needs of its tables and figures, kept small."""

import gzip
import json
from base64 import b64encode
from typing import Any

from cavb.report.figures.style import Figure
from cavb.report.render.latex import as_latex
from cavb.report.render.spreadsheet import as_csv
from cavb.report.tables.table import Table


class Store:
    """Collects each table's other forms, and the lists of months that figures share."""

    def __init__(self, period: str) -> None:
        self.period = period
        self.tables: list[dict[str, str]] = []
        self.months: dict[tuple[str, ...], int] = {}

    def table(self, table: Table, name: str) -> int:
        """Keeps a table as CSV, for the clipboard and as LaTeX, and gives its place."""
        latex = as_latex(table, f"tab:{name}", self.period)
        self.tables.append({"csv": as_csv(table), "tabs": as_csv(table, "\t"), "latex": latex})
        return len(self.tables) - 1

    def figure(self, figure: Figure) -> dict[str, Any]:
        """What Plotly draws, with the place of each list of months instead of the list."""
        spec = figure.spec
        return spec | {"data": [trace | self._shared(trace) for trace in spec["data"]]}

    def contents(self) -> dict[str, Any]:
        """All that was kept. The tables are much alike, and shrink to a tenth."""
        packed = gzip.compress(json.dumps(self.tables).encode(), compresslevel=6, mtime=0)
        return {"tables": b64encode(packed).decode(), "months": list(self.months)}

    def _shared(self, trace: dict[str, Any]) -> dict[str, int]:
        x = trace.get("x", ())
        if not len(x) or not isinstance(x[0], str):
            return {}
        return {"x": self.months.setdefault(tuple(x), len(self.months))}
