"""Figures of what one entry's fits learned."""

from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.figures.style import (
    BLUE,
    ORANGE,
    PALETTE,
    Figure,
    Trace,
    axis,
    line,
    months,
    named_rows,
    over_time,
    placed,
    small_multiples,
    text,
    values,
)
from cavb.report.selection import LeftOut, factor_returns, importance_shares, rows_of
from cavb.report.words import entry_name, number
from cavb.storage.tables import Key

_SHOWN, _CURVES = 12, 6
_MOVED = {"fitted": "fitted returns", "forecast": "forecasts"}


def _bars(table: pl.DataFrame, series: dict[str, str]) -> tuple[list[Trace], dict[str, Any]]:
    names = table["characteristic"].to_list()
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": values(table[column]),
            "y": list(range(len(names))),
            "marker": {"color": shade},
        }
        for (column, name), shade in zip(series.items(), (BLUE, ORANGE), strict=False)
    ]
    return data, {"xaxis": axis(percent=True), "yaxis": named_rows(names), "height": 360}


def importance(study: Analysis, key: Key) -> Figure:
    shares, series = importance_shares(study, key)
    leading = shares.top_k(_SHOWN, by=pl.max_horizontal(*series))
    leading = leading.sort(*series, "characteristic", descending=True)
    note = (
        "How far predictions move when a characteristic is set to its median, as a share of the "
        f"mean squared change for all {len(shares)}. Two that nearly copy each other may split "
        "the credit, or both look large because they cancel."
    )
    return Figure(f"What matters to {entry_name(key)}", note, *_bars(leading, series))


def attention(study: Analysis, key: Key) -> Figure:
    weights = rows_of(study.attention, key, "this model has no attention weights")
    means = weights.group_by("characteristic", maintain_order=True).agg(pl.col("weight").mean())
    leading = means.sort("weight", descending=True, maintain_order=True).head(_SHOWN)
    note = (
        f"The largest of {len(means)} weights, averaged over training rows, seeds and windows. "
        "attention.csv has each window's."
    )
    return Figure(
        f"The attention of {entry_name(key)}", note, *_bars(leading, {"weight": "Attention"})
    )


def _curves(study: Analysis, key: Key, share: str) -> tuple[pl.DataFrame, str]:
    """The curves of the characteristics with the largest `share` of importance, in that order,
    and a sentence on any of those for which the study has none."""
    factor_returns(study, key)  # Leaves out a model that has no factors.
    shares = importance_shares(study, key)[0].filter(pl.col(share) > 0)
    ranked = shares.sort(share, descending=True, maintain_order=True)["characteristic"].to_list()
    curves = rows_of(study.loadings, key, "no characteristic varies among the stocks probed")
    kept = curves.partition_by("characteristic", as_dict=True)
    shown = [kept[name,] for name in ranked if (name,) in kept][:_CURVES]
    if not shown:
        raise LeftOut(f"no characteristic moves this model's {_MOVED[share]}")
    note = f"These matter most to its {_MOVED[share]}"
    if lacking := [name for name in ranked[:_CURVES] if (name,) not in kept]:
        note += f", but for {', '.join(lacking)}, of which the study kept no curve"
    return pl.concat(shown), f"{note}."


def forecast_curves(study: Analysis, key: Key) -> Figure:
    curves, chosen = _curves(study, key, "forecast")
    curves = curves.filter(factor=1)
    data = [
        line(text(name), values(own["rank"]), own["forecast"] - own["forecast"].mean(), width=2)
        for (name,), own in curves.group_by("characteristic", maintain_order=True)
    ]
    layout = {
        "xaxis": axis("Rank, from lowest to highest"),
        "yaxis": axis("Forecast a month, less its mean", percent=True),
        "height": 360,
        "showlegend": True,
    }
    note = "The mean forecast if every stock had this rank and kept its other characteristics."
    title = f"How the forecasts of {entry_name(key)} vary with the characteristics"
    return Figure(title, f"{chosen} {note}", data, layout)


def loadings(study: Analysis, key: Key) -> Figure:
    curves, chosen = _curves(study, key, "fitted")
    names = curves["characteristic"].unique(maintain_order=True).to_list()
    data = [
        placed(
            line(
                f"Factor {factor}",
                values(own["rank"]),
                own["loading"],
                color=PALETTE[(factor - 1) % len(PALETTE)],
            ),
            names.index(name),
        )
        for (name, factor), own in curves.group_by("characteristic", "factor", maintain_order=True)
    ]
    layout = small_multiples([text(name) for name in names], 3, matches="y") | {"showlegend": True}
    layout["yaxis"] = axis()
    note = (
        "Each factor's mean loading as a characteristic's rank goes from lowest to highest, over "
        "all windows. Loadings are scaled to a mean square of one."
    )
    title = f"How the loadings of {entry_name(key)} vary with the characteristics"
    return Figure(title, f"{chosen} {note}", data, layout)


def factors(study: Analysis, key: Key) -> Figure:
    data = []
    for (factor,), own in factor_returns(study, key).group_by("factor", maintain_order=True):
        match = own.select(pl.col("match").mean()).item()
        name = f"Factor {factor}" + ("" if match is None else f" ({number(match)})")
        data.append(line(name, months(own), own["value"].cum_sum(), width=1.8))
    note = (
        "Added up over the test months. The first window's factors are ordered by how much they "
        "move fitted returns, and each refit's are rotated to match the last one's. In brackets "
        "is their mean correlation with those: near 1, a factor keeps its meaning."
    )
    title = f"Factor returns of {entry_name(key)}, aligned across refits"
    return Figure(title, note, data, over_time(""))
