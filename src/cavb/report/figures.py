"""The report's figures."""

import plotly.graph_objects as go
import polars as pl
from plotly.colors import qualitative

from cavb.report.tables import display_name
from cavb.study.results import Results
from cavb.study.run import TRUTH


def cumulative_returns(results: Results, portfolio: str) -> go.Figure:
    """Monthly excess returns after costs, added up. A menu chooses K if there are several."""
    returns = results.portfolios.filter(portfolio=portfolio)
    models = results.metrics["model"].unique(maintain_order=True).to_list()
    factors = sorted(set(results.manifest["settings"]["factors"]))
    figure, shown_at = go.Figure(), []
    for (model, k), series in returns.group_by("model", "k", maintain_order=True):
        colour = qualitative.D3[models.index(model) % len(qualitative.D3)]
        shown_at.append(factors if model == TRUTH else [k])
        figure.add_scatter(
            x=series["month"].cast(pl.String).to_list(),
            y=series["net"].cum_sum().round(5).to_list(),
            name=display_name(str(model)),
            mode="lines",
            line={"color": "#222", "dash": "dot"} if model == TRUTH else {"color": colour},
            visible=factors[-1] in shown_at[-1],
        )
    buttons = [
        {
            "label": f"K={k}",
            "method": "restyle",
            "args": [{"visible": [k in at for at in shown_at]}],
        }
        for k in factors
    ]
    menu = {"buttons": buttons, "active": len(factors) - 1, "type": "buttons", "direction": "right"}
    return figure.update_layout(
        template="plotly_white",
        height=420,
        margin={"l": 50, "r": 10, "t": 40, "b": 30},
        hovermode="x unified",
        showlegend=True,
        yaxis={"tickformat": ".0%", "hoverformat": ".1%"},
        updatemenus=[menu | {"x": 0, "y": 1.12, "xanchor": "left"}] if len(factors) > 1 else [],
    )
