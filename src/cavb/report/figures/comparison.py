"""Figures of the whole study: all models side by side, and the data they share."""

from collections.abc import Collection
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.figures.style import (
    BLUE,
    ORANGE,
    PALE,
    PALETTE,
    Figure,
    Trace,
    axis,
    colour,
    dash,
    guide,
    line,
    months,
    named_rows,
    over_time,
    text,
    values,
)
from cavb.report.selection import LeftOut, at_k, require_months
from cavb.report.summary.exclusions import lost_capital
from cavb.report.words import (
    R2_NAMES,
    at_k_words,
    entry_name,
    interval,
    model_name,
    p_value,
    weighting,
)
from cavb.storage.tables import NO_K, TRUTH, Key

# The pixels between the dots of a model's Ks, and the lines that are named among many.
_APART, _NAMED = 10, 8


def intervals(study: Analysis, score: str) -> Figure:
    require_months(study)
    found = study.intervals.filter(pl.col("estimate").is_not_null(), score=score).join(
        study.confidence_sets, ["model", "k", "score"], "left", suffix="_set", maintain_order="left"
    )
    entries = found.filter(pl.col("model") != TRUTH)
    factors = sorted(set(entries["k"]) - {NO_K})
    if entries.is_empty():
        raise LeftOut("no model has this score")
    # Places are in pixels from the top. A model's row is as high as its dots need.
    offsets = {k: _APART * (i - (len(factors) - 1) / 2) for i, k in enumerate(factors)} | {NO_K: 0}
    least = 36 if entries["model"].n_unique() < 12 else 20
    data, middles, bottom, ranked = [], {}, 0, dict(study.standings(score))
    for (model,), own in entries.group_by("model", maintain_order=True):
        shade, rows = colour(study, model), own.rows(named=True)
        high = least if NO_K in own["k"] else max(least, _APART * (len(factors) + 1))
        middles[model], bottom = bottom + high / 2, bottom + high
        fill = [shade if _could_be_best(row, ranked) else "white" for row in rows]
        reach = {
            "array": values(own["high"] - own["estimate"]),
            "arrayminus": values(own["estimate"] - own["low"]),
        }
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": values(own["estimate"]),
                "y": values(middles[model] + offsets[k] for k in own["k"]),
                "error_x": reach | {"color": shade, "thickness": 1, "width": 0},
                "marker": {
                    "color": fill,
                    "symbol": ["x-thin" if row["low"] is None else "circle" for row in rows],
                    "size": 7 if len(factors) > 2 else 10,
                    "line": {"color": shade, "width": 1.4},
                },
                "hovertext": [
                    f"{entry_name((model, row['k']))}<br>95% interval: {interval(score, row)}<br>"
                    f"p-value in the confidence set {text(p_value(row['p_value_set']))}"
                    for row in rows
                ],
                "hoverinfo": "x+text",
            }
        )
    truth = found.filter(model=TRUTH)["estimate"]
    layout = {
        "xaxis": axis(percent=score in R2_NAMES),
        "yaxis": named_rows(list(middles))
        | {"range": [bottom, 0], "tickvals": list(middles.values())},
        "shapes": [guide("x", value) for value in truth],
        "showlegend": False,
        "height": 50 + bottom,
    }
    order = ", ".join(map(str, factors))
    notes = {
        f"Where a model has a K, its dots are K={order} from the top.": len(factors) > 1,
        "A cross has no interval: the months cannot tell its size.": entries["low"].null_count(),
        "The dotted line is the true model.": len(truth),
        lost_capital(study, ("long_short",)): score not in R2_NAMES and len(ranked) < len(entries),
        "The confidence set compares mean returns.": score not in R2_NAMES and len(entries) > 1,
    }
    title = R2_NAMES.get(score, "Sharpe ratio of the long-short deciles, after costs")
    return Figure(title, " ".join(note for note, applies in notes.items() if applies), data, layout)


def _could_be_best(row: dict[str, Any], ranked: Collection[Key]) -> bool:
    return (row["model"], row["k"]) in ranked and row["included"] is not False


def long_short_returns(study: Analysis, k: int) -> Figure:
    returns = at_k(study.portfolios, k).filter(portfolio="long_short")
    records = returns.partition_by("model", "k", as_dict=True)
    if not records:
        raise LeftOut(f"no model has scores{at_k_words(k)}")
    styles = {key: {"color": colour(study, key[0]), "dash": dash(study, key[0])} for key in records}
    note = f"Monthly returns after costs, added up; {weighting(study.manifest['settings'])}."
    layout = over_time("") | {"height": 380}
    if len(records) > len(PALETTE):
        ranked = [key for key, _ in study.standings("sharpe_long_short") if key in records]
        styles = {key: {"color": c} for key, c in zip(ranked[:_NAMED], PALETTE, strict=False)}
        note += f" The {len(styles)} with the highest Sharpe ratios are named."
        layout["hovermode"] = "closest"

    def path(key: tuple[Any, ...], **style: Any) -> Trace:
        own = records[key]
        return line(text(model_name(key[0]), 60), months(own), own["net"].cum_sum(), **style)

    others = [path(key, color=PALE, width=1) for key in records if key not in styles]
    group = {"name": f"The other {len(others)}", "legendgroup": "others", "hoverinfo": "x+y+text"}
    data = [
        trace | group | {"hovertext": trace["name"], "showlegend": place == 0}
        for place, trace in enumerate(others)
    ]
    data += [path(key, width=1.8, **style) for key, style in styles.items()]
    return Figure(f"Returns of the long-short deciles{at_k_words(k)}", note, data, layout)


def coverage(study: Analysis) -> Figure:
    years = pl.DataFrame(study.manifest["data"]["checks"]["years"])
    x = years["year"].to_list()
    stocks = {"type": "bar", "name": "Most stocks in a month", "x": x, "marker": {"color": PALE}}
    data = [
        stocks | {"y": years["most_stocks"].to_list()},
        line("Values present", x, years["coverage"], color=BLUE) | {"yaxis": "y2"},
        line("Rows with a return", x, years["with_return"], color=ORANGE) | {"yaxis": "y2"},
    ]
    shares = axis(
        percent=True, overlaying="y", side="right", range=[0, 1.03], showgrid=False, tickmode="auto"
    )
    layout = {
        "xaxis": axis(tickformat="d"),
        "yaxis2": shares,
        "hovermode": "x unified",
        "height": 280,
    }
    return Figure("Coverage by year", "A jump changes what each model trains on.", data, layout)
