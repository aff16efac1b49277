"""Choose trading rules on a window's validation months, and trade by them in its test months."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Forecaster
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.months import month_label
from cavb.panel import Window
from cavb.portfolio.book import NamedBook, RuleBook, quotes_of, rule_risk
from cavb.portfolio.named import NamedPortfolio
from cavb.portfolio.policies import CANDIDATES, UNTUNED, Rule
from cavb.risk.characteristic.history import risk_history
from cavb.risk.full import full_risk
from cavb.settings.study import StudySettings
from cavb.storage.tables import RULES
from cavb.study.walk import Observer, walk

# Scores that are not returns are traded as if they were returns with this standard deviation.
USUAL_SPREAD = 0.005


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
        risk = full_risk(train.panel)
        books = {rule: RuleBook(train.panel, settings) for rule in CANDIDATES}
        walk(validation, forecaster, *(partial(books[rule].trade, rule, risk) for rule in books))
        quotes = quotes_of(train.panel, validation.months)
        return cls({rule: book.sharpe(quotes) for rule, book in books.items()})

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
        self.books = {name: RuleBook(sample.panel, settings) for name in RULES}
        self.choices: list[dict[str, Any]] = []

    def traders(self, selection: PolicySelection, seen: Window) -> list[Observer]:
        """For the walk through the test months that follow those `seen`."""
        self.choices += selection.rows(month_label(seen.panel.first_month + seen.months.stop))
        rules = {name: selection.best[name] for name in self.books}
        return [
            partial(self.books[name].trade, rule, rule_risk(rule, seen.panel))
            for name, rule in rules.items()
        ]

    def added_to(self, predictions: Predictions) -> Predictions:
        weights = {name: book.weights for name, book in self.books.items()}
        weights["buffered"] = self.sample.if_often_traded(weights["buffered"])
        return replace(predictions, weights=weights, choices=self.choices)


def named_books(
    sample: Sample, settings: StudySettings, forecasts: Float[np.ndarray, " rows"], scaled: bool
) -> dict[str, NamedBook]:
    """Each named portfolio, traded on one entry's forecasts, which may not be `scaled` returns."""
    if not settings.portfolio:
        return {}
    panel, risk = sample.panel, full_risk(sample.panel)
    books = {
        name: NamedBook(panel, NamedPortfolio.of(name, settings, risk_history(panel)))
        for name in settings.portfolio
    }
    for month, forecast in zip(sample.whole, sample.by_month(forecasts), strict=True):
        for book in books.values():
            book.trade(risk, month, as_returns(forecast, scaled))
    return books


def as_returns(forecast: Float[np.ndarray, " N"], scaled: bool) -> Float64[np.ndarray, " N"]:
    """One month's forecasts as they are or, if they are only scores, at the size of returns."""
    forecast = forecast.astype(np.float64)
    if scaled or np.isnan(forecast).all():
        return forecast
    return USUAL_SPREAD * (forecast - np.nanmean(forecast)) / (np.nanstd(forecast) or 1)
