"""Refuse a panel whose months since the fit, or whose latest month, are not fit to trade on."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cavb.data import DataSettings, LoadedPanel, Source
from cavb.data.latest import load_latest
from cavb.errors import DataError
from cavb.live.baseline import CAP, FEWEST_STOCKS, MONTHS_KEPT, RETURN, Baseline
from cavb.live.faults import (
    LEAST_COVERAGE,
    MOST_LEAVING,
    cap_fault,
    column_faults,
    return_fault,
    universe_fault,
)
from cavb.live.model import LiveModel
from cavb.months import month_label
from cavb.panel import Panel
from cavb.words import listed

_ALL_STOCKS = (
    "Give all the stocks of the kind that the model was fitted on, as ranks depend on who is "
    "ranked, or fit a model on these. To hold only some, list their ids in --tradable."
)
_RIGHT_VALUES = "Put the right values in those rows, and leave blank only those that are not known."
_RIGHT_RETURNS = "Give net returns and a rate for one month, as decimals such as 0.05 and 0.003."
_RIGHT_CAPS = "Give every stock's market cap in one unit and currency, not its logarithm or rank."
# A vendor's revisions leave the order of a month's stocks far closer than this to what it was.
_SAME_ORDER = 0.5


def refuse_broken_months(
    model: LiveModel, baseline: Baseline, loaded: LoadedPanel, accepted: Collection[int]
) -> None:
    """`baseline` ends with the model's last month. `accepted` has the dates of rows to let pass."""
    panel, record, lag = loaded.panel, model.record, model.record.data.lag
    first, last = record.first_unseen - panel.first_month, len(panel) - 1
    names = np.array([*panel.names, record.data.cap_column, record.data.return_column])
    used = np.array([*(name not in model.left_out for name in panel.names), False, False])
    returns = np.arange(len(names)) == len(names) + RETURN
    reads_caps = record.microcap_share is not None

    def refuse(t: int, fault: str | None, remedy: str) -> None:
        """If there is a fault in the rows that predict the panel's month `t`."""
        month = panel.first_month + t - lag
        if fault and month not in accepted:
            months = ",".join(map(month_label, sorted({*accepted, month})))
            raise DataError(
                f"In the rows of {month_label(month)} of {loaded.name}, {fault}.\n{remedy} If you "
                f"have checked that the month is real, pass --accept {months}."
                f"{_way_back(model, panel, t)}"
            )

    if first > 0:
        again = baseline.then(panel, first - 1)
        if record.first_unseen - 1 not in accepted:
            _refuse_other_stocks(model, loaded, first - 1)
            _refuse_other_values(
                model, loaded, names[(used | returns) & (again.persistence[-1] < _SAME_ORDER)]
            )
        if reads_caps:
            refuse(first - 1, cap_fault(baseline, again), _RIGHT_CAPS)
        refuse(first - 1 + lag, return_fault(again, np.zeros(0, np.float32)), _RIGHT_RETURNS)
        # The next month is compared with this one as the panel has it, in case ids were renamed.
        baseline = replace(baseline, ids=again.ids, ranks=again.ranks, caps=again.caps)

    def refuse_columns(t: int, months: Baseline, judged: np.ndarray, remedy: str) -> None:
        for columns, fault in column_faults(months, judged):
            verb = "has" if columns.sum() == 1 else "have"
            refuse(t, f"{listed(names[columns].tolist())} {verb} {fault}", remedy)

    for t in range(first, last + 1):
        before, baseline = baseline, baseline.then(panel, t)
        refuse(t, universe_fault(before.ids, baseline, "eligible" in record.columns), _ALL_STOCKS)
        judged = used.copy()
        judged[CAP] = t == last and reads_caps
        ended = " If a column has ended, fit again and --exclude it."
        refuse_columns(t, baseline, judged, _RIGHT_VALUES + ended)
        if reads_caps:
            refuse(t, cap_fault(before, baseline), _RIGHT_CAPS)
        # Under the usual timing, these rows hold the returns that last month's rows predicted.
        if (t > first) if lag else (t < last):
            earned = before if lag else baseline
            refuse_columns(t, earned, returns, _RIGHT_VALUES)
            refuse(t, return_fault(earned, panel.sections[t - lag].returns), _RIGHT_RETURNS)


def baseline_from_panel(model: LiveModel, source: Source, data: DataSettings) -> Baseline:
    """For a model that was saved without one: its record, and what the panel has of its months."""
    record, width = model.record, len(model.record.characteristics) + 2
    last = record.first_unseen - 1
    earlier = replace(
        data,
        start=month_label(last + 1 - MONTHS_KEPT),
        end=month_label(last - data.lag),
        check_returns=False,
        macro=None,
        portfolios=None,
    )
    unknown, stocks = np.full((1, width), np.nan), model.history.counts[-1:]
    coverage = np.array([*record.coverage, np.nan, 1])
    no_stocks = np.zeros(0, str), np.zeros((0, width), np.float32), np.zeros(0, np.float32)
    observed, blank = coverage * stocks[:, None], unknown[:, 0]
    baseline = Baseline(stocks, observed, unknown, unknown, unknown, blank, blank, *no_stocks)
    with suppress(DataError):  # It has none of them.
        panel = load_latest(source, earlier, record.characteristics, record.dropped).panel
        if panel.first_month + len(panel) - 1 == last:
            baseline = Baseline.of(panel, len(panel))
    # What is wrong with the whole file must not pass for usual.
    thinned = baseline.coverage[-1] < LEAST_COVERAGE * coverage
    return replace(
        baseline,
        observed=np.where(thinned, coverage * baseline.stocks[:, None], baseline.observed),
        tied=np.where(baseline.tied < 1, baseline.tied, np.nan),
    )


def _refuse_other_stocks(model: LiveModel, loaded: LoadedPanel, t: int) -> None:
    """The panel's month `t` is the model's last, so the two should have the same stocks."""
    panel = loaded.panel
    now, then, which = int(panel.moments.count[t]), int(model.history.counts[-1]), " with a return"
    if model.baseline:  # Returns that a vendor has added since are no change of stocks.
        now, then, which = len(panel.sections[t].ids), int(model.baseline.stocks[-1]), ""
    slack = max(MOST_LEAVING * then, min(FEWEST_STOCKS, then) / 2)
    if not then - slack <= now <= then + 2 * slack:
        raise DataError(
            f"{loaded.name} has {now:,} stocks{which} in {model.record.last_month}, and the "
            f"panel that the model was fitted on had {then:,}.\n{_ALL_STOCKS}"
        )


def _refuse_other_values(model: LiveModel, loaded: LoadedPanel, changed: np.ndarray) -> None:
    if len(changed):
        raise DataError(
            f"In the model's last month, {model.record.last_month}, {loaded.name} and the panel of "
            f"the fit order the stocks differently by {listed(changed.tolist())}.\nGive each "
            "column the meaning, the sign and the dates that it had then, or fit a model on this."
        )


def _way_back(model: LiveModel, panel: Panel, t: int) -> str:
    """How to leave out the panel's month `t` and those after, if one is left to forecast."""
    sound = np.flatnonzero(np.diff(panel.offsets[: t + 1]))[-1:] + panel.first_month
    if not len(sound) or sound[0] < model.record.first_unseen:
        return ""
    return f" To forecast {month_label(sound[0])} instead, pass --end {month_label(sound[0] - 1)}."
