"""The report: one HTML file that opens offline. Jinja escapes all text that goes into it."""

import json
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from cavb.files import write_atomically
from cavb.report.figures import cumulative_returns
from cavb.report.sentences import describe, doubts
from cavb.report.tables import study_tables
from cavb.study.results import Results

_PORTFOLIOS = {"long_short": "Long-short", "long_only": "Long-only"}


@cache
def _templates() -> Environment:
    loader = PackageLoader("cavb.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def tables_html(results: Results) -> str:
    template = _templates().get_template("tables.html")
    return template.render(tables=study_tables(results), doubts=doubts(results))


def write_report(results: Results, path: Path) -> None:
    manifest = results.manifest
    page = (
        _templates()
        .get_template("report.html")
        .render(
            manifest=manifest,
            description=describe(manifest),
            tables=study_tables(results),
            doubts=doubts(results),
            figures={
                title: cumulative_returns(results, portfolio).to_plotly_json()
                for portfolio, title in _PORTFOLIOS.items()
            },
            settings=json.dumps(manifest["settings"], indent=2, ensure_ascii=False),
            plotly=Markup(get_plotlyjs()),
        )
    )
    with write_atomically(path) as partial:
        partial.write_text(page, encoding="utf-8")
