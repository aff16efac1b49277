"""How often `cavb prepare daily` finds bad ticks and raw splits planted in clean, real prices.

    python benchmarks/jumps.py PRICES.zip [--trials 10]

The zip has a CSV for each ticker, with Date, High, Low, Close and Volume, all adjusted. Each trial
plants a fault in a fifth of the stocks, each on a day of its own.
"""

import argparse
import zipfile

import numpy as np
import polars as pl

import cavb

TICKS = [(100, 1), (0.1, 3), (2.6, 5), (0.6, 1), (1.35, 1)]
SPLITS = [1.5, 1.8, 2, 2.5, 3, 7, 0.1, 100]
PRICES = pl.col("High", "Low", "Close")


def read(path: str) -> pl.DataFrame:
    with zipfile.ZipFile(path) as archive:
        stocks = [
            pl.read_csv(archive.read(name), try_parse_dates=True)
            .select("Date", PRICES, pl.col("Volume").cast(pl.Float64))
            .with_columns(id=pl.lit(name))
            .with_row_index("day")
            for name in archive.namelist()
        ]
    return pl.concat(stocks, how="vertical_relaxed")


def share_found(days: pl.DataFrame, by: float, length: int | None, trials: int) -> float:
    """A tick lasts `length` days, and a split for good. One is found if no figure shows it."""
    rng, found = np.random.default_rng(0), []
    lives = days.group_by("id").len().sort("id").filter(pl.col("len") > 200)
    for _ in range(trials):
        hit = lives[rng.choice(len(lives), len(lives) // 5, replace=False)]
        hit = hit.select("id", start=rng.integers(80, hit["len"].to_numpy() - 80))
        rows = days.join(hit, on="id", how="left")
        age = pl.col("day").cast(pl.Int64) - pl.col("start")
        if length is None:
            scale = pl.when(age < 0).then(by).otherwise(1.0)
            rows = rows.with_columns(PRICES * scale, pl.col("Volume") / scale)
        else:
            rows = rows.with_columns(
                PRICES * pl.when(age.is_between(0, length - 1)).then(by).otherwise(1.0)
            )
        panel = cavb.prepare("daily", rows.drop("day", "start"), jumps="cut").panel
        months = rows.filter(age == 0).select("id", date=pl.col("Date").dt.month_end())
        extreme = pl.max_horizontal(pl.col("maxret", "minret").log1p().abs()).fill_null(0)
        caught = pl.col("ret").is_null() | (extreme < 0.7 * abs(np.log(by)))
        found.extend(months.join(panel, on=["id", "date"], how="left").select(caught).to_series())
    return float(np.mean(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices")
    parser.add_argument("--trials", type=int, default=10)
    asked = parser.parse_args()
    days = read(asked.prices)
    print(cavb.prepare("daily", days.drop("day")))
    for by, length in TICKS:
        print(f"{length} days at {by} times: {share_found(days, by, length, asked.trials):.0%}")
    for ratio in SPLITS:
        print(f"a {ratio}-for-1 split: {share_found(days, ratio, None, asked.trials):.0%}")


if __name__ == "__main__":
    main()
