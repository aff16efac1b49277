"""Next month's forecasts, risks and weights, from a model and the latest rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from jaxtyping import Bool, Float64

from cavb.contracts import Forecaster
from cavb.data import DataSettings, LoadedPanel, Source
from cavb.data.companions.factors import with_observed_factors
from cavb.data.latest import load_latest
from cavb.errors import DataError, FitError
from cavb.live.checks import refuse_misleading, seen_error
from cavb.live.fitting import calibrate
from cavb.live.model import LiveModel
from cavb.live.months import baseline_from_panel, refuse_broken_months
from cavb.live.positions import refuse_misspelt
from cavb.models.factor.risk import FactorRisk
from cavb.months import month_label, parse_month
from cavb.panel import Panel, Past, month_end
from cavb.panel.moments import has_enough_stocks
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import beyond_microcaps
from cavb.portfolio.policies import Rule
from cavb.risk.calibrator import QuantileCalibrator
from cavb.risk.characteristic.history import RiskHistory, walk_risk, with_history
from cavb.risk.characteristic.model import CharacteristicModel
from cavb.risk.full import FullRisk
from cavb.risk.full.record import Record
from cavb.study.walk import forecast_month, walk

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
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
    risk: FactorRisk
    shared_risk: RiskHistory
    full_risk: FullRisk
    calibrator: QuantileCalibrator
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

        panel, shared_risk, full = _carried_forward(model, loaded.panel)
        past, notes = panel.sections[-1].past, []
        if panel.moments.count[-1]:
            notes.append(
                "The panel has returns for the month that is forecast. They were not used."
            )
        if np.isnan(past.dispersion):
            past = replace(past, dispersion=model.history.dispersions[-1])
            notes.append("The panel has no recent returns, so risk is as it was at the fit.")
        forecaster, risk = model.forecaster_and_risk()
        calibrator = QuantileCalibrator(model.history.widths)
        since_fit = panel.sections[unseen - panel.first_month : -1]
        try:
            walk(since_fit, forecaster, partial(calibrate, calibrator, risk))
            forecast = forecast_month(forecaster, past)
            risk.distribution(past)
        except FitError as error:
            cause = str(error).replace(". ", ".\n", 1)
            raise FitError(f"The model cannot be used, because {cause}.") from None
        notes = [*loaded.notes, *notes]
        risks = risk, shared_risk, full, calibrator
        return cls(model, loaded, past, forecaster, forecast, *risks, notes)

    @property
    def month(self) -> int:
        return self.loaded.panel.first_month + len(self.loaded.panel) - 1

    @property
    def factor_names(self) -> list[str]:
        return [
            f"factor_{number + 1}" for number in range(len(self.risk.covariance(self.past).factors))
        ]

    def allowed(self, tradable: pl.Series | None) -> Bool[np.ndarray, " N"]:
        """The stocks that may be held. All were ranked, and microcaps are found among all."""
        panel, share = self.loaded.panel, self.model.record.microcap_share
        ids, caps = panel.sections[-1].ids, panel.caps[panel.rows(len(panel) - 1, len(panel))]
        allowed = np.ones(len(ids), bool) if share is None else beyond_microcaps(caps, share)
        if tradable is not None:
            self._refuse_misspelt(tradable, "the tradable stocks")
            allowed &= np.isin(ids, tradable.to_list())
        if not allowed.any():
            raise DataError(
                f"No stock of {self.loaded.name} may be held in {month_label(self.month)}.\nGive "
                "market caps if the model leaves out microcaps, and more stocks in any --tradable."
            )
        return allowed

    def _refuse_misspelt(self, ids: pl.Series, what: str) -> None:
        panel = self.loaded.panel
        latest, known = (set(each.tolist()) for each in (panel.sections[-1].ids, panel.ids))
        refuse_misspelt(ids.to_list(), latest, known, what, self.loaded.name)

    def stocks(
        self,
        rule: Rule,
        holdings: pl.DataFrame | None,
        allowed: Bool[np.ndarray, " N"],
        cost_bps: float,
    ) -> pl.DataFrame:
        """A holding that can no longer be bought gets a row too, in which it is sold."""
        risk, costs = self.risk.distribution(self.past), TradingCosts(cost_bps)
        # A model from before format 3 has too few months behind the full risk model.
        full = self.full_risk if self.model.risk_state else self.risk
        rule_risk = self.shared_risk if rule.kind == "banded" else full
        tradable = np.where(allowed, self.forecast, np.nan)
        rows = pl.DataFrame({"id": self.loaded.panel.sections[-1].ids}, {"id": pl.String})
        held = np.zeros(len(rows))
        if holdings is not None:
            cash = pl.col("id").str.to_lowercase() == "cash"
            holdings = holdings.filter(~cash | pl.col("id").is_in(rows["id"].implode()))
            matched = rows.join(holdings, "id", how="left", maintain_order="left")["held"]
            self._refuse_misspelt(holdings["id"], "the holdings")
            held = matched.fill_null(0).to_numpy()
        quantiles = zip(
            LEVELS, self.calibrator.quantiles(risk, self.forecast, LEVELS).T, strict=True
        )
        rows = rows.with_columns(
            forecast=self.forecast,
            weight=rule.policy(costs).weights(self.past, tradable, rule_risk, held),
            volatility=risk.covariance.volatility,
            own_volatility=np.sqrt(risk.covariance.specific_variance),
            width=self.calibrator.multiples(risk),
            **{f"q{round(100 * level):02d}": values for level, values in quantiles},
            **{f"loading_{j + 1}": values for j, values in enumerate(risk.loadings.T)},
        ).fill_nan(None)
        if holdings is not None:
            rows = rows.join(holdings, "id", how="full", coalesce=True, maintain_order="left_right")
            rows = rows.with_columns(pl.col("weight", "held").fill_null(0))
            trade = pl.col("weight") - pl.col("held")
            rows = rows.with_columns(trade=trade, cost=costs.of_turnover(trade.abs()))
        ids = rows["id"].cast(self.loaded.id_type, strict=False)
        ids = ids if ids.cast(pl.String).equals(rows["id"]) else rows["id"]
        month = pl.lit(month_end(self.month).item())
        return rows.select(ids, month.alias("month"), pl.exclude("id"))

    def factor_returns(self) -> pl.DataFrame:
        """Every past month that had returns; blank if it cannot identify the factors."""
        history = self.risk.forecaster.history
        past, months = history.judged(self.past), history.before(self.past)
        factors, counts = np.array([month.factors for month in months]), past.counts
        factors[~(past.identified & has_enough_stocks(counts, past.k))] = np.nan
        table = pl.DataFrame(factors, self.factor_names, orient="row", nan_to_null=True)
        dates = pl.Series("month", month_end(np.arange(self.month - len(counts), self.month)))
        return table.insert_column(0, dates).filter(counts > 0)

    def factor_risk(self) -> pl.DataFrame:
        """Each factor's covariance with each in the month to come, and its premium.

        The premia are blank if the forecasts are not made from them.
        """
        premia = self.risk.forecaster.forecast(self.past).premia
        premia = premia * np.nan if self.model.risk_model or self.risk.forecaster.own else premia
        labels = pl.DataFrame({"factor": self.factor_names, "premium": premia}, nan_to_null=True)
        covariance = self.risk.covariance(self.past).factors
        return labels.hstack(pl.DataFrame(covariance, self.factor_names, orient="row"))


def _carried_forward(model: LiveModel, panel: Panel) -> tuple[Panel, RiskHistory, FullRisk]:
    """The panel as the model is given it, and the two shared risk models since the fit."""
    saved = model.risk_state
    # A model that reads all the earlier months needs their history features too.
    if model.months_read == len(model.history.counts) and model.model.reads_history:
        saved = None
    state = CharacteristicModel.restored(saved, panel.ids) if saved else None
    panel, history = (
        with_history(panel, state)
        if model.model.reads_history
        else (panel, walk_risk(panel, state))
    )
    return panel, history, FullRisk.walk(panel, history, Record.restored(saved) if saved else None)
