"""From a user's table of holdings to weights at today's prices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float64

from cavb.data import LoadedPanel
from cavb.data.companions.holdings import HoldingsTable
from cavb.errors import DataError, require
from cavb.live.positions import panel_ids, refuse_misspelt
from cavb.months import month_label
from cavb.panel import Panel
from cavb.portfolio.backtest import Holdings
from cavb.words import counted, listed, month_spans

# Long positions worth more than this many times the AUM show that it is out of date.
_MOST_INVESTED = 1.02
# Positions worth less than this share of it are in thousands, or are no values at all.
_LEAST_INVESTED = 0.005
# A capital within this share of it needs no remark.
_SAME_CAPITAL = 0.01
_TODAYS = "give only id and weight, at today's prices"


@dataclass(frozen=True, eq=False)
class Held:
    """Fractions of the capital `aum`, when the month that is forecast begins.

    Attributes
    ----------
    weights : Of that month's stocks.
    departed : Of the holdings that are not among them, by id.
    is_given : Whether the user gave holdings.
    is_drifted : Whether they are an earlier output, and so only drift can have changed them.
    """

    weights: Float64[np.ndarray, " N"]
    departed: dict[str, float]
    aum: float | None
    is_given: bool = False
    is_drifted: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        table: HoldingsTable | None,
        loaded: LoadedPanel,
        aum: float | None,
        drift: bool | None = None,
    ) -> Self:
        """An output of `predict` is drifted, unless `drift` is false."""
        ids, (latest, known) = loaded.panel.sections[-1].ids.tolist(), panel_ids(loaded)
        require(
            not drift or (table and table.month is not None),
            "--drift needs an output of predict as the holdings, to know their month.\n"
            "Give one, or leave --drift out and give the holdings at today's prices.",
        )
        if table is None:
            return cls(np.zeros(len(ids)), {}, aum)
        held: dict[str, float] = dict(table.rows.iter_rows())
        cash = [held.pop(key) for key in [*held] if key.lower() == "cash" and key not in latest]
        notes, growth, drifts = [], 1.0, _drifts(table, loaded, drift)
        refuse_misspelt([*held], latest, known, "the holdings", loaded.name)
        if table.in_money and (held or cash):
            aum, note = _capital(table.name, np.array([*held.values()]), cash, aum)
            held, notes = {key: value / aum for key, value in held.items()}, [note]
        elif drifts:
            held, growth, notes = _drifted(held, table, loaded.panel)
        elif table.month is not None:
            notes = [
                f"The holdings are an output for {month_label(table.month)}. Its weights were "
                "taken as already traded, at today's prices, and were not drifted."
            ]
        if table.capital:
            aum, remarks = _carried(table.capital * growth, aum)
            notes += remarks
        weights = np.array([held.pop(key, 0.0) for key in ids])
        return cls(weights, held, aum, True, drifts, tuple(notes))

    def by_id(self, ids: np.ndarray) -> dict[str, float]:
        """Every holding, given the `ids` of the month's stocks."""
        held = self.weights != 0
        return dict(zip(ids[held].tolist(), self.weights[held], strict=True)) | self.departed

    @property
    def sold(self) -> float:
        """The absolute sum of the departed weights."""
        return float(np.abs([*self.departed.values()]).sum())


def _capital(
    name: str, values: np.ndarray, cash: list[float], aum: float | None
) -> tuple[float, str]:
    """What money values are fractions of, and a note that says so."""
    total, long_only = float(values.sum() + sum(cash)), (values > 0).all()
    if cash or (aum is None and long_only):
        require(total >= 1, f"{name} adds up to {total:,.0f}, with its cash.\nCheck its signs.")
        other = f", and not the AUM of {aum:,.0f}" if aum and abs(aum - total) >= 1 else ""
        return total, f"The capital is the sum of the holdings and cash, {total:,.0f}{other}."
    remedy = "Give today's capital with --aum, or add a row with the id cash."
    if aum is None:
        raise DataError(
            f"{name} has short positions in money, and the capital is unknown.\n{remedy}"
        )
    if long_only and total > _MOST_INVESTED * aum:
        raise DataError(
            f"{name} adds up to {total:,.0f}, more than the AUM of {aum:,.0f}.\n{remedy}"
        )
    if np.abs(values).sum() < _LEAST_INVESTED * aum:
        raise DataError(
            f"{name} is worth next to nothing beside the AUM of {aum:,.0f}.\nGive its values in "
            "the AUM's unit, or add a row with the id cash. If they are weights, name them weight."
        )
    return aum, f"The capital is the AUM of {aum:,.0f}, so {aum - total:z,.0f} is taken for cash."


def _carried(capital: float, aum: float | None) -> tuple[float, list[str]]:
    """The AUM, or else the `capital` that an earlier trade list has grown to, with any note."""
    theirs = f"that of the holdings, about {capital:,.0f} before costs"
    if aum is None:
        return capital, [f"The capital is {theirs}. If it is not, pass --aum."]
    if abs(capital / aum - 1) < _SAME_CAPITAL:
        return aum, []
    return aum, [f"Money is at the AUM of {aum:,.0f}, and not {theirs}. To change it, pass --aum."]


def _drifts(table: HoldingsTable, loaded: LoadedPanel, drift: bool | None) -> bool:
    """Whether the table's weights are at an earlier month's prices."""
    if table.month is None or drift is False:
        return False
    first, now = loaded.panel.first_month, loaded.panel.sections[-1].past.month
    what = f"{table.name} is an output for {month_label(table.month)}"
    if table.month > now:
        raise DataError(
            f"{what}, which is later than {month_label(now)}, the month that is forecast.\n"
            f"Add the newest rows to {loaded.name}, or give the output for {month_label(now - 1)}."
        )
    if table.month < first:
        raise DataError(
            f"{what}, and the model reads returns only from {month_label(first)} on.\n"
            f"Give the output for {month_label(now - 1)}, or {_TODAYS}."
        )
    if table.edited and table.month < now and drift is None:
        raise DataError(
            f"{what} whose weights were changed, so they may be at that month's prices or at "
            "today's.\nPass --drift if they are what you held as that month began, or --no-drift "
            "if they are at today's prices."
        )
    return table.month < now


def _drifted(
    held: dict[str, float], table: HoldingsTable, panel: Panel
) -> tuple[dict[str, float], float, list[str]]:
    """Today's weights, the growth of the capital, and notes.

    As in a backtest, a stock that leaves is sold then, and one with no return earns nothing.
    """
    assert table.month is not None
    months, silent, growth = range(table.month - panel.first_month, len(panel) - 1), 0, 1.0
    left: list[str] = []
    for t in months:
        month = panel.sections[t]
        weights = np.array([held.pop(key, 0.0) for key in month.ids.tolist()])
        left, silent = [*left, *held], silent + np.isnan(month.returns[weights != 0]).sum()
        stocks = np.arange(len(weights))
        holdings = Holdings(stocks, weights, month.returns, float(panel.risk_free[t]))
        after, growth = holdings.drifted, growth * holdings.growth
        held = dict(zip(month.ids[after != 0].tolist(), after[after != 0].tolist(), strict=True))
    notes = [
        f"The holdings are the output for {month_label(table.month)}, drifted by the returns of "
        f"{month_spans(panel.first_month + t for t in months)}."
    ]
    if len(months) > 1:
        notes.append(
            f"THAT OUTPUT IS {len(months)} MONTHS OLD. If you have traded since, give a later one."
        )
    if silent:
        notes.append(f"They lack {counted(int(silent), 'return')}, taken as no gain or loss.")
    if left:
        notes.append(f"These were not in the panel in between, and count as sold: {listed(left)}.")
    return held, growth, notes
