"""Portfolio rules that know risk and cost, and their choice on validation months."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Float64

from cavb.evaluation.portfolios import Holdings, backtest, sharpe_ratio
from cavb.evaluation.sorts import beyond_microcaps
from cavb.evaluation.trading import buffered_weights, mean_variance_weights
from cavb.models import Ensemble
from cavb.panel import Panel, Window
from cavb.study.contenders import Usage
from cavb.study.forecasts import Forecaster
from cavb.study.risk import ResidualSpread, Risk
from cavb.study.settings import StudySettings

RuleKind = Literal["deciles", "buffered", "mean_variance"]

_ALL = slice(None)


@dataclass(frozen=True)
class Rule:
    """`strength` is the buffer, or the multiple of the trading cost that is charged each month."""

    kind: RuleKind
    strength: float

    def weights(
        self,
        risk: Risk,
        held: Float[np.ndarray, " N"],
        cost_bps: float,
        allowed: np.ndarray | slice = _ALL,
    ) -> Float64[np.ndarray, " N"]:
        weights = np.zeros(len(held))
        forecast, held = risk.outlook.forecast[allowed], held[allowed]
        if self.kind == "mean_variance":
            model = risk.exposures[allowed], risk.own_variances[allowed]
            penalty = self.strength * cost_bps / 10_000
            weights[allowed] = mean_variance_weights(forecast, *model, held, penalty)
        else:
            weights[allowed] = buffered_weights(forecast.astype(np.float32), held, self.strength)
        return weights


DECILES = Rule("deciles", 0.1)
RULES = (
    DECILES,
    *(Rule("buffered", buffer) for buffer in (0.2, 0.3, 0.5)),
    *(Rule("mean_variance", multiple) for multiple in (0.1, 0.3, 1.0)),
)
# For a model that had no validation months.
UNTUNED = {
    "deciles": DECILES,
    "buffered": Rule("buffered", 0.3),
    "mean_variance": Rule("mean_variance", 0.3),
    "chosen": DECILES,
}


@dataclass(eq=False)
class Book:
    """A portfolio through time."""

    panel: Panel
    settings: StudySettings
    months: list[Holdings] = field(default_factory=list)

    def trade(self, rule: Rule, risk: Risk, t: int) -> None:
        rows, held = self.panel.rows(t, t + 1), np.zeros(len(self.panel.ids))
        for last in self.months[-1:]:
            held[last.stocks] = last.drifted
        stocks, share = self.panel.stocks[rows], self.settings.microcap_share
        allowed = (
            _ALL if self.settings.microcaps else beyond_microcaps(self.panel.caps[rows], share)
        )
        weights = rule.weights(risk, held[stocks], self.settings.cost_bps, allowed)
        risk_free = float(self.panel.risk_free[t])
        self.months.append(Holdings(stocks, weights, self.panel.returns[rows], risk_free))

    @property
    def sharpe(self) -> float:
        return sharpe_ratio(backtest(self.months, self.settings.cost_bps).net)


@dataclass(frozen=True)
class Trial:
    """Each rule's Sharpe ratio after costs on the validation months; NaN if it held nothing."""

    scores: dict[Rule, float]

    @classmethod
    def run(
        cls,
        model: Ensemble,
        train: Window,
        validation: Window,
        usage: Usage,
        settings: StudySettings,
    ) -> "Trial":
        """With the fit from before any refit, which has not trained on those months."""
        model = model.before_refit
        spread = ResidualSpread.learn(model, train)
        books = {rule: Book(train.panel, settings) for rule in RULES}
        months = Forecaster(model, usage.premium, settings.premium_months).walk(
            validation, whole_past=True
        )
        for t, (_, outlook) in zip(validation.months, months, strict=True):
            risk = Risk(model, spread, outlook)
            for rule, book in books.items():
                book.trade(rule, risk, t)
        return cls({rule: book.sharpe for rule, book in books.items()})

    @property
    def best(self) -> dict[str, Rule]:
        """The best rule of each kind, and as `chosen` the best of all. The simpler wins a tie."""
        ranked = sorted(self.scores, key=lambda rule: -np.nan_to_num(self.scores[rule]))[::-1]
        return {str(rule.kind): rule for rule in ranked} | {"chosen": ranked[-1]}

    def rows(self, window: str) -> list[dict[str, Any]]:
        """For tuning.csv."""
        return [
            {
                "window": window,
                "part": "portfolio",
                "settings": {"rule": rule.kind, "strength": rule.strength},
                "score": None if np.isnan(score) else score,
                "chosen": rule == self.best["chosen"],
            }
            for rule, score in self.scores.items()
        ]
