"""A discount-factor model: portfolio weights first, then loadings on those portfolios."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from cavb.errors import FitError
from cavb.models.base import Fitted
from cavb.models.factor.base import FittedFactors, LatentFactorModel
from cavb.models.factor.discount.networks import Attention, MacroInput, StockNetwork
from cavb.models.factor.discount.objectives import (
    BetaLoss,
    Market,
    PricingLoss,
    pricing_matrix,
    whole_months,
)
from cavb.models.networks.blocks import Rows, map_rows, row_blocks
from cavb.models.networks.model import FittedNetwork, NetworkModel, is_large
from cavb.models.networks.schedule import TrainingSchedule
from cavb.models.networks.trainer import Trainer
from cavb.models.networks.weights import named_arrays
from cavb.panel import CrossSection, Past, Window

_outputs = jax.jit(StockNetwork.__call__)


class Networks(NamedTuple):
    weights: StockNetwork
    beta: StockNetwork


def evaluate(network: StockNetwork, macro: MacroInput, past: Past) -> Float[np.ndarray, "N O"]:
    return map_rows(_outputs, network, past.characteristics, macro(past))


class FittedDiscount(FittedNetwork, FittedFactors):
    """The first factor is the discount factor's own portfolio, scaled to a mean square of one."""

    model: "DiscountModel"

    @cached_property
    def macro(self) -> MacroInput:
        mean, scale = self.arrays["macro_mean"], self.arrays["macro_scale"]
        return MacroInput(self.model.macro_months, mean, scale)

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        return evaluate(self.network.beta, self.macro, past) * self.info["return_scale"]

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """A stock with no return earns zero, as in the backtest."""
        holdings = evaluate(self.network.weights, self.macro, month.past)
        earned = np.nan_to_num(month.returns) @ holdings / max(len(holdings), 1)
        return self.arrays["whitening"] @ earned

    def _skeleton(self, rng: np.random.Generator) -> Networks:
        return self.model.build(rng, self.arrays["columns"], len(self.macro.mean))


@dataclass(frozen=True, eq=False)
class Fitting:
    """What the stages of one fit share. The `loss` prices the stocks against a constant."""

    train: Window
    validation: Window
    trainer: Trainer
    macro: MacroInput
    loss: PricingLoss

    def portfolio_returns(self, weights: StockNetwork, window: Window) -> Float[np.ndarray, "T K"]:
        """In the units of the market's `rows`."""
        products, stocks = self.trainer.sums(self.loss, (weights,), row_blocks(window))
        return (products[:, -1, :-1] / stocks[:, 0, :1].clip(1))[window.months]


@dataclass(frozen=True, kw_only=True)
class DiscountModel(NetworkModel, LatentFactorModel):
    """Each step on the weights samples `sampled_stocks` stocks from every training month.

    `reconstruction` weighs the loss that gives the portfolios beyond the first their purpose.
    """

    hidden: tuple[int, ...] = (64, 64)
    beta_hidden: tuple[int, ...] = (32,)
    sampled_stocks: int = 16
    reconstruction: float = 10.0
    macro_units: int = 4
    macro_months: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("hidden", "beta_hidden", "sampled_stocks", "reconstruction")
        self._require_positive("macro_units", "macro_months")

    @property
    def series(self) -> set[str]:
        return {"macro"}

    @property
    def memory(self) -> int:
        return self.macro_months

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedDiscount

    def build(
        self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"], series: int
    ) -> Networks:
        macro, attention = (series, self.macro_units), self._attention(rng, columns)
        weights = StockNetwork(rng, columns, [*self.hidden, self.k], macro, attention)
        return Networks(weights, StockNetwork(rng, columns, [*self.beta_hidden, self.k], macro))

    def _attention(
        self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"]
    ) -> Attention | None:
        return None

    @abstractmethod
    def _train_weights(
        self, weights: StockNetwork, fitting: Fitting
    ) -> tuple[StockNetwork, dict[str, Any]]:
        """The trained network, and any JSON data about it."""

    def _pricing_schedule(self) -> TrainingSchedule:
        """A Sharpe ratio wavers while the weights still improve, so the rate is cut late."""
        return replace(self.month_schedule(1), cut_every=5)

    def _is_brisk(self, train: Window) -> bool:
        """With several factors, the weights spend most of their steps learning to rebuild returns.

        A large sample lets them do that faster. A Sharpe ratio alone would lose by it.
        """
        return self.k > 1 and bool(self.cooling) and is_large(train)

    def _brisk_schedules(self, train: Window) -> tuple[TrainingSchedule, TrainingSchedule]:
        """For a first stage, and for a second that only adjusts what it found."""
        every = 2 * self._pricing_schedule().check_every
        first = replace(
            self.schedule_on(train), batch_blocks=1, check_every=every, validation_share=1
        ).hastened(1 / 2, least_gain=4e-3)
        return first, replace(first, learning_rate=first.learning_rate / 4)

    def _price(
        self, name: str, weights: StockNetwork, fitting: Fitting, schedule: TrainingSchedule
    ) -> StockNetwork:
        # Every step sees every training month, so one block stands for them all.
        blocks = np.zeros((1, 3), np.int32), row_blocks(fitting.validation)
        return fitting.trainer.train(name, fitting.loss, (weights,), blocks, schedule)[0]

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        seen, rows = train.through(validation), Rows.of(train)
        macro = MacroInput.learn(train, self.macro_months)
        market = Market(
            rows, seen.table([macro(month.past) for month in seen]), whole_months(train)
        )
        weights, beta = self.build(trainer.rng, train.columns, len(macro.mean))
        unconditional = pricing_matrix(train, np.ones((len(train.returns), 1)))
        penalties = self.l1_on(train), self.reconstruction, 0.0
        pricing = PricingLoss(market, unconditional, *penalties, self.sampled_stocks)
        fitting = Fitting(train, validation, trainer, macro, pricing)
        weights, info = self._train_weights(weights, fitting)

        returns = fitting.portfolio_returns(weights, seen) * rows.scale
        whitening = _whitening(returns[: len(train)], train.moments.count)
        factors = returns @ whitening.T
        loss = BetaLoss(market, seen.table(factors), self.l1_on(train))
        blocks = row_blocks(train), row_blocks(validation)
        beta = self.started_on(train, beta)
        (beta,) = trainer.train("beta network", loss, (beta,), blocks, self.schedule_on(train))
        arrays = named_arrays(Networks(weights, beta)) | {
            "columns": train.columns,
            "macro_mean": macro.mean,
            "macro_scale": macro.scale,
            "whitening": whitening,
            "factors": factors,
        }
        return self.fitted_class(
            self, arrays, tuple(trainer.stages), info | {"return_scale": rows.scale}
        )


def _whitening(
    returns: Float[np.ndarray, "months K"], counts: np.ndarray
) -> Float[np.ndarray, "K K"]:
    """Makes E[FF'] the identity over the training rows. Triangular, to keep the first factor."""
    second = (returns.T * counts) @ returns / counts.sum()
    if not (second.diagonal() > 0).all():
        raise FitError("a portfolio of the discount factor ended with no holdings. Lower l1")
    return np.linalg.inv(np.linalg.cholesky(second + 1e-6 * np.diag(second.diagonal())))
