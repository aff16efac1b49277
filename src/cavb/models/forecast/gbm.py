"""Gradient-boosted regression trees (Gu, Kelly and Xiu 2020), grown by LightGBM."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from cavb.errors import CavbError, require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.scaling import PRIOR_SCALE, demeaned_returns, forecast_scale, mean_return
from cavb.panel import Past, Window

FEWEST_IN_LEAF = 20
# A tree can find interactions only among the characteristics that it is given.
FEWEST_COLUMNS = 5
# One thread and one way of summing, so that a seed always gives the same trees.
_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def load_lightgbm() -> Any:
    """The lightgbm module, which needs a system library that pip does not install."""
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        cause = str(error).partition("\n")[0]
        remedy = (
            "Install it with `pip install lightgbm`."
            if isinstance(error, ImportError)
            else "Install OpenMP: `apt-get install libgomp1` on Debian or Ubuntu, "
            "`dnf install libgomp` on Fedora, or `brew install libomp` on macOS."
        )
        raise CavbError(f"The trees need LightGBM, which cannot load: {cause}\n{remedy}") from None
    return lightgbm


class FittedGBM(FittedForecaster):
    """`trees` holds the bytes of LightGBM's text format, and `columns` marks what they read."""

    @cached_property
    def booster(self) -> Any:
        return load_lightgbm().Booster(model_str=self.arrays["trees"].tobytes().decode())

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        if not len(past.ids):
            return np.zeros(0)
        inputs = past.characteristics[:, self.arrays["columns"]]
        return self.info["level"] + self.info["scale"] * self.booster.predict(inputs, num_threads=1)

    def __getstate__(self) -> dict[str, Any]:
        # Another process rebuilds the booster from the text.
        return {name: value for name, value in vars(self).items() if name != "booster"}


@dataclass(frozen=True, kw_only=True)
class GBM(ForecastModel):
    """Trees on the demeaned return, whose number and scale are set on the validation months.

    `rounds` lists the numbers of trees to try. If it is empty, they are a half, one and two times
    the training rows / 800, itself held between 60 and 350. With no validation months, the middle
    one is taken. Each tree sees `row_share` of the rows and `column_share` of the characteristics,
    but at least five of those. A leaf holds at least `leaf_share` of the rows, and at least 20.
    `l2` shrinks a leaf's value as would that many more rows of zero.
    """

    description = "Gradient-boosted regression trees on the characteristics (LightGBM)"

    rounds: tuple[int, ...] = ()
    learning_rate: float = 0.04
    leaves: int = 31
    bins: int = 31
    leaf_share: float = 0.002
    row_share: float = 0.5
    column_share: float = 0.3
    l2: float = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("rounds")
        self._require_positive("l2", or_zero=True)
        for name in ("learning_rate", "leaf_share", "row_share", "column_share"):
            value = getattr(self, name)
            require(0 < value <= 1, f"{name} cannot be {value}.\nMake it above 0 and at most 1.")
        for name in ("leaves", "bins"):
            value = getattr(self, name)
            require(2 <= value <= 4096, f"{name} cannot be {value}.\nMake it 2 to 4,096.")

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedGBM

    def check(self, train: Window, validation: Window) -> None:
        load_lightgbm()
        rows = int(train.moments.count.sum())
        require(
            rows * self.row_share >= 1,
            f"row_share = {self.row_share} leaves a tree none of the {rows:,} returns in the "
            f"training months {train}.\nRaise row_share.",
        )

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began = time.perf_counter()
        candidates = self._candidates(train)
        info: dict[str, Any]
        if first or not validation.moments.count.any():
            # The choice is a place among the candidates, so a refit's trees grow with its rows.
            info = first.info if first else {"choice": len(candidates) // 2, "scale": PRIOR_SCALE}
            grown = candidates[info["choice"]]
            booster = self._grow(train, grown, seed)
        else:
            grown = candidates[-1]
            booster = self._grow(train, grown, seed)
            info = _tuned(booster, candidates, validation)
        kept = candidates[info["choice"]]
        text = booster.model_to_string(num_iteration=kept)
        arrays = {"trees": np.frombuffer(text.encode(), np.uint8), "columns": train.columns}
        seconds, epochs = time.perf_counter() - began, grown * self.row_share
        stage = TrainingStage("boosting", "ran its steps", grown, kept, epochs, seconds, [], [])
        return FittedGBM(self, arrays, (stage,), info | {"level": mean_return(train)})

    def _candidates(self, train: Window) -> list[int]:
        usual = int(np.clip(train.moments.count.sum() // 800, 60, 350))
        return sorted(set(self.rounds)) or [usual // 2, usual, 2 * usual]

    def _grow(self, train: Window, rounds: int, seed: int) -> Any:
        lightgbm, (inputs, _) = load_lightgbm(), train.observations()
        parameters = _REPEATABLE | {
            "objective": "regression",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "max_bin": self.bins,
            "min_data_in_leaf": max(int(self.leaf_share * len(inputs)), FEWEST_IN_LEAF),
            "bagging_fraction": self.row_share,
            "bagging_freq": 1,
            "feature_fraction": min(max(self.column_share, FEWEST_COLUMNS / inputs.shape[1]), 1),
            "lambda_l2": self.l2,
            "seed": seed % 2**31,
        }
        data = lightgbm.Dataset(inputs, demeaned_returns(train))
        return lightgbm.train(parameters, data, rounds, keep_training_booster=True)


def _tuned(booster: Any, candidates: list[int], validation: Window) -> dict[str, Any]:
    """The `choice` of rounds and its `scale`, by the R² of demeaned returns, and the `trials`."""
    inputs, returns = validation.observations()[0], demeaned_returns(validation)
    outputs, scales, scores = np.zeros(len(returns)), [], []
    for start, stop in zip([0, *candidates], candidates, strict=False):
        outputs += booster.predict(
            inputs, start_iteration=start, num_iteration=stop - start, num_threads=1
        )
        scales.append(forecast_scale(outputs, validation))
        errors = returns - scales[-1] * outputs
        scores.append(float(1 - errors @ errors / (returns @ returns)) if returns.any() else 0.0)
    choice = int(np.argmax(scores))
    trials = [
        {
            "settings": {"rounds": rounds, "scale": round(scale, 3)},
            "score": score,
            "chosen": rounds == candidates[choice],
        }
        for rounds, scale, score in zip(candidates, scales, scores, strict=True)
    ]
    return {"choice": choice, "scale": scales[choice], "trials": trials}
