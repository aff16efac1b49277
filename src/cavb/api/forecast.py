"""What a fitted model says of next month."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from cavb.data import DataSettings, Source
from cavb.data.companions.holdings import HoldingsTable, read_holdings
from cavb.live.before_after import before_and_after
from cavb.live.held import Held
from cavb.live.holdings_risk import BENCHMARKS, holdings_report
from cavb.live.limit_use import limit_table
from cavb.live.reasons import explanation
from cavb.live.rebalance import Rebalance
from cavb.live.trade_notes import trade_notes
from cavb.live.trade_summary import as_text, details, headline
from cavb.live.trades import cost_table, positions, trade_list
from cavb.months import month_label
from cavb.risk.full.tables import RiskReport
from cavb.storage.spreadsheets import unguarded
from cavb.words import counted

Place = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """Next month's tables. Returns are monthly, in excess of the risk-free rate.

    Attributes
    ----------
    stocks : Each stock's forecast, weight and risk.
    factors, covariance : The factors' past returns, and their premia and covariance. They are empty
        if the model has no factors.
    notes : What you should know of the data, the holdings and the portfolio.
    trades : Each position before or after, with the largest trade first.
    costs : The commission, spreads, impact and the month's borrowing fee.
    limits : Which limits bind, and how far each is broken before and after the trades.
    before_after : Yearly volatility and tracking error, beta, leverage and the number of names.
    exposures : To each factor, beyond the benchmark's, before and after.
    """

    stocks: pl.DataFrame
    factors: pl.DataFrame
    covariance: pl.DataFrame
    notes: tuple[str, ...]
    trades: pl.DataFrame
    costs: pl.DataFrame
    limits: pl.DataFrame
    before_after: pl.DataFrame
    exposures: pl.DataFrame
    _rebalance: Rebalance = field(kw_only=True)

    @classmethod
    def of(cls, rebalance: Rebalance, reasons: bool, remarks: Sequence[str]) -> Self:
        """`remarks` are added to its notes."""
        month, mandate, record = rebalance.month, rebalance.mandate, rebalance.month.model.record
        rows, limits = positions(rebalance), limit_table(rebalance)
        why, doubts = explanation(month.forecaster, month.past, month.forecast, reasons)
        stocks = month.stocks(rebalance.weights)
        if rebalance.held.is_given:
            traded = rows.select("id", "held", "trade", "cost")
            stocks = stocks.join(traded, "id", how="full", coalesce=True, maintain_order="right")
            stocks = stocks.with_columns(pl.col("weight").fill_null(0))
        stocks = stocks.with_columns(
            each.extend_constant(None, len(stocks) - len(why)) for each in why
        )
        # Given back as holdings, the table shows a change of strategy, as after another fit.
        if rebalance.held.is_given or mandate.rule != record.rules[record.default_rule]:
            stocks = stocks.with_columns(portfolio=pl.lit(mandate.name))
        when = month_label(month.month)
        notes = (
            f"Forecasts of {counted(stocks['forecast'].count(), 'stock')} for {when} by "
            f"{record.name}, fitted up to {record.last_month}.",
            *month.model.age_notes,
            *month.notes,
            *doubts,
            *trade_notes(rebalance, rows, limits),
            *remarks,
        )
        return cls(
            month.labelled(stocks),
            month.risk.factor_returns(month.past),
            month.risk.factor_risk(month.past, borrowed=bool(month.model.risk_model)),
            notes,
            month.labelled(trade_list(rows, rebalance)),
            cost_table(rows, mandate.aum),
            limits,
            *before_and_after(rebalance),
            _rebalance=rebalance,
        )

    def risk(self, holdings: Source | None = None, benchmark: Source | None = None) -> RiskReport:
        """Next month's volatility, tracking error, beta, exposures and contributions to risk.

        Parameters
        ----------
        holdings : A table as for `predict`. By default, this forecast's own weights.
        benchmark : "equal", "cap", "column" for the panel's benchmark column, or such a table.
        """
        month, aum = self._rebalance.month, self._rebalance.mandate.aum

        def read(source: Source, aum: float | None) -> Held:
            return Held.of(holdings_table(source, month.model.record.data), month.loaded, aum)

        held = Held(self._rebalance.weights, {}, aum) if holdings is None else read(holdings, aum)
        if benchmark is None or (isinstance(benchmark, str) and benchmark in BENCHMARKS):
            return holdings_report(month, held, benchmark)
        return holdings_report(month, held, read(benchmark, None))

    def __repr__(self) -> str:
        """It leads with the trades, if there are holdings or a named portfolio."""
        month, mandate = self._rebalance.month, self._rebalance.mandate
        if not (self._rebalance.held.is_given or mandate.portfolio):
            best = self.stocks.sort("forecast", descending=True, nulls_last=True).head(5)
            shown = best.select(
                "id", "forecast", "volatility", "q05", "q95", "weight", "^reason_1$"
            )
            return "\n".join([*self.notes, "The highest forecasts:", as_text(shown)])
        title = f"Portfolio {mandate.name} for {month_label(month.month)}"
        # A note that begins in capitals is a warning.
        first = [*(note for note in self.notes if note[:3].isupper()), *self._rebalance.held.notes]
        return "\n".join(
            [
                headline(title, self.trades, self.costs),
                *dict.fromkeys(first),
                *details(self.trades, self.limits, self.before_after, self.exposures),
                *(note for note in self.notes if note not in first),
            ]
        )


def holdings_table(source: Source, settings: DataSettings) -> HoldingsTable:
    """With any id that a CSV output guarded against spreadsheets as it was before."""
    table = read_holdings(source, settings)
    return replace(table, rows=unguarded(table.rows))
