"""One of the report's figures as a Plotly object, which a notebook draws."""

import plotly.graph_objects as go

from cavb.errors import SettingsError
from cavb.evaluation.analysis import Analysis
from cavb.report.contents import EXHIBITS
from cavb.report.entries import factor_counts, k_beside
from cavb.report.exported import chosen_entries
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.selection import LeftOut
from cavb.settings.options import reject_unknown


def notebook_figure(study: Analysis, name: str, model: str | None, k: int | None) -> "go.Figure":
    reject_unknown([name], EXHIBITS, "figure or table")
    exhibit, key = EXHIBITS[name], chosen_entries(study, model, k)[0]
    shown_k = k if k in factor_counts(study) else k_beside(study, key)
    choice = {"study": (), "k": (shown_k,), "entry": (key,)}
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
