"""What a contender's fits have learned. A worker does this, since it needs the models."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cavb.evaluation import sharpe_ratio
from cavb.evaluation.factors import Basis, tangency_weights
from cavb.evaluation.r2 import pooled_r2
from cavb.models import Ensemble
from cavb.panel import Formation, Panel, month_label
from cavb.panel.moments import thick_months
from cavb.study.contenders import Usage
from cavb.study.forecasts import Forecaster
from cavb.study.past import PastFactors
from cavb.study.probes import Probe, head_similarity, importance, loading_curves
from cavb.study.sample import Sample
from cavb.study.schedule import Split
from cavb.study.schemas import SEED_SCORES, Part
from cavb.study.scores import record
from cavb.study.settings import StudySettings
from cavb.study.tasks import Refits

# The stocks that are probed: about this many in all, and within these bounds in each window.
PROBED, FEWEST_PROBED, MOST_PROBED = 1500, 100, 500


class Walk:
    """One fit taken through its test months. `factors` start at its first training month."""

    def __init__(self, panel: Panel, split: Split, forecaster: Forecaster) -> None:
        model, first = forecaster.model, split.train.start
        self.split, self.model = split, model
        self.counts = panel.moments.count[first : split.test.stop]
        self.grams = model.grams(panel.moments[first : split.test.stop])
        self.factors = np.hstack([member.arrays["factors"] for member in model.members])
        self.premia, self.targets, self.tangency, self.by_seed = [], [], [], []
        for section, outlook in forecaster.walk(split.windows(panel)[2]):
            # For normal returns the variance is π/2 times the squared mean absolute deviation.
            own_variance = np.pi / 2 * section.formation.dispersion**2
            past = self.past(section.formation)
            known = past.factors[past.usable()]
            self.tangency.append(tangency_weights(outlook.loadings, known, own_variance))
            self.factors = np.vstack([self.factors, forecaster.factors[-1]])
            self.premia.append(outlook.premia)
            self.targets.append(outlook.gram)
            if (seeds := len(model.members)) > 1:
                terms = outlook.loadings * np.array([self.factors[-1], outlook.premia])[:, None]
                own = seeds * np.sum(np.dsplit(terms, seeds), axis=-1, dtype=np.float32)
                self.by_seed.append(own)

    def past(self, formation: Formation) -> PastFactors:
        """The months walked so far, judged against the stocks of `formation`."""
        months = slice(len(self.factors))
        history = self.factors, self.counts[months], self.grams[months]
        return PastFactors.judge(self.model, *history, formation)


def insight_task(panel: Panel, refits: Refits, usage: Usage, settings: StudySettings) -> list[Part]:
    """Its rows of seeds.csv have no seed: they are in the order of the ensemble's members."""
    sample = Sample([split.windows(panel)[2] for split, _ in refits])
    walks = [
        Walk(panel, split, Forecaster(model, usage.premium, settings.premium_months))
        for split, model in refits
    ]
    rows = int(np.clip(PROBED // len(walks), FEWEST_PROBED, MOST_PROBED))
    probes, parts = _aligned(panel, walks, rows)
    shares = importance(probes, panel.names)
    tangency = np.concatenate([weights for walk in walks for weights in walk.tangency])
    return [
        *parts,
        ("importance.csv", shares),
        *loading_curves(probes, panel.names, shares["characteristic"]),
        *head_similarity(probes[-1]),
        *(part for split, model in refits for part in _attention(panel, split, model)),
        *_seeds(sample, walks),
        record(sample, "tangency", tangency),
    ]


def _aligned(panel: Panel, walks: list[Walk], rows: int) -> tuple[list[Probe], list[Part]]:
    """Each refit's factors are turned to match the last one's, on the months that both have."""
    probes: list[Probe] = []
    parts: list[Part] = []
    earlier = None
    for walk in walks:
        split, k = walk.split, walk.model.k
        sizes = np.diff(panel.offsets[: split.test.start + 2])
        latest = panel.sections[np.flatnonzero(thick_months(sizes, k))[-1]].formation
        past = walk.past(latest)
        places = past.usable(slice(-len(split.test)))
        known = past.factors[places]
        basis, match = Basis.principal(walk.model.loadings(latest), known, k), [None] * k
        if earlier is not None:
            target = earlier[split.train.start + places]
            basis = basis.turned_towards(known, target)
            with np.errstate(divide="ignore", invalid="ignore"):
                match = np.corrcoef((known @ basis.of_factors).T, target.T).diagonal(k).tolist()
        earlier = np.zeros((split.test.stop, k))
        earlier[split.train.start :] = past.factors @ basis.of_factors
        # A month that cannot tell the factors apart would give a guess that dwarfs the others.
        shown = (thick_months(walk.counts, k) & past.identified)[-len(split.test) :, None]
        dates = Sample(list(split.windows(panel)[2:])).dates
        for factor, values in enumerate(np.where(shown, earlier[split.test], np.nan).T):
            columns = {
                "factor": factor + 1,
                "month": dates,
                "value": values,
                "match": match[factor],
            }
            parts.append(("factors.csv", columns))
        stocks = latest.characteristics
        chosen = stocks[np.linspace(0, len(stocks) - 1, min(rows, len(stocks))).astype(int)]
        formation = replace(latest, characteristics=chosen)
        columns_used = split.windows(panel)[0].columns
        premia = walk.model.identified_part(
            np.array(walk.premia), np.array(walk.targets), past.target
        )
        probes.append(Probe(walk.model, formation, columns_used, known, premia.mean(axis=0), basis))
    return probes, parts


def _attention(panel: Panel, split: Split, model: Ensemble) -> Iterator[Part]:
    if "attention" in model.members[0].info:
        weights = [[each.info["attention"][name] for name in panel.names] for each in model.members]
        window = month_label(panel.first_month + split.test.start)
        columns = {"characteristic": panel.names, "weight": np.mean(weights, axis=0)}
        yield "attention.csv", {"window": window, **columns}


def _seeds(sample: Sample, walks: list[Walk]) -> Iterator[Part]:
    """What each member would have scored alone. One that failed in a window has no such score."""
    if len({len(walk.model.members) for walk in walks}) > 1 or not walks[0].by_seed:
        return
    scores = []
    for fitted, forecast in np.concatenate([m for walk in walks for m in walk.by_seed], axis=-1):
        losses = sample.squares(fitted), sample.squares(forecast), sample.squares(forecast, True)
        gross = sample.backtest(sample.ends(forecast, np.ones(len(forecast)))[1]).gross
        scores.append([*(pooled_r2(*each) for each in losses), sharpe_ratio(gross)])
    yield "seeds.csv", dict(zip(SEED_SCORES, np.transpose(scores), strict=True))
