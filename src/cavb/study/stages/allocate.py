"""Choose trading rules on a window's validation months, and trade by them in its test months."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from cavb.contracts import Forecaster
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.months import month_label
from cavb.panel import Window
from cavb.portfolio.book import Book
from cavb.portfolio.policies import CANDIDATES, UNTUNED, Rule
from cavb.risk.characteristic.history import risk_history
from cavb.settings.study import StudySettings
from cavb.storage.tables import RULES
from cavb.study.stages.combine import risk_model
from cavb.study.walk import Observer, walk


@dataclass(frozen=True)
class PolicySelection:
    """Each rule's Sharpe ratio after costs on the validation months; NaN if it held nothing."""

    scores: dict[Rule, float] = field(default_factory=dict)

    @classmethod
    def run(
        cls, forecaster: Forecaster, train: Window, validation: Window, settings: StudySettings
    ) -> Self:
        """The `forecaster` must not have trained on the validation months."""
        if not validation.moments.count.any():
            return cls()
        risk = risk_model(forecaster, train)
        books = {rule: Book(train.panel, settings) for rule in CANDIDATES}
        walk(validation, forecaster, *(partial(books[rule].trade, rule, risk) for rule in books))
        return cls({rule: book.sharpe for rule, book in books.items()})

    @property
    def best(self) -> dict[str, Rule]:
        """The best rule of each kind that is tuned, and the others. The simpler wins a tie."""
        ranked = sorted(self.scores, key=lambda rule: -np.nan_to_num(self.scores[rule]))[::-1]
        return UNTUNED | {str(rule.kind): rule for rule in ranked}

    def rows(self, window: str) -> list[dict[str, Any]]:
        """For tuning.csv."""
        return [
            {
                "window": window,
                "part": "portfolio",
                "settings": {"rule": rule.kind, "strength": rule.strength},
                "score": None if np.isnan(score) else score,
                "chosen": rule == self.best[rule.kind],
            }
            for rule, score in self.scores.items()
        ]


class Allocation:
    """One model's portfolios under the trading rules. Positions carry on from window to window."""

    def __init__(self, sample: Sample, settings: StudySettings) -> None:
        self.sample = sample
        self.books = {name: Book(sample.panel, settings) for name in RULES}
        self.choices: list[dict[str, Any]] = []

    def traders(
        self, selection: PolicySelection, forecaster: Forecaster, seen: Window
    ) -> list[Observer]:
        """For the walk through the test months that follow those `seen`."""
        self.choices += selection.rows(month_label(seen.panel.first_month + seen.months.stop))
        own, shared = risk_model(forecaster, seen), risk_history(seen.panel)
        rules = {name: selection.best[name] for name in self.books}
        return [
            partial(self.books[name].trade, rule, shared if rule.kind == "banded" else own)
            for name, rule in rules.items()
        ]

    def added_to(self, predictions: Predictions) -> Predictions:
        weights = {name: book.weights for name, book in self.books.items()}
        weights["buffered"] = self.sample.if_often_traded(weights["buffered"])
        return replace(predictions, weights=weights, choices=self.choices)
