"""Predictions from outside the study: a user's own forecasts, and a simulation's true model."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from cavb.data import DataSettings, Source
from cavb.data.companions.forecasts import read_forecasts
from cavb.data.io.ledger import Ledger
from cavb.data.io.stocks import one_row_each
from cavb.data.io.tables import is_frame
from cavb.errors import DataError
from cavb.evaluation.hindsight import refuse_hindsight
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import month_end
from cavb.words import counted

# Against the returns' own size. An expected return is far smaller, and a fitted one no larger.
FORECAST_SIZE, FITTED_SIZE = 0.5, 2.0


@dataclass(frozen=True, eq=False)
class OwnForecasts:
    """`scaled` is false for scores that rank stocks but are too large to be returns.

    `table` has all of its rows, which may begin before the test months.
    """

    name: str
    predictions: Predictions
    scaled: bool
    note: str
    table: pl.DataFrame


def true_predictions(sample: Sample, truth: pl.DataFrame) -> Predictions:
    matched = matched_rows(sample, truth.with_columns(pl.col("id").cast(pl.String)))
    # A stock that has gone is still in the universe of the month after its last row.
    fitted, forecast = matched["fitted"].to_numpy(), matched["forecast"].fill_null(0).to_numpy()
    # The true factors owe nothing to any stock's own return, so they are cross-fitted already.
    return Predictions(fitted, fitted, forecast)


def own_forecasts(
    source: Source,
    label: str | None,
    sample: Sample,
    settings: DataSettings,
    taken: Collection[str],
    ignored: Collection[str],
) -> Iterator[OwnForecasts]:
    """One entrant for each model in the table. `taken` are the names in the race so far, and
    `ignored` those of the panel's columns that were not read."""
    rows, ledger, timing = read_forecasts(source, settings, sample.panel.ids.tolist(), ignored)
    label = label or ("own" if is_frame(source) else PurePath(ledger.name).name.split(".")[0])
    labels = [name for name in ("model", "k") if name in rows]
    for key, own in rows.group_by(labels or pl.lit(None), maintain_order=True):
        parts = dict(zip(labels, key, strict=False))
        ending = f"-k{parts['k']}" if parts.get("k") else ""
        name = (parts.get("model") or label)[: 40 - len(ending) if ending else None] + ending
        # A model's name goes into every table, so it holds nothing that any of them could run.
        name = re.sub(r"[^\w.]+", "-", name).strip("-")[:40].lower() or "own"
        while name in taken:
            name = f"own-{name}"
        taken = {*taken, name}
        remedy = "To enter several sets of forecasts, name them in a column `model`."
        own = one_row_each(own, {}, ledger, remedy)
        dated = own.with_columns(month=month_end(own["month"].to_numpy()))
        yield _entrant(name, dated, sample, ledger, timing)


def matched_rows(sample: Sample, table: pl.DataFrame) -> pl.DataFrame:
    """The table's values for each row of the sample; null where it has no finite one."""
    keys = sample.keys(pl.String())
    joined = keys.join(table, ["month", "id"], how="left", maintain_order="left")
    values = pl.col("^(fitted|forecast)$").cast(pl.Float32)
    return joined.select("month", "id", pl.when(values.is_finite()).then(values))


def _entrant(
    name: str, table: pl.DataFrame, sample: Sample, ledger: Ledger, timing: str
) -> OwnForecasts:
    matched = matched_rows(sample, table)
    if len(bare := matched.filter(pl.col("forecast").count().over("month") == 0)):
        raise DataError(
            f"{ledger.name} has no forecast by {name} for any stock of the panel in "
            f"{counted(bare['month'].n_unique(), 'test month')} (first: {bare['month'][0]:%Y-%m}, "
            f"when the panel has ids such as {bare['id'][0]}).\n"
            f"Give forecasts for {sample.whole} with the panel's ids; {timing}."
        )
    forecast, blank = matched["forecast"].to_numpy(), np.full(len(matched), np.nan, np.float32)
    refuse_hindsight(forecast, sample, f"The forecasts by {name} in {ledger.name}", timing)
    fitted = matched["fitted"].to_numpy() if "fitted" in matched else blank
    observed = ~np.isnan(sample.realized)
    reached = set(sample.months[observed & ~np.isnan(fitted)]) == set(sample.months[observed])
    explains = reached and _is_decimal(fitted, sample, FITTED_SIZE)
    scaled = _is_decimal(forecast, sample, FORECAST_SIZE)
    gaps = matched["forecast"].null_count()
    large = "too large to be decimal returns. If they are in percent, divide them by 100."
    remarks = {
        f"{name} comes from {ledger.name}, where {timing}; cavb cannot check that it used only "
        "the past.": True,
        f"It lacks {gaps:,} of the {len(matched):,} forecasts. Those stocks are in no decile and "
        "in no R², so its scores are not on the same stocks as the models'.": gaps,
        "It has no total R², which needs a column `fitted` for every test month.": not reached,
        f"It has no total R², as its fitted values are {large}": reached and not explains,
        f"It has no predictive R², as its values are {large}": not scaled,
    }
    note = " ".join([*(remark for remark, applies in remarks.items() if applies), *ledger.notes()])
    predictions = Predictions(fitted if explains else blank, blank, forecast)
    return OwnForecasts(name, predictions, scaled, note, table)


def _is_decimal(values: np.ndarray, sample: Sample, most: float) -> bool:
    """Whether their usual size is at `most` this share of the returns', or they beat zero.

    A few wild values make a bad score and not another unit, unless they swamp the returns.
    """
    both = ~np.isnan(values) & ~np.isnan(sample.realized)
    values, realized = values[both].astype(np.float64), sample.realized[both]
    size, error, scale = map(np.linalg.norm, (values, realized - values, realized))
    usual = np.median(np.abs(values)) <= most * np.abs(realized).mean() if both.any() else True
    return bool((usual and size <= 2 * most * scale) or error < scale)
