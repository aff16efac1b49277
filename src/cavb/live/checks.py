"""Whether the latest rows are fit to forecast from, and what they lack."""

import numpy as np

from cavb.data import LoadedPanel
from cavb.data.words import counted, listed
from cavb.errors import DataError
from cavb.live.model import LiveModel
from cavb.panel import Panel, month_label, parse_month


def seen_error(model: LiveModel, month: int) -> DataError:
    return DataError(
        f"The latest characteristics predict {month_label(month)}, and the model was fitted on "
        f"returns up to {model.record.last_month}, so it has seen the answer.\nAdd later rows "
        "(under --timing aligned, with blank returns), or fit a model with an earlier --end."
    )


def refuse_misleading(model: LiveModel, loaded: LoadedPanel, recall: int) -> None:
    """`recall` is the months of macro history that the model reads."""
    panel, record = loaded.panel, model.record
    month, unseen = panel.first_month + len(panel) - 1, parse_month(record.last_month) + 1
    if month < unseen:
        raise seen_error(model, month)
    had, has = set(record.columns), set(loaded.checks["columns"])
    for column in sorted((had - has) | ((has - had) & {"rf"})):
        raise DataError(
            f"The model was fitted {'with' if column in had else 'without'} the column {column!r}, "
            f"and {loaded.name} differs.\nGive the panel the same columns, or fit again."
        )
    for kind, names in record.series.items():
        if [n.casefold() for n in loaded.checks["series"][kind]] != [n.casefold() for n in names]:
            raise DataError(
                f"The table of {kind} does not have the columns that the model was fitted with.\n"
                f"Give these, in this order: {listed(names, most=50)}."
            )
    if recall and panel.first_month > unseen - recall + 1:
        raise DataError(
            f"The model reads {recall} months of macro history, so it needs the panel from "
            f"{month_label(unseen - recall)}.\nGive a longer one."
        )
    sizes = np.diff(panel.offsets)
    usual = sizes[:-1][sizes[:-1] > 0][-12:].max(initial=0) or model.history.counts[-1]
    if sizes[-1] < usual / 2:
        full = panel.first_month + np.flatnonzero(sizes >= usual / 2)[-1:]
        cut = "".join(f", or leave it out with --end {month_label(each - 1)}" for each in full)
        raise DataError(
            f"Only {counted(sizes[-1], 'stock')} of {loaded.name} can be forecast for "
            f"{month_label(month)}, against {usual:,} before.\nComplete the latest month{cut}."
        )


def shortfalls(model: LiveModel, panel: Panel, asked: int | None) -> list[str]:
    """`asked` is the month that the user asked to have forecast."""
    record, stocks = model.record, len(panel.sections[-1].ids)
    shares = zip(panel.names, panel.profile.observed[-1] / stocks, record.coverage, strict=True)
    scarce = [name for name, now, then in shares if now < then / 2 and name not in record.dropped]
    month, unseen = panel.first_month + len(panel) - 1, parse_month(record.last_month) + 1
    since = panel.moments.count[max(unseen - panel.first_month, 0) : -1]
    thin = month - unseen - int((since >= min(stocks, model.history.counts[-1]) / 2).sum())
    notes = {
        f"WARNING: the latest month has under half the usual values of {listed(scarce)}. "
        "The gaps got the median.": scarce,
        f"WARNING: few or no returns were given for {counted(thin, 'month')} since the fit, "
        "which the premium and the risk therefore lack.": thin,
        f"WARNING: the panel stops before --end, so this is for {month_label(month)}.": (
            asked is not None and month < asked
        ),
        "The panel has returns for the month that is forecast. They were not used.": (
            panel.moments.count[-1]
        ),
    }
    return [note for note, applies in notes.items() if applies]
