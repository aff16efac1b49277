"""Tables of what the study was given and what it did."""

import json

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.selection import LeftOut, learned, rows_of
from cavb.report.tables.table import Table
from cavb.report.words import entry_name, number, percent
from cavb.storage.tables import Key

_LISTED = 250


def importance(study: Analysis, key: Key) -> Table:
    shares = learned(study.importance, key).select("characteristic", "fitted", "forecast")
    return Table.of(
        f"Every characteristic's importance to {entry_name(key)} (%)",
        ["Characteristic"],
        ["Fitted returns", "Forecasts"],
        [(name, *map(percent, values)) for name, *values in shares.head(_LISTED).rows()],
        f"These are the first {_LISTED}; importance.csv has all." if len(shares) > _LISTED else "",
    )


def row_counts(study: Analysis) -> Table:
    checks = study.manifest["data"]["checks"]
    dropped = {f"left out: {why}": count for why, count in checks["rows_dropped"].items()}
    rows = [
        (fate, f"{count:,}") for fate, count in (checks["rows_used"] | dropped).items() if count
    ]
    title = f"What became of the {checks['rows_read']:,} rows"
    return Table.of(title, ["Fate"], ["Rows"], rows, checks["timing"]["example"])


def predictors(study: Analysis) -> Table:
    strongest = study.manifest["data"]["checks"]["strongest_predictors"]
    if not strongest:
        raise LeftOut("the panel is too small to measure them")
    return Table.of(
        "Strongest single predictors",
        ["Characteristic"],
        ["Rank correlation"],
        [(each["name"], number(each["correlation"], 3)) for each in strongest],
        "With the coming return, in a sample of the panel as it was read. A leak would stand out "
        "here: honest characteristics stay under 0.1.",
    )


def gains(study: Analysis) -> Table:
    found = study.manifest["data"]["checks"].get("large_gains")
    if not found or not found["largest"]:
        raise LeftOut("no return was above 300%" if found else "the returns were not checked")
    rows = [(each["id"], each["month"], percent(each["ret"], 0)) for each in found["largest"]]
    return Table.of("Largest gains, all kept", ["Id", "Month"], ["Return (%)"], rows)


def characteristics(study: Analysis) -> Table:
    data, windows = study.manifest["data"], len(study.manifest["windows"])
    dropped: dict[str, list[str]] = {}
    for each in data["dropped"]:
        why = f"{each['reason']} in {each['windows']} of {windows} windows"
        dropped.setdefault(each["characteristic"], []).append(why)
    rows = [
        (
            c["name"],
            percent(c["coverage"], 1),
            c["from"] or "never",
            "; ".join(dropped.get(c["name"], [])),
        )
        for c in data["checks"]["characteristics"]
    ]
    return Table.of(
        "Every characteristic's coverage", ["Name"], ["Present (%)", "From", "Left out as"], rows
    )


def windows(study: Analysis) -> Table:
    rows = [[months or "none" for months in each.values()] for each in study.manifest["windows"]]
    return Table.of("Every window", ["Training", "Validation", "Test"], [], rows)


def models(study: Analysis) -> Table:
    settings, rows = study.manifest["settings"], []
    for name, own in settings["model"].items():
        stages = study.fits.filter(model=name)
        endings = stages["ending"].value_counts(name="count").sort("ending").rows()
        tuned = settings["tune"].get(name)
        rows.append(
            (
                name,
                own["premium"],
                ", ".join(tuned[0]) if tuned else "nothing",
                "; ".join(f"{ending}: {count:,}" for ending, count in endings),
                str(stages["seed"].n_unique()),
                number(stages["seconds"].sum(), 1),
            )
        )
    labels = ["Model", "Premium", "Tuned", "How its stages of training ended"]
    return Table.of("How each model was run", labels, ["Seeds", "Training (s)"], rows)


def choices(study: Analysis, key: Key) -> Table:
    trials = rows_of(study.tuning, key, "nothing was tuned for this model")
    trials = trials.with_columns(tried=pl.len().over("window", "part")).filter("chosen")
    rows = [
        (
            row["window"],
            row["part"],
            ", ".join(f"{name} = {value}" for name, value in json.loads(row["settings"]).items()),
            number(row["score"], 4),
            str(row["tried"]),
        )
        for row in trials.sort("window", maintain_order=True).rows(named=True)
    ]
    return Table.of(
        f"What was chosen on validation months for {entry_name(key)}",
        ["Tested from", "Part", "Choice"],
        ["Score", "Tried"],
        rows,
        "tuning.csv has every setting that was tried.",
    )
