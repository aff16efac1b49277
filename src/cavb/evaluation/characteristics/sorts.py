"""Each characteristic's decile sort: what it earns, what it costs to trade, and how it decays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from jaxtyping import Float, Float32, Float64

from cavb.evaluation.characteristics.columns import Ranks
from cavb.evaluation.characteristics.means import holm, tested_means, time_mean
from cavb.evaluation.characteristics.months import Months, View
from cavb.evaluation.decay import HORIZONS
from cavb.evaluation.observed import SPARE_MONTHS
from cavb.evaluation.performance import performance
from cavb.evaluation.significance import alpha
from cavb.panel.ranks import centred_ranks
from cavb.portfolio.backtest import Holdings, Quotes, backtest
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.many_sorts import Deciles

DECILES = tuple(f"decile_{number}" for number in range(1, 11))
_TRADING = ("sharpe_gross", "sharpe", "turnover", "break_even_bps")


def sort_all(months: Months, views: Sequence[View]) -> list["Sort"]:
    """The sorts of every month, in each of the `views`."""

    def month(t: int) -> list[Deciles]:
        ranks, returns = months.ranks(t), months.panel.returns[months.rows(t)]
        found = []
        for view in views:
            members = months.members(t, view)
            own = ranks if members.all() else ranks.compress(members, axis=1)
            found.append(Deciles.of(own, _sizes(months, t, view), returns[members], months.fewest))
        return found

    by_view = zip(views, zip(*months.each(month), strict=True), strict=True)
    return [Sort(months, view, dict(zip(months.used, own, strict=True))) for view, own in by_view]


def _sizes(months: Months, t: int, view: View) -> Float32[np.ndarray, " members"] | None:
    caps = months.panel.caps[months.rows(t)]
    return caps[months.members(t, view)] if view.weighting == "value" else None


@dataclass(frozen=True, eq=False)
class Sort:
    """All characteristics' `deciles` in one view, by month."""

    months: Months
    view: View
    deciles: dict[int, Deciles]

    @cached_property
    def returns(self) -> Float64[np.ndarray, "span P 10"]:
        """NaN in a month that could not be sorted."""
        span = self.months.span
        returns = np.full((len(span), len(self.months.panel.names), 10), np.nan)
        for t, month in self.deciles.items():
            returns[t - span.start] = month.returns
        return returns

    @property
    def spreads(self) -> Float64[np.ndarray, "span P"]:
        return self.returns[..., -1] - self.returns[..., 0]

    @cached_property
    def signs(self) -> Float64[np.ndarray, " P"]:
        """1 where the top decile earned more than the bottom, and -1 where it earned less."""
        return np.where(time_mean(self.spreads) < 0, -1.0, 1.0)

    def table(
        self,
        costs: TradingCosts,
        quotes: Sequence[Quotes],
        factors: Float[np.ndarray, "span factors"],
    ) -> pl.DataFrame:
        """A row for each characteristic. A month that lacks the `factors` has NaN for them."""
        tests, means = tested_means(self.spreads), time_mean(self.returns)
        means[self.months.is_dummy, 1:-1] = np.nan
        columns = {
            "characteristic": self.months.panel.names,
            **self.view._asdict(),
            "months": tests.pop("months"),
            "stocks": time_mean([month.stocks for month in self.deciles.values()]),
            **dict(zip(DECILES, means.T, strict=True)),
            "spread": tests.pop("mean"),
            **tests,
            **self._trading(costs, quotes),
            **self._alphas(factors),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def _trading(self, costs: TradingCosts, quotes: Sequence[Quotes]) -> dict[str, np.ndarray]:
        """Of the portfolio that is long whichever end earned more, over the months it was held."""
        record = backtest(self._holdings(), quotes)
        paid, found = (
            record.gross - record.net(costs),
            np.full((len(_TRADING), len(self.signs)), np.nan),
        )
        for place, spread in enumerate(self.spreads.T):
            if len(held := np.flatnonzero(~np.isnan(spread))):
                # Selling out, in a month with no sort, is charged to the month before.
                cost, turnover = (
                    np.add.reduceat(x[:, place], held) for x in (paid, record.turnover)
                )
                gross = record.gross[held, place]
                measures = performance(gross, gross - cost, turnover)
                found[:, place] = [measures[name] for name in _TRADING]
        return dict(zip(_TRADING, found, strict=True))

    def _holdings(self) -> Iterator[Holdings]:
        panel = self.months.panel
        for t in self.months.span:
            rows, members = self.months.rows(t), self.months.members(t, self.view)
            weights = np.zeros((len(panel.names), members.sum()))
            if t in self.deciles:
                ranks, sizes = self.months.ranks(t, members), _sizes(self.months, t, self.view)
                weights = self.deciles[t].weights(ranks, sizes, self.signs)
            stocks, returns = panel.stocks[rows][members], panel.returns[rows][members]
            yield Holdings(stocks, weights, returns, float(panel.risk_free[t]))

    def _alphas(self, factors: Float[np.ndarray, "span factors"]) -> dict[str, np.ndarray]:
        """Monthly, as the spreads are."""
        found = np.full((3, len(self.signs)), np.nan)
        for place, spread in enumerate(self.spreads.T):
            known = ~np.isnan(spread + factors.sum(axis=1))
            if factors.size and known.sum() >= factors.shape[1] + SPARE_MONTHS:
                test = alpha(spread[known], factors[known])
                found[:, place] = [test.get(name, np.nan) for name in ("alpha", "t", "p_value")]
        monthly, t, p_values = found[0] / 12, found[1], found[2]
        tests = {"t": t, "p_value": p_values, "p_holm": holm(p_values)}
        return {"alpha": monthly, "alpha_error": monthly / t} | {
            f"alpha_{name}": values for name, values in tests.items()
        }

    def decay(self) -> pl.DataFrame:
        """What one month's ranking says of each later month, as in `monthly_decay`."""
        months, panel = self.months, self.months.panel
        # Each stock's return and the rank of it, by month, with blank months after the last.
        table = np.full((2, len(panel) + HORIZONS, len(panel.ids)), np.nan, np.float32)
        for t in months.used:
            stocks, returns = panel.stocks[months.rows(t)], panel.returns[months.rows(t)]
            table[:, t, stocks] = returns, 2 * centred_ranks(returns) / len(returns)

        def month(t: int) -> np.ndarray:
            members, deciles = months.members(t, self.view), self.deciles[t]
            ranks, stocks = months.ranks(t, members), panel.stocks[months.rows(t)][members]
            earned, return_ranks = table[:, t : t + HORIZONS].take(stocks, axis=2)
            weights = deciles.weights(ranks, _sizes(months, t, self.view), np.ones(len(ranks)))
            spreads = weights @ np.nan_to_num(earned).T
            spreads[np.isnan(deciles.stocks)[:, None] | np.isnan(earned).all(axis=1)] = np.nan
            correlations = Ranks.of(ranks).crossed(Ranks.of(return_ranks), months.fewest)
            return np.array([correlations.ravel(), spreads.ravel()])

        correlations, spreads = map(tested_means, np.stack(months.each(month), axis=1))
        columns = {
            "characteristic": np.repeat(panel.names, HORIZONS),
            "horizon": np.tile(np.arange(1, HORIZONS + 1), len(panel.names)),
            "months": spreads["months"],
        }
        for name, tests in (("correlation", correlations), ("spread", spreads)):
            columns |= {name: tests["mean"], f"{name}_error": tests["error"]}
        return pl.DataFrame(columns, nan_to_null=True)
