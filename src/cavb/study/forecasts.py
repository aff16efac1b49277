"""From a fitted model to predictions. The rule against look-ahead lives here, for every model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, Float64, Int

from cavb.errors import FitError
from cavb.evaluation import count_below
from cavb.models import Ensemble
from cavb.panel import CrossSection, Formation, Window
from cavb.panel.moments import thick_months
from cavb.study.past import PastFactors
from cavb.study.premia import Premium, refuse_absurd, shrunk_mean


@dataclass(frozen=True, eq=False)
class Outlook:
    """What a model expects of a month, made before the month's returns are read.

    `past` has the factors of all the earlier months that could tell them apart, and `dispersions`
    how far apart returns had lain just before each of those. `gram` is the month's own β'β/N.
    """

    formation: Formation
    loadings: Float[np.ndarray, "N M*K"]
    premia: Float64[np.ndarray, " M*K"]
    past: Float64[np.ndarray, "months M*K"]
    dispersions: Float64[np.ndarray, " months"]
    gram: Float64[np.ndarray, "M K K"]

    @property
    def forecast(self) -> Float64[np.ndarray, " N"]:
        return self.loadings @ self.premia


@dataclass(eq=False)
class Forecaster:
    """Forecasts a month's returns from earlier months. Each list has an entry for each of those.

    `grams` has their loadings' Gram matrices. Months that come without them get NaN.
    """

    model: Ensemble
    premium: Premium
    premium_months: int
    factors: list[np.ndarray] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    dispersions: list[float] = field(default_factory=list)
    grams: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.grams = self.grams or [np.full(self._gram_shape, np.nan)] * len(self.counts)

    @property
    def _gram_shape(self) -> tuple[int, int, int]:
        return len(self.model.members), self.model.k, self.model.k

    def see(self, section: CrossSection) -> None:
        self.factors.append(self.model.factors(section))
        self.counts.append(int(section.moments.count))
        self.dispersions.append(section.formation.dispersion)
        self.grams.append(self.model.grams(section.moments))

    def past(self, formation: Formation) -> PastFactors:
        """The months seen so far, judged against the stocks of `formation`."""
        factors = np.array(self.factors)
        grams = np.reshape(self.grams, (-1, *self._gram_shape))
        return PastFactors.judge(self.model, factors, np.array(self.counts, int), grams, formation)

    def outlook(self, formation: Formation) -> Outlook:
        """Raises `FitError` if the forecasts are absurd."""
        loadings, past = self.model.loadings(formation), self.past(formation)
        factors = past.factors.reshape(-1, loadings.shape[1])
        months = slice(-self.premium_months if self.premium == "rolling" else None, None)
        averaged, known = past.usable(months), past.usable()
        used, members = factors[averaged], len(self.model.members)
        premia = used.sum(axis=0) / max(len(used), 1)
        if self.premium == "shrunk":
            pairs = zip(np.hsplit(used, members), np.hsplit(loadings, members), strict=True)
            premia = np.concatenate([shrunk_mean(*pair) for pair in pairs])
        # After a long run of thin months, the first few full ones are not yet a mean.
        premia = premia * min(len(used) / past.enough(months), 1)
        dispersions = np.array(self.dispersions)
        refuse_absurd(loadings @ premia, dispersions[averaged], formation.dispersion)
        return Outlook(formation, loadings, premia, factors[known], dispersions[known], past.target)

    def walk(
        self, window: Window, whole_past: bool = False
    ) -> Iterator[tuple[CrossSection, Outlook]]:
        """Each month with its outlook. Each refit has its own rotation, so the factors of the
        months before the window are recomputed with this one: as many as the premium needs, or
        the `whole_past`, as risk does."""
        first = window.months.start
        recent = self.premium == "rolling" and not whole_past
        for section in window.panel.sections[max(first - self.premium_months, 0) * recent : first]:
            self.see(section)
        for section in window:
            outlook = self.outlook(section.formation)
            self.see(section)
            yield section, outlook


@dataclass(frozen=True, eq=False)
class Predictions:
    """A value for each row of some months. `fitted` is NaN in a month with no returns.

    `cross_fitted` explains each half of a month's stocks by the factors of the other half.
    `below` counts the returns under the model's quantile at each of its `levels`.
    `weights` has the holdings of any portfolios beyond the deciles, by name, and `choices` has a
    row of tuning.csv for each setting that was tried for them.
    """

    fitted: Float32[np.ndarray, " rows"]
    cross_fitted: Float32[np.ndarray, " rows"]
    forecast: Float32[np.ndarray, " rows"]
    levels: tuple[float, ...]
    below: Int[np.ndarray, " J"]
    weights: dict[str, Float64[np.ndarray, " rows"]] = field(default_factory=dict)
    choices: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Quantiles are counted only if every part has the same levels, as tuning may not leave."""
        shared = len({part.levels for part in parts}) == 1
        return cls(
            np.concatenate([part.fitted for part in parts]),
            np.concatenate([part.cross_fitted for part in parts]),
            np.concatenate([part.forecast for part in parts]),
            parts[0].levels if shared else (),
            np.sum([part.below for part in parts], axis=0) if shared else np.zeros(0, int),
        )


def predict_month(forecaster: Forecaster, section: CrossSection, outlook: Outlook) -> Predictions:
    """For the month that the forecaster has just seen."""
    model, factors, loadings = forecaster.model, forecaster.factors[-1], outlook.loadings
    crossed, target = np.empty(len(loadings)), outlook.gram
    for stocks, half in section.halves():
        own, gram = model.factors(half)[None], model.grams(half.moments)[None]
        crossed[~stocks] = loadings[~stocks] @ model.identified_part(own, gram, target)[0]
    fitted, unseen = loadings @ factors, np.isnan(section.returns)
    # The stocks that have a return may be too few to speak for the others.
    safe = model.identified_part(factors[None], forecaster.grams[-1][None], target)[0]
    fitted[unseen] = loadings[unseen] @ safe
    quantiles = model.quantiles(section.formation, factors)
    values = np.array([fitted, crossed, outlook.forecast], np.float32)
    if not (np.isfinite(values).all() and np.isfinite(quantiles).all()):
        raise FitError("its predictions are not finite")
    if not section.moments.count:
        values[:2] = np.nan
    fitted, crossed, forecast = values
    below = count_below(section.returns, quantiles)
    return Predictions(fitted, crossed, forecast, model.levels, below)


def predict(forecaster: Forecaster, window: Window) -> Predictions:
    months = forecaster.walk(window)
    return Predictions.join([predict_month(forecaster, *month) for month in months])


def past_market_mean(test: Window) -> Float64[np.ndarray, " rows"]:
    """The benchmark that gives every stock the equal-weighted market's mean in all past months."""
    counts = test.panel.moments.count
    market = test.panel.moments.zr[:, -1] / counts.clip(min=1)
    pasts = (market[:t][thick_months(counts[:t], 1)] for t in test.months)
    means = [past.sum() / max(len(past), 1) for past in pasts]
    return np.repeat(means, [len(section.ids) for section in test])
