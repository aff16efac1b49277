"""The model and its fit, which holds a CAVB, each learner and the record of their blend."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, ClassVar, cast

import numpy as np

from cavb.errors import require
from cavb.models.alpha.learners import (
    LEARNERS,
    ON_FACTORS,
    PREMIUM,
    Learner,
    without_changes,
)
from cavb.models.alpha.residual_signal import ResidualSignal
from cavb.models.base import Fitted
from cavb.models.blend import Blend, Signal, Weighting
from cavb.models.blend_record import BlendRecord
from cavb.models.cores import shared_out
from cavb.models.factor.ensemble import Ensemble
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.history import FactorHistory
from cavb.models.factor.plus import CAVBPlus, FittedPlus
from cavb.models.forecast.base import FittedForecaster
from cavb.panel import Past, Window

_RECORD = "record"


class FittedAlpha(FittedPlus):
    """A learner's arrays, and the record's, have its name and a dot before their own."""

    model: "CAVBAlpha"

    def own_forecaster(self, premium: Signal) -> Blend:
        signals = {name: self._signals.get(name, premium) for name in self.model.learners}
        record = BlendRecord(**self._arrays_of(_RECORD))
        weights, unrecorded = self.model.weights, self.info["unrecorded"]
        return Blend(signals, premium, weights, record, unrecorded, self.loadings, ON_FACTORS)

    @cached_property
    def _signals(self) -> dict[str, Signal]:
        signals: dict[str, Signal] = {}
        for name, stored in self.info["learners"].items():
            # JSON has no tuples.
            own = {n: tuple(v) if isinstance(v, list) else v for n, v in stored["settings"].items()}
            model = LEARNERS[name].model.changed(own)
            fitted = model.fitted_class(model, self._arrays_of(name), (), stored["info"])
            assert isinstance(fitted, FittedForecaster)
            signals[name] = (
                ResidualSignal(fitted) if LEARNERS[name].on_residuals else fitted.predict
            )
        return signals

    def _arrays_of(self, part: str) -> dict[str, np.ndarray]:
        named = ((*name.partition("."), array) for name, array in self.arrays.items())
        return {rest: array for first, _, rest, array in named if first == part}

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_signals"}


@dataclass(frozen=True, kw_only=True)
class CAVBAlpha(CAVBPlus):
    """Its forecast blends the `learners`, with `weights` that are equal or learned.

    With `update`, the learners on random features learn from each month as it passes. Without
    `history`, they see only the panel's own characteristics. The other settings are its CAVB's.
    """

    description = (
        "A blend of boosted trees, neural networks and ridge regressions forecasts returns, and "
        "the factors of contrastive adversarial variational Bayes (CAVB) explain them"
    )
    pipeline: ClassVar[dict[str, Any]] = {"seeds": 1, "premium": "shrunk", "rules": True}

    history: bool = True
    learners: tuple[str, ...] = (PREMIUM, *LEARNERS)
    weights: Weighting = "equal"
    update: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        known = [PREMIUM, *LEARNERS]
        require(
            self.learners and len(set(self.learners) & set(known)) == len(self.learners),
            f"learners = {list(self.learners)} does not work.\n"
            f"List one or more of these, once each: {', '.join(known)}.",
        )

    @property
    def reads_history(self) -> bool:
        return True  # Its learners' residuals come with it.

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedAlpha

    def check(self, train: Window, validation: Window) -> None:
        super().check(train, validation)
        for _, learner in self._learners():
            learner.model.check(train, validation)

    def _learners(self) -> Iterator[tuple[str, Learner]]:
        for name in self.learners:
            if name != PREMIUM:
                yield name, LEARNERS[name].adjusted(self.update, self.max_steps)

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        if not self.history:
            train, validation = train.plain, validation.plain
        parts = self._fit_parts(train, validation, seed, first)
        cavb = parts[PREMIUM]
        arrays, stages, learners = dict(cavb.arrays), list(cavb.stages), {}
        for name, _ in self._learners():
            fitted = parts[name]
            arrays |= _named(name, fitted.arrays)
            stages += [replace(stage, name=f"{name} {stage.name}") for stage in fitted.stages]
            learners[name] = {"settings": fitted.model.settings, "info": fitted.info}
        start, stop = (train.panel.first_month + t for t in (train.months.stop, len(train.panel)))
        info = cavb.info | {"learners": learners, "unrecorded": start}
        alpha = FittedAlpha(self, arrays, tuple(stages), info)
        # A refit has trained on the validation months, so it keeps the record of the fit before.
        record = cast(FittedAlpha, first)._arrays_of(_RECORD) if first else None
        arrays = arrays | _named(_RECORD, record or _validated(alpha, train, validation))
        return replace(alpha, arrays=arrays, info=info | {"unrecorded": stop})

    def _fit_parts(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> dict[str, Fitted]:
        """The CAVB, under the name of its premium, and each learner."""
        # Changes in characteristics say little about which stocks move together.
        steady = without_changes(train), without_changes(validation)
        networks: dict[str, Callable[[], Fitted]] = {
            PREMIUM: partial(super()._fit_once, *steady, seed, first)
        }
        others: dict[str, Callable[[], Fitted]] = {}
        for name, learner in self._learners():
            fit = partial(learner.fit, *learner.windows(train, validation), seed)
            (networks if learner.model.compiled else others)[name] = fit
        return shared_out(networks, others)


def _named(part: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{part}.{name}": array for name, array in arrays.items()}


def _validated(alpha: FittedAlpha, train: Window, validation: Window) -> dict[str, np.ndarray]:
    """The record of a fit's blend in the validation months, which it has not trained on."""
    empty = _named(_RECORD, vars(BlendRecord.empty(len(alpha.model.learners))))
    alpha = replace(alpha, arrays=alpha.arrays | empty)
    factors = FactorForecaster(FactorHistory(Ensemble((alpha,))), "shrunk", 0)

    def premium(past: Past) -> np.ndarray:
        """From the window's own months, since nothing else may decide a fit."""
        return factors.forecast(replace(past, earlier=past.earlier[train.months.start :])).returns

    blend = alpha.own_forecaster(lru_cache(1)(premium))
    blend.learn(validation)
    return vars(blend.record)
