"""Predictions from outside the study: a user's own forecasts, and a simulation's true model."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from cavb.data import DataSettings, Source
from cavb.data.ledger import Ledger
from cavb.data.rows import Layout, read_rows
from cavb.data.stocks import id_text, one_row_each
from cavb.data.tables import is_frame, open_table
from cavb.data.words import counted
from cavb.errors import DataError
from cavb.panel import month_end
from cavb.study.forecasts import Predictions
from cavb.study.sample import Sample

_COLUMNS = "Give the columns month, id and forecast, and optionally fitted and model."


@dataclass(frozen=True, eq=False)
class OwnForecasts:
    """`scaled` is false for scores that rank stocks but are too large to be returns."""

    name: str
    predictions: Predictions
    scaled: bool
    note: str


def true_predictions(sample: Sample, truth: pl.DataFrame) -> Predictions:
    matched = _matched(sample, truth.with_columns(pl.col("id").cast(pl.String)))
    # A stock that has gone is still in the universe of the month after its last row.
    fitted, forecast = matched["fitted"].to_numpy(), matched["forecast"].fill_null(0).to_numpy()
    # The true factors owe nothing to any stock's own return, so they are cross-fitted already.
    return Predictions(fitted, fitted, forecast, (), np.zeros(0, int))


def own_forecasts(
    source: Source,
    label: str | None,
    sample: Sample,
    settings: DataSettings,
    taken: Collection[str],
) -> Iterator[OwnForecasts]:
    """One entrant for each model in the table. `taken` are the names in the race so far."""
    rows, ledger, timing = _read(source, settings)
    label = label or ("own" if is_frame(source) else PurePath(ledger.name).name.split(".")[0])
    labels = [name for name in ("model", "k") if name in rows]
    for key, own in rows.group_by(labels or pl.lit(None), maintain_order=True):
        parts = dict(zip(labels, key, strict=False))
        name = (parts.get("model") or label) + (f"-k{parts['k']}" if parts.get("k") else "")
        # A model's name goes into every table, so it holds nothing that any of them could run.
        name = re.sub(r"[^\w.]+", "-", name).strip("-")[:40].lower() or "own"
        while name in taken:
            name = f"own-{name}"
        taken = {*taken, name}
        remedy = "To enter several sets of forecasts, name them in a column `model`."
        own = one_row_each(own, {}, ledger, remedy)
        dated = own.with_columns(month=month_end(own["month"].to_numpy()))
        yield _entrant(name, _matched(sample, dated), sample, ledger, timing)


def _read(source: Source, settings: DataSettings) -> tuple[pl.DataFrame, Ledger, str]:
    ids, dates = ("id", settings.id_column), ("date", settings.date_column)
    with open_table(source, ["month", *dates, *ids], "the table of forecasts") as table:
        ledger = Ledger(table.name)
        values = {"forecast": table.require("forecast", remedy=_COLUMNS)}
        optional = {name: table.find(name) for name in ("fitted", "model", "k")}
        found = {name: place for name, place in optional.items() if place is not None}
        layout = Layout(
            date=table.require(*dict.fromkeys(["month", *dates]), remedy=_COLUMNS),
            id=table.require(*dict.fromkeys(ids), remedy=_COLUMNS),
            numbers=values | {name: found[name] for name in found.keys() & {"fitted"}},
            labels={name: place for name, place in found.items() if name != "fitted"},
        )
        rows, _ = read_rows(table, layout, ledger)
        lag = settings.lag if table.find("month") is None else 0
    timing = "a row forecasts the month after its date" if lag else "a row forecasts its own month"
    return rows.with_columns(pl.col("month") + lag, id=id_text(rows["id"])), ledger, timing


def _matched(sample: Sample, table: pl.DataFrame) -> pl.DataFrame:
    keys = sample.keys(pl.String())
    joined = keys.join(table, ["month", "id"], how="left", maintain_order="left")
    return joined.select("month", "id", pl.col("^(fitted|forecast)$").cast(pl.Float32))


def _entrant(
    name: str, matched: pl.DataFrame, sample: Sample, ledger: Ledger, timing: str
) -> OwnForecasts:
    matched = matched.with_columns(pl.when(pl.col(pl.Float32).is_finite()).then(pl.col(pl.Float32)))
    # The median is in neither of the deciles that are traded.
    filled = matched.with_columns(
        pl.col(pl.Float32).fill_null(pl.col(pl.Float32).median().over("month"))
    )
    if len(bare := filled.filter(pl.col("forecast").is_null())):
        raise DataError(
            f"{ledger.name} has no forecast by {name} for any stock of the panel in "
            f"{counted(bare['month'].n_unique(), 'test month')} (first: {bare['month'][0]:%Y-%m}, "
            f"when the panel has ids such as {bare['id'][0]}).\n"
            f"Give forecasts for {sample.whole} with the panel's ids; {timing}."
        )
    forecast, blank = filled["forecast"].to_numpy(), np.full(len(filled), np.nan, np.float32)
    fitted = filled["fitted"].to_numpy() if "fitted" in filled else blank
    observed = ~np.isnan(sample.realized)
    explains = not np.isnan(fitted[observed]).any()
    # An expected return varies less than the return itself.
    scaled = bool(np.mean(forecast[observed] ** 2.0) <= np.mean(sample.realized[observed] ** 2))
    gaps = matched["forecast"].null_count()
    remarks = {
        f"{name} comes from {ledger.name}, where {timing}; cavb cannot check that it used only "
        "the past.": True,
        f"It lacks {gaps:,} of the {len(filled):,} forecasts, which take the month's median.": gaps,
        "It has no total R², which needs a column `fitted` for every test month.": not explains,
        "It has no predictive R², as its values are too large to be decimal returns.": not scaled,
    }
    note = " ".join([*(remark for remark, applies in remarks.items() if applies), *ledger.notes()])
    predictions = Predictions(fitted if explains else blank, blank, forecast, (), np.zeros(0, int))
    return OwnForecasts(name, predictions, scaled, note)
