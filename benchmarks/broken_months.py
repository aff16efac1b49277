"""How often `predict` refuses a real panel's months as they are, and with a fault planted.

IPCA is fitted on five years at the end of each year, and then predicts each month of the next.
"""

import argparse
from collections import Counter
from datetime import date

import numpy as np
import polars as pl

import cavb
from cavb.errors import DataError


def planted(rows: pl.DataFrame, name: str, names: list[str]) -> dict[str, pl.DataFrame]:
    """The rows of one month, with each fault. Most are in the column `name`."""
    column, share = pl.col(name), pl.int_range(pl.len()).shuffle(0) / pl.len()
    faults = {
        "zeros": pl.lit(0.0).alias(name),
        "zeros in 25%": pl.when(share >= 0.25).then(column).otherwise(0.0),
        "blanks in 40%": pl.when(share >= 0.4).then(column),
        "sign": -column,
        "shuffled": column.shuffle(1),
        "rows off by one": pl.col(names).shift(),
        "25% of rows off": pl.when(share >= 0.25)
        .then(pl.col(names))
        .otherwise(pl.col(names).shift()),
    }
    broken = {fault: rows.with_columns(change) for fault, change in faults.items()}
    return broken | {"15% of stocks gone": rows.filter(share >= 0.15)}


def refusal(model: cavb.Model, rows: pl.DataFrame, accept: list[str]) -> str | None:
    try:
        model.predict(rows, accept=accept)
    except DataError as error:
        return str(error).partition("\n")[0]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", help="A Parquet file with date, id, ret and characteristics.")
    parser.add_argument("--first-year", type=int, required=True, help="The first to predict.")
    asked = parser.parse_args()
    frame, year = pl.read_parquet(asked.panel).sort("date", "id"), pl.col("date").dt.year()
    rng, tried, refused = np.random.default_rng(0), Counter[str](), Counter[str]()
    for first in range(asked.first_year, frame["date"].dt.year().max() + 1):
        past = frame.filter(year.is_between(first - 6, first - 1))
        model = cavb.fit(past, model="ipca", factors=2, val_months=0, refit=False, quiet=True)
        names = [name for name in model.record.characteristics if name not in model.record.dropped]
        rows, accept = past.filter(pl.col("date") > date(first - 1, 8, 1)), []
        for (day,), month in frame.filter(year == first).group_by("date", maintain_order=True):
            before, rows = rows, pl.concat([rows, month])
            tried["none"] += 1
            if reason := refusal(model, rows, accept):
                print(reason, flush=True)
                refused["none"] += 1
                accept.append(f"{day:%Y-%m}")
            elif day.month == 1 + first % 3 and len(month) >= 100:
                for fault, broken in planted(month, rng.choice(names), names).items():
                    tried[fault] += 1
                    joined = pl.concat([before, broken], how="vertical_relaxed")
                    refused[fault] += refusal(model, joined, accept) is not None
    for fault, count in tried.items():
        print(f"{fault:20} {refused[fault]:4} of {count:4} refused")


if __name__ == "__main__":
    main()
