"""Time ml4t-models on ready arrays. It runs in the peer's own environment, and prints JSON.

The clock covers only the peer's own calls: fitting, and the loadings and factors of the test
months and of the 60 before them. Loading the arrays, and scoring, are free. Given a Parquet
file in place of the arrays, it also covers script.py's reading and ranking with pandas.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import script
from ml4t import models

TRAIN, VALIDATION, TEST, PREMIUM = 240, 120, 12, 60

# The fastest that we found among its most accurate, on other panels; see docs/speed.md.
BEST = {
    "ipca": {"dtype": "float64", "tol": 1e-3},
    "cae": {"dtype": "float32", "lr": 1e-2, "lambda_l1": 1e-6, "patience": 3},
    "gan": {"dtype": "float32", "lr": 5e-3, "dropout": 0.0, "patience": 10}
    | {"n_epochs_moment": 16, "beta_n_epochs": 48, "beta_lr": 5e-3},
}


class Arrays:
    """Characteristics (months, stocks, P), and returns (months, stocks) that are NaN if absent."""

    def __init__(self, source: Path) -> None:
        self.seconds = 0.0
        if source.is_dir():
            self.characteristics = np.load(source / "characteristics.npy", mmap_mode="r")
            self.returns = np.load(source / "returns.npy")
            return
        began = time.perf_counter()
        rows, ranks = script.read(source)
        places = rows["month"] - rows["month"].min(), rows.groupby("month").cumcount()
        shape = [each.max() + 1 for each in places]
        self.characteristics = np.zeros((*shape, ranks.shape[1]), np.float32)
        self.returns = np.full(shape, np.nan, np.float32)
        self.characteristics[places], self.returns[places] = ranks, rows["ret"]
        self.seconds = time.perf_counter() - began

    def batch(self, start: int, stop: int) -> models.CrossSectionBatch:
        present = ~np.isnan(self.returns[start:stop])
        stocks = present.any(axis=0)
        return models.CrossSectionBatch(
            characteristics=self.characteristics[start:stop].compress(stocks, axis=1),
            returns=np.nan_to_num(self.returns[start:stop].compress(stocks, axis=1)),
            mask=present.compress(stocks, axis=1),
        )


def latent(name: str, k: int, settings: dict, batches: list) -> tuple[np.ndarray, np.ndarray]:
    train, validation, test = batches
    if name == "ipca":
        model = models.IPCAModel(models.IPCAConfig(n_factors=k, **settings))
        model.fit(train)
    else:
        patience = settings.pop("patience")
        model = models.CAEModel(models.CAEConfig(n_factors=k, **settings))
        model.fit(train, validation_batch=validation, patience=patience)
    state = model.extract(test)
    return state.asset_betas, state.factor_returns


def gan(name: str, k: int, settings: dict, batches: list) -> tuple[np.ndarray, np.ndarray]:
    """Its loadings are known only up to a scale, which a regression on the training months sets."""
    train, validation, test = batches
    patience = settings.pop("patience")
    config = models.StochasticDiscountFactorConfig(**settings)
    model = models.StochasticDiscountFactorModel(config)
    model.fit(train, validation_batch=validation, patience=patience)
    trained, tested = (
        model.extract(each, checkpoint=("conditional", -1)) for each in (train, test)
    )
    head = models.StochasticDiscountFactorBetaNetworkHead(config)
    head.fit(trained, train)
    fitted = np.nan_to_num(head.predict(train).signal_values) * (1 - trained.sdf_values[:, None])
    scale = (fitted * train.returns).sum() / (fitted**2).sum()
    return scale * head.predict(test).signal_values[..., None], 1 - tested.sdf_values[:, None]


def study(arrays: Arrays, name: str, k: int, settings: dict, months: range) -> dict[str, float]:
    """`months` has the first test month of each window."""
    seconds, sums, first_factor = arrays.seconds, np.zeros(3), []
    for first in months:
        edge, last = first - VALIDATION, min(first + months.step, months.stop)
        spans = (edge - TRAIN, edge), (edge, first), (first - PREMIUM, last)
        batches = [arrays.batch(*span) for span in spans]
        began = time.perf_counter()
        loadings, factors = (gan if name == "gan" else latent)(name, k, dict(settings), batches)
        seconds += time.perf_counter() - began
        for t in range(PREMIUM, len(factors)):
            present = batches[2].mask[t]
            returns, beta = batches[2].returns[t, present], loadings[t, present]
            predicted = beta @ factors[t], beta @ factors[t - PREMIUM : t].mean(axis=0), 0
            sums += [((returns - each) ** 2).sum() for each in predicted]
        first_factor += factors[PREMIUM:, 0].tolist()
    return {
        "seconds": seconds,
        "total_r2": 1 - sums[0] / sums[2],
        "predictive_r2": 1 - sums[1] / sums[2],
        "factor_sharpe": np.sqrt(12) * np.mean(first_factor) / np.std(first_factor, ddof=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="A folder of arrays, or a Parquet file.")
    parser.add_argument("model", choices=BEST)
    parser.add_argument("k", type=int)
    parser.add_argument("--test-months", type=int, default=TEST)
    parser.add_argument("--months", type=int, help="Use only the first months.")
    parser.add_argument("--settings", type=json.loads, default={}, help="Changes, as JSON.")
    asked = parser.parse_args()
    arrays, settings = Arrays(asked.source), BEST[asked.model] | asked.settings
    if asked.model != "ipca":
        import torch._dynamo  # noqa: F401  Its optimisers load this, which takes seconds.
    months = range(TRAIN + VALIDATION, asked.months or len(arrays.returns), asked.test_months)
    print(json.dumps(study(arrays, asked.model, asked.k, settings, months)))


if __name__ == "__main__":
    main()
