"""Figures of whether one entry's training did what it should."""

from math import log

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import is_random
from cavb.report.figures.style import (
    BLUE,
    ORANGE,
    PALE,
    Figure,
    axis,
    guide,
    line,
    placed,
    small_multiples,
    values,
)
from cavb.report.selection import learned, rows_of
from cavb.report.words import entry_name, number, percent
from cavb.storage.tables import Key

_POINTS, _WINDOWS = 80, 12


def calibration(study: Analysis, key: Key) -> Figure:
    own = rows_of(study.calibration, key, "this model has no quantiles")
    gaps = own["coverage"] - own["level"]
    data = [line("", values(own["level"]), gaps, color=BLUE) | {"mode": "lines+markers"}]
    largest = max(map(abs, gaps))
    reach = max(0.05, 1.2 * largest)
    layout = {
        "xaxis": axis("Level of the quantile", percent=True, range=[0, 1]),
        "yaxis": axis("Share below it, less the level", percent=True, range=[-reach, reach]),
    }
    note = (
        "True quantiles would lie on zero. These are given each month's factors, and miss by at "
        f"most {percent(largest, 1)} points."
    )
    return Figure(f"Calibration of the quantiles of {entry_name(key)}", note, data, layout)


def heads(study: Analysis, key: Key) -> Figure:
    own = rows_of(study.heads, key, "this model has no quantile heads")
    levels = values(own["level"].unique(maintain_order=True))
    cells = {
        "type": "heatmap",
        "x": levels,
        "y": levels,
        "z": [values(row) for row in own["similarity"].to_numpy().reshape(len(levels), -1)],
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#f5f7fb"], [1, BLUE]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
        "hoverinfo": "x+y+z",
    }
    ticks = axis("Level", tickvals=levels, tickformat=".0%", showgrid=False, zeroline=False)
    apart = (
        own.filter(pl.col("level") != pl.col("other_level")).select(pl.mean("similarity")).item()
    )
    note = (
        "The cosine between two heads' outputs for the same stock, in the last window. It "
        f"averages {number(apart)} between different heads. The contrastive loss aims to "
        "lower it."
    )
    title = f"Separation of the heads of {entry_name(key)}"
    return Figure(title, note, [cells], {"xaxis": ticks, "yaxis": ticks})


def curves(study: Analysis, key: Key) -> Figure:
    own = learned(study, study.curves, key, "this model keeps no record of its training")
    own = own.filter(window=own["window"].max())
    own = own.filter(seed=own["seed"].min())
    stages = own.partition_by("stage")
    data = [
        placed(
            line(
                column.capitalize(),
                stage["step"].to_list(),
                stage[column] - stage[column][0],
                color=shade,
            ),
            index,
        )
        for index, stage in enumerate(map(_thinned, stages))
        for column, shade in (("training", BLUE), ("validation", ORANGE))
        if stage[column].count()
    ]
    titles = [f"Steps: {stage['stage'][0]}" for stage in stages]
    layout = small_multiples(titles, min(len(stages), 4)) | {"showlegend": True}
    fit = "The first seed" if is_random(study, key[0]) else "The fit"
    note = (
        f"{fit} in the window tested from {own['window'][0]}. Each curve is the change in a loss "
        "since its first check; a training loss may include penalties."
    )
    return Figure(f"Training curves of {entry_name(key)}", note, data, layout)


def discriminator(study: Analysis, key: Key) -> Figure:
    played = study.curves.filter(pl.col("discriminator").is_not_null())
    own = rows_of(played, key, "this model has no discriminator")
    fits = own.filter(seed=own["seed"].min()).partition_by("window", "stage")[-_WINDOWS:]
    data = [
        line(fit["window"][0], fit["step"].to_list(), fit["discriminator"], color=shade, width=1.6)
        for fit, shade in zip(map(_thinned, fits), [*[PALE] * (len(fits) - 1), BLUE], strict=True)
    ]
    top = max(1.6, 1.05 * own.select(pl.max("discriminator")).item())
    layout = {
        "xaxis": axis("Steps"),
        "yaxis": axis("Discriminator's loss", range=[0, top]),
        "shapes": [guide("y", 2 * log(2))],
        "showlegend": False,
    }
    note = (
        "At the dotted line, 2 ln 2, it cannot tell the posterior's shape from a Gaussian's; near "
        "zero it has won, and its estimates are poor. The dark line is the last window."
    )
    return Figure(f"The discriminator's balance in {entry_name(key)}", note, data, layout)


def _thinned(curve: pl.DataFrame) -> pl.DataFrame:
    return curve.gather_every(-(-len(curve) // _POINTS))
