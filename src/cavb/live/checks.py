"""Whether a panel has the columns and the months that a model needs."""

from cavb.data import LoadedPanel
from cavb.errors import DataError
from cavb.live.blend import BlendModel
from cavb.live.model import LiveModel
from cavb.months import month_label
from cavb.panel.panel import DISPERSION_MONTHS
from cavb.settings.data import SIDES, side_option
from cavb.words import listed


def seen_error(model: LiveModel, month: int) -> DataError:
    return DataError(
        f"The latest characteristics predict {month_label(month)}, and the model was fitted on "
        f"returns up to {model.record.last_month}, so it has seen the answer.\nAdd later rows "
        "(under --timing aligned, with blank returns), or fit a model with an earlier --end."
    )


def other_ids_error(loaded: LoadedPanel) -> DataError:
    return DataError(
        f"The model carries each stock's history by its id, and most ids in {loaded.name} are not "
        "those of the fit.\nGive the ids that it was fitted with, or fit it again."
    )


def refuse_misleading(model: LiveModel, loaded: LoadedPanel, asked: int | None) -> None:
    """`asked` is the month to forecast."""
    recall = model.months_read
    panel, record, lag = loaded.panel, model.record, model.record.data.lag
    month, unseen = panel.first_month + len(panel) - 1, record.first_unseen
    if month < unseen:
        raise seen_error(model, month)
    refuse_other_columns(record.columns, record.series, loaded)
    for side, found in loaded.checks["sides"].items():
        if not panel.sections[-1].past.has(side):
            raise DataError(
                f"In {loaded.name}, {found['column']} is blank in the rows of "
                f"{month_label(month - lag)}, the latest.\nFill it in, or forecast an earlier "
                "month with --end."
            )
    if recall and panel.first_month > unseen - recall + 1:
        raise DataError(
            f"The model reads {recall} months of history, so it needs the panel from "
            f"{month_label(unseen - recall)}.\nGive a longer one."
        )
    if panel.first_month > unseen:
        raise DataError(
            f"{loaded.name} lacks the months since the fit, which its forecasts and risk need: "
            f"its characteristics begin in {month_label(panel.first_month - lag)}.\nGive the rows "
            f"from {month_label(model.first_needed - lag)} on, or fit the model again."
        )
    # A blend's forecasts are scaled by the dispersion of the last few months' returns.
    if model.model.reads_history or isinstance(model.model, BlendModel):
        latest_first = model.history.counts[::-1]
        if latest_first[unseen - panel.first_month : DISPERSION_MONTHS].any():
            raise DataError(
                f"The model needs the last months of its fit, and {loaded.name} begins too late."
                f"\nGive the rows from {month_label(model.first_needed - lag)} on."
            )
    if asked is not None and month < asked:
        raise DataError(
            f"{loaded.name} stops too early to forecast {month_label(asked)}, the month after "
            f"--end.\nAdd the later rows, or leave out --end to forecast {month_label(month)}."
        )


def refuse_other_columns(
    columns: list[str], series: dict[str, list[str]], loaded: LoadedPanel
) -> None:
    """`columns` are the optional ones that the fit had, and `series` those of its tables."""
    had, has = set(columns), set(loaded.checks["columns"])
    for side in sorted((had - has) & SIDES.keys() | (has - had) & {"sectors"}):
        how, remedy = ("with", "Name that column") if side in had else ("without", "Leave it out")
        raise DataError(f"The model was fitted {how} {side_option(side)}.\n{remedy}, or fit again.")
    for column in sorted((had - has) | ((has - had) & {"rf"})):
        other = " or --risk-free" if column == "rf" else ""
        raise DataError(
            f"The model was fitted {'with' if column in had else 'without'} the column {column!r}"
            f"{other}, and {loaded.name} differs.\nGive the same columns{other}, or fit again."
        )
    for kind, names in series.items():
        if [n.casefold() for n in loaded.checks["series"][kind]] != [n.casefold() for n in names]:
            raise DataError(
                f"The table of {kind} does not have the columns that the model was fitted with.\n"
                f"Give these, in this order: {listed(names, most=50)}."
            )
