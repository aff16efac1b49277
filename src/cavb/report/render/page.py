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
from cavb.report.cost_words import costs_charged, how_often, rebalancing
from cavb.report.entries import best_first, entries, factor_counts, k_beside
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.summary.description import describe, model_descriptions
from cavb.report.summary.verdict import verdict
from cavb.report.summary.warnings import warnings
from cavb.report.tables.scores import study_tables
from cavb.report.words import has_no_k, model_name, weighting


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
    keys, best = entries(study), best_first(study)[0]
    page = (
        _templates()
        .get_template("report.html")
        .render(
            _summary(study),
            study=study,
            manifest=manifest,
            description=describe(manifest),
            trading=f"{weighting(settings)}, at {costs_charged(study)}{rebalancing(settings)}",
            how_often=how_often(settings.get("rebalance_months", 1)),
            rescored=any(
                study.as_run.get(n) != settings[n] for n in settings if n != "factor_file"
            ),
            sections=SECTIONS,
            models={name: model_name(name) for name, _ in keys},
            descriptions=model_descriptions(study),
            factors=factor_counts(study),
            opening={"model": best[0], "k": k_beside(study, best)},
            page={
                "template": TEMPLATE,
                "fixed": {key[0]: key[1] for key in keys if has_no_k(key)},
            },
            settings=json.dumps(settings, indent=2, ensure_ascii=False),
            plotly=Markup(get_plotlyjs()),
        )
    )
    with output.writing() as partial:
        partial.write_text(page, encoding="utf-8")
