"""One of the report's figures as a Plotly object, which a notebook draws."""

import plotly.graph_objects as go

from cavb.errors import SettingsError, require
from cavb.evaluation.analysis import Analysis
from cavb.report.contents import EXHIBITS
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.selection import LeftOut
from cavb.report.words import is_outside
from cavb.settings.options import reject_unknown


def notebook_figure(study: Analysis, name: str, model: str | None, k: int | None) -> "go.Figure":
    reject_unknown([name], EXHIBITS, "figure or table")
    exhibit, entries = EXHIBITS[name], study.metrics.select("model", "k").rows()
    if model is not None:
        reject_unknown([model], dict(entries), "model of this study")
    factors = sorted(set(study.manifest["settings"]["factors"]))
    require(k in (None, *factors), f"This study has no K={k}. Choose from: {str(factors)[1:-1]}.")
    key = next(
        key
        for key in (*(key for key, _ in study.standings("total_r2")), *entries)
        if model in (None, key[0]) and (k in (None, key[1]) or (model and is_outside(key)))
    )
    choice = {
        "study": (),
        "k": (k or (factors[-1] if is_outside(key) else key[1]),),
        "entry": (key,),
    }
    try:
        shown = exhibit.shown(study, *choice[exhibit.per])
    except LeftOut as reason:
        raise LeftOut(f"There is no figure {name!r} here: {reason}.") from None
    if not isinstance(shown, Figure):
        raise SettingsError(f"{name!r} is a table. Export it with save_tables.")
    layout = {
        "title": shown.title,
        "margin": {"t": 90},
        "height": shown.spec["layout"]["height"] + 80,
    }
    return (
        go.Figure(shown.spec).update_layout(layout).update_layout(template=TEMPLATE, overwrite=True)
    )
