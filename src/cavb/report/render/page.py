"""The report: one HTML file that opens offline. Jinja escapes all text that goes into it."""

import json
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from cavb.evaluation.analysis import Analysis
from cavb.files import Output
from cavb.report.contents import SECTIONS
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.summary.description import describe
from cavb.report.summary.verdict import verdict
from cavb.report.summary.warnings import warnings
from cavb.report.tables.scores import study_tables
from cavb.report.words import is_outside, model_name, weighting


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("cavb.report.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.tests["figure"] = lambda shown: isinstance(shown, Figure)
    return templates


def _summary(study: Analysis) -> dict[str, Any]:
    return {
        "verdict": verdict(study),
        "warnings": warnings(study),
        "tables": study_tables(study).values(),
    }


def notebook_html(study: Analysis) -> str:
    return _templates().get_template("notebook.html").render(_summary(study))


def write_report(study: Analysis, output: Output) -> None:
    manifest, settings = study.manifest, study.manifest["settings"]
    entries = study.metrics.select("model", "k").rows()
    factors = sorted(set(settings["factors"]))
    model, k = next((key for key, _ in study.standings("total_r2")), entries[0])
    page = (
        _templates()
        .get_template("report.html")
        .render(
            _summary(study),
            study=study,
            manifest=manifest,
            description=describe(manifest),
            trading=f"{weighting(settings)}, at {settings['cost_bps']:g} bps",
            rescored=any(
                study.as_run[n] != settings[n] for n in ("cost_bps", "weighting", "microcaps")
            ),
            sections=SECTIONS,
            models={name: model_name(name) for name, _ in entries},
            factors=factors,
            opening={"model": model, "k": k if k in factors else factors[-1]},
            page={
                "template": TEMPLATE,
                "fixed": {key[0]: key[1] for key in entries if is_outside(key)},
            },
            settings=json.dumps(settings, indent=2, ensure_ascii=False),
            plotly=Markup(get_plotlyjs()),
        )
    )
    with output.writing() as partial:
        partial.write_text(page, encoding="utf-8")
