"""One of the report's figures as a Plotly object, which a notebook draws."""

import plotly.graph_objects as go

from cavb.errors import SettingsError
from cavb.evaluation.analysis import Analysis
from cavb.report.contents import EXHIBITS
from cavb.report.entries import best_first, factor_counts, k_beside
from cavb.report.figures.style import TEMPLATE, Figure
from cavb.report.selection import LeftOut
from cavb.report.words import has_no_k
from cavb.settings.options import reject_unknown
from cavb.storage.tables import Key


def notebook_figure(study: Analysis, name: str, model: str | None, k: int | None) -> "go.Figure":
    reject_unknown([name], EXHIBITS, "figure or table")
    exhibit, key = EXHIBITS[name], _entry(study, model, k)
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


def _entry(study: Analysis, model: str | None, k: int | None) -> Key:
    """The best of those asked for. A model that has no K is the same at each of the study's."""
    keys, factors = best_first(study), factor_counts(study)
    if model is not None:
        reject_unknown([model], dict(keys), "model of this study")
    for key in keys:
        at_any_k = model is not None and has_no_k(key) and k in factors
        if model in (None, key[0]) and (k in (None, key[1]) or at_any_k):
            return key
    remedy = f"Choose from: {', '.join(map(str, factors))}." if factors else "Leave k out."
    raise SettingsError(f"This study has no K={k}{f' for {model}' if model else ''}.\n{remedy}")
