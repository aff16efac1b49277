"""The figure of assets' mean returns against those that a model's factors predict."""

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.pricing.frames import FACTOR_FILE
from cavb.report.figures.style import (
    BLUE,
    MUTED,
    ORANGE,
    Figure,
    Trace,
    axis,
    line,
    placed,
    small_multiples,
    text,
    values,
)
from cavb.report.pricing_words import ASSET_NAMES, FACTORS_USED, factors_name, priced
from cavb.report.selection import LeftOut
from cavb.report.words import entry_name
from cavb.storage.tables import Key

_PREDICTED = (pl.col("mean") - pl.col("alpha")).alias("predicted")


def realised_against_predicted(study: Analysis, key: Key) -> Figure:
    own = priced(study, study.asset_alphas, key, "it has no assets to price").drop_nulls("alpha")
    if own.is_empty():
        raise LeftOut("the test months are too few for alphas")
    observed = study.asset_alphas.filter(model=FACTOR_FILE[0]).drop_nulls("alpha")
    sets = own["assets"].unique(maintain_order=True).to_list()
    titles = [f"{ASSET_NAMES[name]}: predicted mean a year" for name in sets]
    layout = small_multiples(titles, len(sets), title="Realised mean a year", percent=True)
    data = []
    for place, (name, title) in enumerate(zip(sets, titles, strict=True)):
        shown = pl.concat([observed, own]).filter(assets=name).with_columns(_PREDICTED)
        means = shown["mean", "predicted"].to_numpy()
        ends = values([means.min(), means.max()])
        diagonal = line("No alpha", ends, ends, color=MUTED, width=1, dash="dot")
        points = map(_points, shown.partition_by("model"))
        data += [placed(trace, place) for trace in (diagonal | {"hoverinfo": "skip"}, *points)]
        layout[f"xaxis{place + 1 if place else ''}"] = axis(title, percent=True)
    return Figure(
        f"Realised against predicted mean returns, for {entry_name(key)}",
        "Each point is an asset. Its predicted mean is its betas times the factors' means, and "
        f"its height above the line is its alpha. {FACTORS_USED}",
        data,
        layout | {"height": 380, "showlegend": True},
    )


def _points(rows: pl.DataFrame) -> Trace:
    model = rows["model"][0]
    marker = {"color": BLUE, "size": 7, "opacity": 0.75}
    if model == FACTOR_FILE[0]:
        marker |= {"color": ORANGE, "size": 6, "symbol": "diamond-open"}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": text(factors_name(model)),
        "x": values(rows["predicted"]),
        "y": values(rows["mean"]),
        "hovertext": [text(name, 60) for name in rows["asset"]],
        "hoverinfo": "x+y+text",
        "marker": marker,
    }
