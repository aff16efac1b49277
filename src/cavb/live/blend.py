"""A blend as one fitted model, which holds its members' fits and the record of their forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from cavb.contracts import Forecaster
from cavb.live.history import History
from cavb.models import Fitted, Model, default_model
from cavb.models.blend import Weighting
from cavb.models.blend_record import BlendRecord
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import Panel, Window
from cavb.panel.plain import WithoutHistory
from cavb.storage.fits import fit_record, restore_from
from cavb.storage.tables import Key
from cavb.study.blends.entries import BlendEntry, Source
from cavb.study.blends.forecaster import MarketMean, MemberSignal, UsersBlend
from cavb.study.stages.combine import Combination

# What a saved blend has in place of a name in the registry.
BLEND = "blend"


@dataclass(frozen=True, kw_only=True)
class BlendModel(Model):
    """A blend's settings, with the `months` and the `tables` that any of its members reads.

    It is never fitted itself: `FittedBlend.of` joins its members' fits.
    """

    sources: tuple[Source, ...] = ()
    weights: Weighting | tuple[float, ...] = "equal"
    months: int = 0
    tables: tuple[str, ...] = ()
    uses_jax: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        return msgspec.to_builtins(super().settings)

    @property
    def compiled(self) -> bool:  # type: ignore[override]
        return self.uses_jax

    @property
    def memory(self) -> int:
        return self.months

    @property
    def series(self) -> set[str]:
        return set(self.tables)

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedBlend

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class FittedMember:
    """`base` is its name in the registry. Only a factor model has a `history`."""

    base: str
    fits: Combination
    history: History | None


class FittedBlend(Fitted):
    """Each array's name starts with its part, such as `record.` or, for a member's seed, `2.0.`."""

    model: BlendModel

    def __post_init__(self) -> None:
        """Its members' fits have been checked, and their factors' histories may have gaps."""

    @classmethod
    def of(
        cls,
        entry: BlendEntry,
        members: Mapping[Key, FittedMember],
        record: BlendRecord,
        panel: Panel,
        tables: set[str],
    ) -> "FittedBlend":
        """The `record` runs to the end of the `panel`. `tables` are the monthly ones it has."""
        market = {"totals": panel.moments.zr[:, -1], "counts": panel.moments.count}
        parts, stored = {"record": vars(record), "market": market}, {}
        for place, source in enumerate(entry.sources):
            if source.kind == "model":
                member = members[source.key]
                fits = member.fits
                parts |= {f"{place}.{seed}": fit.arrays for seed, fit in enumerate(fits.members)}
                parts[f"{place}.history"] = vars(member.history) if member.history else {}
                stored[str(place)] = {
                    "base": member.base,
                    "premium": [fits.premium, fits.premium_months],
                    "seeds": [fit_record(fit) for fit in fits.members],
                }
        seeds = [fit for member in members.values() for fit in member.fits.members]
        models = [fit.model for fit in seeds]
        model = BlendModel(
            sources=entry.sources,
            weights=entry.weights,
            months=max((months_needed(each, tables) for each in models), default=0),
            tables=tuple(sorted(tables & set().union(*(each.series for each in models)))),
            uses_jax=any(each.compiled for each in models),
            history=any(each.reads_history for each in models),
        )
        arrays = {f"{part}.{n}": array for part, own in parts.items() for n, array in own.items()}
        info = {"members": stored, "unseen": panel.first_month + len(panel)}
        return cls(model, arrays, tuple(stage for fit in seeds for stage in fit.stages), info)

    def forecaster(self) -> UsersBlend:
        """A new one, as it stood at the end of the fit's last month."""
        signals, plain, unseen = [], WithoutHistory(), self.info["unseen"]
        for place, source in enumerate(self.model.sources):
            signal = MemberSignal(source, None)
            if source.kind == "model":
                signal.forecaster, reads_history = self._member(str(place))
                signal = signal if reads_history else replace(signal, view=plain)
            signals.append(signal)
        market = self._part("market")
        months = zip(market["totals"], market["counts"], strict=True)
        level = MarketMean(dict(enumerate(months, unseen - len(market["counts"]))))
        record = BlendRecord(**self._part("record"))
        return UsersBlend.of(signals, self.model.weights, level, record, unseen)

    def _member(self, place: str) -> tuple[Forecaster, bool]:
        """Its forecaster, and whether that reads the history features."""
        stored = self.info["members"][place]
        fits = tuple(
            restore_from(default_model(stored["base"]), self._part(f"{place}.{seed}"), record)
            for seed, record in enumerate(stored["seeds"])
        )
        forecaster = Combination(fits, *stored["premium"]).forecaster()
        if isinstance(forecaster, FactorForecaster):
            history = History(**self._part(f"{place}.history"))
            forecaster.history.known = history.known(forecaster.model, self.info["unseen"])
        return forecaster, fits[0].model.reads_history

    def _part(self, part: str) -> dict[str, np.ndarray]:
        own = (name for name in self.arrays if name.startswith(f"{part}."))
        return {name.removeprefix(f"{part}."): self.arrays[name] for name in own}


def months_needed(model: Model, tables: set[str]) -> int:
    """The earlier months that a model reads. One that recalls only macro series may have none."""
    return 0 if model.series == {"macro"} and "macro" not in tables else model.memory
