"""Next month's forecasts, risks and weights, from a model and the latest rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float64

from cavb.contracts import Forecaster, RiskModel
from cavb.data import DataSettings, LoadedPanel, Source
from cavb.data.companions.factors import with_observed_factors
from cavb.data.latest import load_latest
from cavb.errors import DataError, FitError
from cavb.live.checks import other_ids_error, refuse_misleading, seen_error
from cavb.live.model import LiveModel
from cavb.live.months import baseline_from_panel, refuse_broken_months
from cavb.live.risk import StockRisk
from cavb.months import month_label, parse_month
from cavb.panel import Panel, Past, month_end
from cavb.risk.calibrator import QuantileCalibrator
from cavb.risk.characteristic.history import RiskHistory, walk_risk, with_history
from cavb.risk.characteristic.model import CharacteristicModel
from cavb.risk.full import FullRisk
from cavb.risk.full.record import Record
from cavb.study.walk import forecast_month, walk

_TABLES = {
    "macro": ("table of macro", "--macro"),
    "portfolios": ("table of portfolios", "--portfolios"),
    "factor_file": ("factor file", "--factor-file"),
}


@dataclass(frozen=True, eq=False)
class NextMonth:
    """The `forecast` and `risk` of the last month of the `loaded` panel, whose `past` this is."""

    model: LiveModel
    loaded: LoadedPanel
    past: Past
    forecaster: Forecaster
    forecast: Float64[np.ndarray, " N"]
    risk: StockRisk
    shared_risk: RiskHistory
    full_risk: FullRisk
    notes: list[str]

    @classmethod
    def of(
        cls,
        model: LiveModel,
        source: Source,
        data: DataSettings,
        series: dict[str, Source],
        accepted: Collection[int],
    ) -> "NextMonth":
        """`accepted` has the months of rows that the user vouches for, however unusual."""
        record, unseen = model.record, model.record.first_unseen
        for kind in record.series.keys() - series.keys():
            what, option = _TABLES[kind]
            raise DataError(f"The model was fitted with a {what}.\nGive it with {option}.")
        for kind in series.keys() - record.series.keys() - {"risk_free"}:
            what, option = _TABLES[kind]
            raise DataError(f"The model was fitted with no {what}.\nLeave {option} out.")
        asked = data.end is not None
        last = min(data.bounds[1] + 1 - data.lag, parse_month("9999-12"))
        if last + data.lag < unseen:
            raise seen_error(model, last + data.lag)
        # Older rows are in the model's history already, so they are not even read.
        data = replace(data, start=month_label(model.first_needed), end=month_label(last))
        tables = {kind: table for kind, table in series.items() if kind != "factor_file"}
        # The history features are made from every characteristic, even one that is left out.
        unused = () if model.model.reads_history else model.left_out
        loaded = load_latest(source, data, record.characteristics, unused, **tables)
        if "factor_file" in series:
            loaded = with_observed_factors(loaded, series["factor_file"], data.encoding)
        refuse_misleading(model, loaded, last + data.lag if asked else None)
        baseline = model.baseline or baseline_from_panel(model, source, data)
        refuse_broken_months(model, baseline, loaded, accepted)

        panel, shared_risk, full, notes = _carried_forward(model, loaded)
        past = panel.sections[-1].past
        if panel.moments.count[-1]:
            notes.append(
                "The panel has returns for the month that is forecast. They were not used."
            )
        if np.isnan(past.dispersion):
            past = replace(past, dispersion=model.history.dispersions[-1])
            notes.append("The panel has no recent returns, so risk is as it was at the fit.")
        forecaster, factors = model.forecaster_and_risk()
        calibrator = QuantileCalibrator(model.history.widths)
        risk = StockRisk(full if model.risk_state else None, factors, calibrator)
        since_fit = panel.sections[unseen - panel.first_month : -1]
        try:
            walk(since_fit, forecaster, risk.learn)
            forecast = forecast_month(forecaster, past)
            risk.distribution(past)
        except FitError as error:
            cause = str(error).replace(". ", ".\n", 1)
            raise FitError(f"The model cannot be used, because {cause}.") from None
        notes = [*loaded.notes, *notes]
        return cls(model, loaded, past, forecaster, forecast, risk, shared_risk, full, notes)

    @property
    def month(self) -> int:
        return self.loaded.panel.first_month + len(self.loaded.panel) - 1

    @property
    def portfolio_risk(self) -> RiskModel:
        """A model from before format 3 has too few months behind the full risk model."""
        return self.risk.full or self.risk.factors or self.full_risk

    def stocks(self, weights: Float64[np.ndarray, " N"]) -> pl.DataFrame:
        """Each stock's forecast, weight and risk."""
        risks = self.risk.columns(self.past, self.forecast)
        rows = pl.DataFrame({"id": self.past.ids}, {"id": pl.String})
        return rows.with_columns(forecast=self.forecast, weight=weights, **risks).fill_nan(None)

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the month, and with the ids `typed`."""
        month = pl.lit(month_end(self.month).item())
        return rows.select(self.typed(rows["id"]), month.alias("month"), pl.exclude("id"))

    def typed(self, ids: pl.Series) -> pl.Series:
        """Ids that are text, in the type of the panel's if they all fit it."""
        cast = ids.cast(self.loaded.id_type, strict=False)
        return cast if cast.cast(pl.String).equals(ids) else ids


def _carried_forward(
    model: LiveModel, loaded: LoadedPanel
) -> tuple[Panel, RiskHistory, FullRisk, list[str]]:
    """The panel as the model is given it, the two shared risk models since the fit, and notes."""
    panel, saved, notes = loaded.panel, model.risk_state, []
    # A model that reads all the earlier months needs their history features too.
    if model.months_read == len(model.history.counts) and model.model.reads_history:
        saved = None
    state = CharacteristicModel.restored(saved, panel.ids) if saved else None
    if state and not state.knows_ids(panel):
        if model.model.reads_history:
            raise other_ids_error(loaded)
        notes.append("Most ids are not those of the fit, so their records of risk are lost.")
    panel, history = (
        with_history(panel, state)
        if model.model.reads_history
        else (panel, walk_risk(panel, state))
    )
    record = Record.restored(saved) if saved else None
    return panel, history, FullRisk.walk(panel, history, record), notes
