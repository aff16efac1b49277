"""Gradient-boosted regression trees (Gu, Kelly and Xiu 2020), grown by LightGBM."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from cavb.errors import require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.boosting import grow, grow_on_draws
from cavb.models.forecast.forest import Forest
from cavb.models.forecast.library import REPEATABLE, load_lightgbm
from cavb.models.forecast.scaling import PRIOR_SCALE, mean_return, scaled_r2
from cavb.panel import Past, Window

FEWEST_IN_LEAF = 20
# A tree can find interactions only among the characteristics that it is given.
FEWEST_COLUMNS = 5


class FittedGBM(FittedForecaster):
    """`trees` holds the bytes of LightGBM's text format, and `columns` marks what they read."""

    @cached_property
    def forest(self) -> Forest:
        return _forest(self.arrays["trees"].tobytes().decode(), self.arrays["columns"])

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.info["level"] + self.info["scale"] * self.forest.predict(past.characteristics)

    def __getstate__(self) -> dict[str, Any]:
        # Another process reads the text again.
        return {name: value for name, value in vars(self).items() if name != "forest"}


@dataclass(frozen=True, kw_only=True)
class GBM(ForecastModel):
    """Trees on the demeaned return, whose number and scale are set on the validation months.

    `rounds` lists the numbers of trees to try. If it is empty, they are a half, one and two times
    the training rows / 800, itself held between 60 and 350. With no validation months, the middle
    one is taken. Each tree sees `row_share` of the rows and `column_share` of the characteristics,
    but at least five of those. A leaf holds at least `leaf_share` of the rows, and at least 20.
    `l2` shrinks a leaf's value as would that many more rows of zero.

    With more rows than `large_sample`, a tree finds its splits on no more of them than it would
    with that many, in fixed bins, and takes its leaves' values from all of them.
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
    large_sample: int = 400_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("rounds", "large_sample")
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
            (text,) = self._grow(train, [grown], seed)
        else:
            grown_trees = self._grow(train, candidates, seed)
            info, text = _tuned(grown_trees, candidates, validation, self._is_large(train))
            grown = candidates[len(info["trials"]) - 1]
        kept = candidates[info["choice"]]
        arrays = {"trees": np.frombuffer(text.encode(), np.uint8), "columns": train.columns}
        seconds, epochs = time.perf_counter() - began, grown * self._row_share(train)
        stage = TrainingStage("boosting", "ran its steps", grown, kept, epochs, seconds, [], [])
        return FittedGBM(self, arrays, (stage,), info | {"level": mean_return(train)})

    def _candidates(self, train: Window) -> list[int]:
        usual = int(np.clip(train.moments.count.sum() // 800, 60, 350))
        return sorted(set(self.rounds)) or [usual // 2, usual, 2 * usual]

    def _is_large(self, train: Window) -> bool:
        return bool(train.moments.count.sum() > self.large_sample)

    def _row_share(self, train: Window) -> float:
        return self.row_share * min(self.large_sample / int(train.moments.count.sum()), 1)

    def _grow(self, train: Window, rounds: list[int], seed: int) -> Iterator[str]:
        rows = min(int(train.moments.count.sum()), self.large_sample)
        columns = int(train.columns.sum())
        parameters = REPEATABLE | {
            "objective": "regression",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "max_bin": self.bins,
            "min_data_in_leaf": max(int(self.leaf_share * rows), FEWEST_IN_LEAF),
            "bagging_fraction": self._row_share(train),
            "bagging_freq": 1,
            "feature_fraction": min(max(self.column_share, FEWEST_COLUMNS / columns), 1),
            "lambda_l2": self.l2,
            "seed": seed % 2**31,
        }
        if self._is_large(train):
            return grow_on_draws(train, parameters, rounds, self.l2 / self.row_share)
        return grow(train, parameters, rounds)


def _forest(text: str, columns: Bool[np.ndarray, " P"]) -> Forest:
    """Trees that were grown on these `columns`, as trees that read a row of the whole panel."""
    forest = Forest.parse(text)
    return replace(forest, columns=np.flatnonzero(columns)[forest.columns])


def _tuned(
    texts: Iterator[str], candidates: list[int], validation: Window, may_stop: bool
) -> tuple[dict[str, Any], str]:
    """The `choice` of rounds and its `scale`, by the R² of demeaned returns, and the `trials`.

    The chosen trees come with them. If it `may_stop`, it does so once more trees have done worse.
    """
    observed = ~np.isnan(validation.returns)
    outputs, scales, scores, best = np.zeros(observed.sum()), [], [], ""
    for start, text in zip([0, *candidates], texts, strict=False):
        added = _forest(text, validation.columns)[start:]
        outputs += added.predict(validation.characteristics)[observed]
        scale, score = scaled_r2(outputs, validation)
        scales.append(scale)
        scores.append(score)
        if (choice := int(np.argmax(scores))) == len(scores) - 1:
            best = text
        elif may_stop:
            break
    trials = [
        {
            "settings": {"rounds": rounds, "scale": round(scale, 3)},
            "score": score,
            "chosen": rounds == candidates[choice],
        }
        for rounds, scale, score in zip(candidates, scales, scores, strict=False)
    ]
    return {"choice": choice, "scale": scales[choice], "trials": trials}, best
