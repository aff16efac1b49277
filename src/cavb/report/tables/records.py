"""Tables of what the study was given and what it did."""

import json

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import all_tuned, has_banded_default, is_random, premium_use
from cavb.report.selection import LeftOut, importance_shares, rows_of
from cavb.report.tables.table import Table
from cavb.report.words import BLANK, entry_name, number, percent
from cavb.storage.tables import Key

_LISTED = 250
# What chose, by the `part` of tuning.csv.
_PARTS = {"model": "Your grid", "fit": "The fit itself", "portfolio": "Trading rule"}


def importance(study: Analysis, key: Key) -> Table:
    shares, headings = importance_shares(study, key)
    shares = shares.select("characteristic", *headings)
    return Table.of(
        f"Every characteristic's importance to {entry_name(key)} (%)",
        ["Characteristic"],
        list(headings.values()),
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
        "here: an honest characteristic seldom passes 0.1.",
    )


def gains(study: Analysis) -> Table:
    found = study.manifest["data"]["checks"].get("large_gains")
    if not found or not found["largest"]:
        raise LeftOut("no return was above 300%" if found else "the returns were not checked")
    rows = [(each["id"], each["month"], percent(each["ret"], 0)) for each in found["largest"]]
    return Table.of("Largest gains, all kept", ["Id", "Month"], ["Return (%)"], rows)


def characteristics(study: Analysis) -> Table:
    data, windows = study.manifest["data"], len(study.whole.manifest["windows"])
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
        # A user's model does not say how its training ended, and is not timed.
        if is_users := study.manifest["models"][name]["is_users"]:
            stages = stages.with_columns(pl.col("ending").replace("ran its steps", "finished"))
        endings = stages["ending"].value_counts(name="count").sort("ending").rows()
        premia = {"whole": own["premium"], "part": f"{own['premium']}, in a blend", "none": BLANK}
        rows.append(
            (
                name,
                "training and validation"
                if own["refit"] and settings["val_months"]
                else "training",
                premia[premium_use(study, name)],
                _tuned(study, name),
                "; ".join(f"{ending}: {count:,}" for ending, count in endings),
                str(stages["seed"].n_unique()) if is_random(study, name) else BLANK,
                BLANK if is_users else number(stages["seconds"].sum(), 1),
            )
        )
    for name in (*study.manifest["blends"], *study.manifest["own_forecasts"]):
        rows.append((name, BLANK, BLANK, _tuned(study, name), BLANK, BLANK, BLANK))
    labels = ["Model", "Months fitted on", "Premium", "Tuned", "How its stages of training ended"]
    return Table.of(
        "How each model was run",
        labels,
        ["Seeds", "Training (s)"],
        rows,
        "The premium is the factors' expected return, estimated from their past. Tuned is what "
        "this study chose on validation months; a blend goes on learning from each test month once "
        "it has passed. A seed is a random start, and the seeds' predictions are averaged.",
    )


def _tuned(study: Analysis, model: str) -> str:
    """A user's model or table may have been tuned where the study cannot see it."""
    manifest = study.manifest
    is_users = model in manifest["own_forecasts"] or manifest["models"].get(model, {}).get(
        "is_users"
    )
    return ", ".join(all_tuned(study, model)) or ("nothing by cavb" if is_users else "nothing")


def choices(study: Analysis, key: Key) -> Table:
    tuned = study.tuning.filter((pl.col("part") != "fit") | pl.col("score").is_not_null())
    trials = rows_of(tuned, key, "the study tried no list of settings for this model")
    # Each kind of trading rule has a choice of its own. Before format 3, one was chosen of all.
    kind = pl.col("settings").str.json_path_match("$.rule")
    among = pl.when(pl.col("part") == "portfolio", has_banded_default(study)).then(kind)
    trials = trials.with_columns(tried=pl.len().over("window", "part", among)).filter("chosen")
    banded = has_banded_default(study) and "portfolio" in trials["part"]
    rows = [
        (
            row["window"],
            _PARTS[row["part"]],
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
        "Each part has its own kind of score. tuning.csv has every setting that was tried."
        + (" The default, banded rule is never tuned." if banded else ""),
    )
