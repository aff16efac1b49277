"""What each part of cavb-alpha adds on the two real panels, in the folder that CAVB_DATA names."""

from forecasts import Trial, banded, deciles, net_sharpe  # isort: skip  (before NumPy)

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import SPLITS, arguments, print_table

from cavb.contracts import Covariance
from cavb.evaluation.r2 import pooled_r2
from cavb.evaluation.sample import Sample
from cavb.models.alpha.learners import ON_FACTORS
from cavb.models.blend import Blend
from cavb.models.blend_record import BlendRecord
from cavb.panel import Past
from cavb.risk.characteristic.history import risk_history
from cavb.study.walk import walk

ALPHA = "cavb-alpha"
VARIANTS = {
    "no-history": {"base": ALPHA, "history": False},
    "no-update": {"base": ALPHA, "update": False},
    "gbm-history": {"base": "gbm", "history": True},
}
# The column by which each panel's more liquid half is chosen.
VOLUME = {"Taiwan": "dolvol", "US": "log_dolvol"}


class Signals:
    """Each learner's signal and CAVB's loadings in each window, to be blended again in any way."""

    def __init__(self, trial: Trial) -> None:
        self.windows = []
        for split, fits in zip(trial.study.splits, trial.fits(ALPHA), strict=True):
            train, validation, test = split.windows(trial.extended)
            known = {}
            for months, own in ((validation, fits.before_refit), (test, fits)):
                (blend,) = own.forecaster().own
                for month in months:
                    # As in a fit, the validation months' premium knows only its own window.
                    first = train.months.start if months is validation else 0
                    past = replace(month.past, earlier=month.past.earlier[first:])
                    signals = {name: signal(past) for name, signal in blend.signals.items()}
                    known[past.month] = signals | {"loadings": blend.loadings(past)}
            self.learners = list(blend.signals)
            self.windows.append((test, known))

    def blended(
        self, learners: list[str], weights: str = "equal", split: bool = True
    ) -> np.ndarray:
        forecasts = []
        for test, known in self.windows:

            def recalled(name: str, known: dict = known) -> Callable[[Past], np.ndarray]:
                return lambda past: known[past.month][name]

            signals, record = {n: recalled(n) for n in learners}, BlendRecord.empty(len(learners))
            loadings = recalled("loadings") if split else None
            blend = Blend(
                signals, recalled("premium"), weights, record, min(known), loadings, ON_FACTORS
            )
            forecasts.append(walk(test, blend))
        return np.concatenate(forecasts)


class Unhedged:
    """A risk model with no factors, in which every stock has the month's mean volatility."""

    def __init__(self, trial: Trial) -> None:
        self.risk = risk_history(trial.study.loaded.panel)

    def covariance(self, past: Past) -> Covariance:
        volatility = np.sqrt(self.risk.covariance(past).specific_variance).mean()
        same = np.full(len(past.ids), volatility**2)
        return Covariance(np.zeros((len(past.ids), 1)), np.ones((1, 1)), same)


def entries(trial: Trial) -> Iterator[tuple[str, np.ndarray, str]]:
    """Each row's label, its forecasts and its rule."""
    signals = Signals(trial)
    every, whole = signals.learners, trial.forecast(ALPHA)
    assert np.allclose(signals.blended(every), whole, atol=1e-6)
    yield ALPHA, whole, "banded"
    yield "Deciles in place of the band", whole, "deciles"
    yield "The band without its risk model", whole, "unhedged"
    yield "No history features", trial.forecast("no-history"), "banded"
    yield "No monthly update", trial.forecast("no-update"), "banded"
    yield "Learned weights", signals.blended(every, "learned"), "banded"
    others = {name: [each for each in every if each != name] for name in every}
    yield "No CAVB at all", signals.blended(others["premium"], split=False), "banded"
    for name in every:
        yield f"Without {name}", signals.blended(others[name]), "banded"
    for name in every:
        yield f"Only {name}", signals.blended([name]), "banded"
    for name in ("cavb-plus", "gbm", "gbm-history"):
        yield name, (rival := trial.forecast(name)), "banded"
        if name == "gbm":
            yield "gbm, deciles", rival, "deciles"


def ablation(panel: str, folder: Path) -> None:
    file, split = SPLITS[panel]
    path, models = Path(os.environ["CAVB_DATA"], file), [ALPHA, "cavb-plus", "gbm", *VARIANTS]
    trial = Trial.of(path, folder / f"ablation-{panel}", models=models, model=VARIANTS, **split)
    sample, settings = trial.study.sample, trial.study.plan.study
    liquid = np.concatenate([month.past[VOLUME[panel]] > 0 for month in sample.whole])
    quoted = None
    if "spread" in sample.panel.names:
        quoted = Trial.of(path, folder, models="ols", spread_column="spread", **split).study.sample

    def sharpe(forecast: np.ndarray, rule: str, sample: Sample = sample) -> str:
        risk = Unhedged(trial) if rule == "unhedged" else None
        weights = (
            deciles(sample, forecast)
            if rule == "deciles"
            else banded(sample, forecast, settings, risk)
        )
        return f"{net_sharpe(sample, weights, settings):z.2f}"

    rows = []
    for label, forecast, rule in entries(trial):
        cells = [
            f"{100 * pooled_r2(*sample.squares(forecast, demean=True)):z.2f}",
            sharpe(forecast, rule),
            sharpe(sample.a_month_late(forecast), rule),
            sharpe(forecast, rule, quoted) if quoted else "",
            sharpe(np.where(liquid, forecast, np.nan), rule),
        ]
        rows.append([label, *cells])
        print(*rows[-1], flush=True)
    header = ["", "Demeaned R² %", "Sharpe", "A month late", "With spreads", "Liquid half"]
    print_table(f"{panel}, {sample.whole}", header, rows)


if __name__ == "__main__":
    asked = arguments(__doc__, list(SPLITS))
    for name in asked.parts:
        ablation(name, asked.folder)
