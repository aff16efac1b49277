"""What a user must know about a rebalancing, in sentences."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cavb.live.rebalance import Rebalance
from cavb.months import month_label
from cavb.portfolio.limits import MAX_DAYS_VOLUME, MAX_WEIGHT, liquid_weights
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.words import counted, listed


def trade_notes(rebalance: Rebalance, rows: pl.DataFrame, limits: pl.DataFrame) -> Iterator[str]:
    """`rows` are its positions, and `limits` its table of limits."""
    yield from _portfolio(rebalance)
    yield from rebalance.held.notes
    if rebalance.held.is_given:
        yield (
            f"Trades: {rows['trade'].abs().sum():.3f} of capital, costing "
            f"{10_000 * rows['cost'].sum():.1f} bps of it. Holdings that have no forecast, and "
            f"so are closed: {len(rebalance.held.departed):,}."
        )
    yield from _limits(rebalance, limits)
    yield from _without_caps(rebalance)
    yield from _unpriced(rebalance)


def _portfolio(rebalance: Rebalance) -> Iterator[str]:
    weights, mandate, allowed = rebalance.weights, rebalance.mandate, int(rebalance.allowed.sum())
    long, short = weights.clip(min=0).sum(), -weights.clip(max=0).sum()
    among = f", among the {allowed:,} stocks that may be held" if allowed < len(weights) else ""
    yield f"Portfolio: {mandate.name}, {long:.2f} long and {short:z.2f} short{among}."
    is_sort = mandate.name in ("deciles", "buffered")
    if long < 0.01 and is_sort and allowed < FEWEST_RANKED:
        yield f"It is empty: only {allowed} stocks may be held, and deciles need {FEWEST_RANKED}."
    elif long < 0.01 and is_sort:
        yield "It is empty, as every stock has the same forecast."
    elif long < 0.01:
        other = " Try --rule deciles." if mandate.rule else ""
        yield f"It has too few stocks, or too little to gain after costs.{other}"
    caps = np.minimum(MAX_WEIGHT, liquid_weights(rebalance.month.past, mandate.aum))
    if is_sort and (large := int((np.abs(weights) > caps + 1e-9).sum())):
        yield (
            f"Deciles ignore risk and liquidity, and {counted(large, 'position')} would pass "
            f"{MAX_WEIGHT:.0%} of the capital or {MAX_DAYS_VOLUME:g} days' volume. To trade, use "
            "--rule banded or a named portfolio."
        )
    if not mandate.is_asked and (saved := [*rebalance.month.model.record.portfolio]):
        yield f"The model also has named portfolios, for --portfolio: {listed(saved)}."
    if rebalance.benchmark is not None and not (
        rebalance.held.weights.any() or rebalance.held.sold
    ):
        yield (
            "Nothing is held, so the trades buy the whole portfolio. As in a backtest's first "
            "month, its limits on trading count from the benchmark."
        )


def _limits(rebalance: Rebalance, limits: pl.DataFrame) -> Iterator[str]:
    found = limits.filter(pl.col("broken_after") > 0)["limit", "broken_after"]
    broken = listed([f"{name} by {amount:.2g}" for name, amount in found.iter_rows()], most=12)
    own, every = rebalance.mandate.portfolio, rebalance.mandate.rebalance_months
    if not rebalance.decision.rebalanced:
        due = month_label((rebalance.month.month // every + 1) * every)
        yield (
            f"It rebalances every {every} months, next for {due}, and until then sells only what "
            "leaves the panel. To rebalance now, pass --rebalance-months 1."
        )
        if broken:
            yield f"LIMITS BROKEN until then: {broken}."
    elif broken:
        yield (
            f"LIMITS BROKEN: {broken}. This month's trades cannot meet them all, so these gave way "
            "as little as they could, as in a backtest."
        )
    frozen = {str(each) for each in own.no_trade} if own else set()
    if gone := [each for each in rebalance.held.departed if each in frozen]:
        yield f"These may not be traded, but have left the panel and count as sold: {listed(gone)}."


def _without_caps(rebalance: Rebalance) -> Iterator[str]:
    """A gap in the data takes a stock out of a cap benchmark, and so may have it sold."""
    past, held, own = rebalance.month.past, rebalance.held.weights, rebalance.mandate.portfolio
    if own and own.benchmark == "cap" and (gaps := (held != 0) & ~(past.caps > 0)).any():
        yield (
            f"MARKET CAPS ARE MISSING for {np.abs(held[gaps]).sum():.1%} of the capital, so these "
            f"holdings are not in the benchmark: {listed(past.ids[gaps].tolist())}."
        )


def _unpriced(rebalance: Rebalance) -> Iterator[str]:
    has_volumes, aum = rebalance.month.loaded.panel.has("volumes"), rebalance.mandate.aum
    if aum and not has_volumes:
        yield "The costs have no market impact, which needs --volume-column."
    elif has_volumes and not aum:
        yield "The costs have no market impact, which needs --aum."
