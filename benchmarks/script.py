"""What a careful user would write in place of `cavb run --models gbm`: pandas and LightGBM alone.

It has the same ranks, windows, tree settings, choice of rounds, scale and refit, and uses all the
cores. The panel has `date`, `id`, `ret`, perhaps `mktcap`, and characteristics, with a row for each
stock and month. The last line printed is JSON, with the scores of the test months.
"""

import argparse
import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd


def read(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Each stock's return in the next month, and its characteristics as ranks between -1 and 1."""
    frame = pd.read_parquet(path)
    names = frame.columns.drop(["date", "id", "ret", "mktcap"], errors="ignore")
    dates = pd.to_datetime(frame["date"])
    frame["month"] = 12 * (dates.dt.year - 1970) + dates.dt.month  # The month to come.
    frame = frame[frame["month"] < frame["month"].max()].merge(
        frame[["id", "ret"]].assign(month=frame["month"] - 1),
        on=["month", "id"],
        how="left",
        suffixes=("_before", ""),
        sort=True,
    )
    ranks = np.empty((len(frame), len(names)), np.float32)
    for _, month in frame.groupby("month"):
        scaled = 2 * month[names].rank() / (month[names].count() + 1) - 1
        ranks[month.index] = scaled.fillna(0).to_numpy(np.float32)
    rows = frame[["month", "id", "ret"]]
    return rows.assign(demeaned=rows["ret"] - rows.groupby("month")["ret"].transform("mean")), ranks


def settings(rows: int, columns: int, seed: int) -> dict:
    return {
        "objective": "regression",
        "metric": "None",
        "learning_rate": 0.04,
        "num_leaves": 31,
        "max_bin": 31,
        "min_data_in_leaf": max(rows // 500, 20),
        "bagging_fraction": 0.5,
        "bagging_freq": 1,
        "feature_fraction": min(max(0.3, 5 / columns), 1),
        "lambda_l2": 100,
        "seed": seed,
        "verbosity": -1,
    }


def candidates(rows: int) -> list[int]:
    usual = int(np.clip(rows // 800, 60, 350))
    return [usual // 2, usual, 2 * usual]


def scale_and_error(outputs: np.ndarray, validation: pd.DataFrame) -> tuple[float, float]:
    """The slope of returns on the outputs, drawn towards a half, and the squared error with it."""
    returns = validation["demeaned"]
    sums = pd.DataFrame({"xy": outputs * returns, "xx": outputs**2})
    sums = sums.groupby(validation["month"]).sum()
    slope = sums["xy"].sum() / sums["xx"].sum()
    variance = len(sums) * ((sums["xy"] - slope * sums["xx"]) / sums["xx"].sum()).var()
    scale = max(0.5 + (slope - 0.5) * 0.2**2 / (0.2**2 + variance), 0.05)
    return scale, ((returns - scale * outputs) ** 2).mean()


def tune(
    train: pd.DataFrame, validation: pd.DataFrame, ranks: np.ndarray, seed: int
) -> tuple[int, float]:
    """Which of the candidate numbers of trees does best on the validation months, and its scale."""
    rounds, found = candidates(len(train)), []

    def score(outputs: np.ndarray, _: lightgbm.Dataset) -> list:
        found.append(scale_and_error(outputs, validation))
        return []

    def at_candidates(progress: lightgbm.callback.CallbackEnv) -> None:
        if progress.iteration + 1 in rounds:
            progress.model.eval_valid(score)

    data = lightgbm.Dataset(ranks[train.index], train["demeaned"])
    held = data.create_valid(ranks[validation.index], validation["demeaned"])
    parameters = settings(len(train), ranks.shape[1], seed)
    lightgbm.train(parameters, data, rounds[-1], valid_sets=[held], callbacks=[at_candidates])
    choice = int(np.argmin([error for _, error in found]))
    return choice, found[choice][0]


def forecast(rows: pd.DataFrame, ranks: np.ndarray, asked: argparse.Namespace) -> pd.DataFrame:
    known, windows = rows.dropna(subset="ret"), []
    history = asked.train_months + asked.val_months
    for first in range(rows["month"].min() + history, rows["month"].max() + 1, asked.test_months):
        seen = known[known["month"].between(first - history, first - 1)]
        trains = seen["month"] < first - asked.val_months
        choice, scale = tune(seen[trains], seen[~trains], ranks, asked.seed)
        trees = lightgbm.train(
            settings(len(seen), ranks.shape[1], asked.seed),
            lightgbm.Dataset(ranks[seen.index], seen["demeaned"]),
            candidates(len(seen))[choice],
        )
        test = rows[rows["month"].between(first, first + asked.test_months - 1)]
        outputs = trees.predict(ranks[test.index])
        windows.append(test.assign(forecast=seen["ret"].mean() + scale * outputs))
    return pd.concat(windows)


def scores(forecasts: pd.DataFrame) -> dict[str, float]:
    known = forecasts.dropna(subset="ret")
    months = known.groupby("month")
    errors = known["demeaned"] - known["forecast"] + months["forecast"].transform("mean")
    correlations = months[["forecast", "ret"]].apply(lambda m: m.corr("spearman").iloc[0, 1])
    return {
        "demeaned_r2": float(1 - (errors**2).sum() / (known["demeaned"] ** 2).sum()),
        "rank_correlation": float(correlations.mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", type=Path, help="A Parquet file.")
    parser.add_argument("out", type=Path, help="The Parquet file for the forecasts.")
    parser.add_argument("--train-months", type=int, default=240)
    parser.add_argument("--val-months", type=int, default=120)
    parser.add_argument("--test-months", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    forecasts = forecast(*read(asked.panel), asked)
    dates = pd.PeriodIndex.from_ordinals(forecasts["month"], freq="M").end_time.date
    forecasts.assign(date=dates)[["date", "id", "forecast", "ret"]].to_parquet(
        asked.out, index=False
    )
    print(json.dumps(scores(forecasts)))


if __name__ == "__main__":
    main()
