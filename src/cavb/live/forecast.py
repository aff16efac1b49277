"""Next month's forecasts, risks and weights, from a model and the latest rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Bool

from cavb.data import DataSettings, LoadedPanel, Source
from cavb.data.latest import load_latest
from cavb.errors import DataError, FitError
from cavb.evaluation.sorts import beyond_microcaps
from cavb.live.checks import refuse_misleading, seen_error
from cavb.live.model import LiveModel
from cavb.live.months import baseline_from_panel, refuse_broken_months
from cavb.live.positions import refuse_misspelt
from cavb.panel import Formation, month_end, month_label, parse_month
from cavb.panel.moments import thick_months
from cavb.panel.panel import DISPERSION_MONTHS
from cavb.study.forecasts import Forecaster
from cavb.study.risk import Risk
from cavb.study.rules import Rule
from cavb.study.widths import Widths

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class NextMonth:
    """`forecaster` has seen every month before the last of the `loaded` panel."""

    model: LiveModel
    loaded: LoadedPanel
    forecaster: Forecaster
    risk: Risk
    widths: Widths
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
            raise DataError(f"The model was fitted with a table of {kind}.\nGive it with --{kind}.")
        for kind in series.keys() - record.series.keys() - {"risk_free"}:
            raise DataError(f"The model was fitted with no table of {kind}.\nLeave --{kind} out.")
        asked = data.end is not None
        # Older rows are in the model's history already, so they are not even read.
        recall = model.ensemble.members[0].model.memory if "macro" in series else 0
        start = unseen - max(recall, DISPERSION_MONTHS)
        last = min(data.bounds[1] + 1 - data.lag, parse_month("9999-12"))
        if last + data.lag < unseen:
            raise seen_error(model, last + data.lag)
        data = replace(data, start=month_label(start), end=month_label(last))
        loaded = load_latest(source, data, record.characteristics, record.dropped, **series)
        panel = loaded.panel
        refuse_misleading(model, loaded, recall, last + data.lag if asked else None)
        baseline = model.baseline or baseline_from_panel(model, source, data)
        refuse_broken_months(model, baseline, loaded, accepted)

        past, widths = model.history, Widths(model.history.widths)
        seen = map(list, (past.factors, past.counts, past.dispersions, past.grams))
        forecaster = Forecaster(model.ensemble, record.usage.premium, record.premium_months, *seen)

        def risk_of(formation: Formation) -> Risk:
            try:
                return Risk(model.ensemble, model.spread, forecaster.outlook(formation))
            except FitError as error:
                cause, _, remedy = str(error).partition(". ")
                raise FitError(f"The model cannot be used, because {cause}.\n{remedy}.") from None

        for section in panel.sections[unseen - panel.first_month : -1]:
            widths.see(risk_of(section.formation), section.returns)
            forecaster.see(section)
        formation, notes = panel.sections[-1].formation, []
        if panel.moments.count[-1]:
            notes.append(
                "The panel has returns for the month that is forecast. They were not used."
            )
        if np.isnan(formation.dispersion):
            formation = replace(formation, dispersion=model.history.dispersions[-1])
            notes.append("The panel has no recent returns, so risk is as it was at the fit.")
        risk = risk_of(formation)
        return cls(model, loaded, forecaster, risk, widths, [*loaded.notes, *notes])

    @property
    def month(self) -> int:
        return self.loaded.panel.first_month + len(self.loaded.panel) - 1

    @property
    def factor_names(self) -> list[str]:
        return [f"factor_{number + 1}" for number in range(len(self.risk.outlook.premia))]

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
        risk, outlook = self.risk, self.risk.outlook
        rows = pl.DataFrame({"id": self.loaded.panel.sections[-1].ids}, {"id": pl.String})
        held = np.zeros(len(rows))
        if holdings is not None:
            cash = pl.col("id").str.to_lowercase() == "cash"
            holdings = holdings.filter(~cash | pl.col("id").is_in(rows["id"].implode()))
            matched = rows.join(holdings, "id", how="left", maintain_order="left")["held"]
            self._refuse_misspelt(holdings["id"], "the holdings")
            held = matched.fill_null(0).to_numpy()
        quantiles = zip(LEVELS, self.widths.quantiles(risk, LEVELS).T, strict=True)
        rows = rows.with_columns(
            forecast=outlook.forecast,
            weight=rule.weights(risk, held, cost_bps, allowed),
            volatility=risk.volatility,
            own_volatility=np.sqrt(risk.own_variances),
            width=self.widths.multiples(risk),
            **{f"q{round(100 * level):02d}": values for level, values in quantiles},
            **{f"loading_{j + 1}": values for j, values in enumerate(outlook.loadings.T)},
        )
        if holdings is not None:
            rows = rows.join(holdings, "id", how="full", coalesce=True, maintain_order="left_right")
            rows = rows.with_columns(pl.col("weight", "held").fill_null(0))
            trade = pl.col("weight") - pl.col("held")
            rows = rows.with_columns(trade=trade, cost=trade.abs() * cost_bps / 10_000)
        ids = rows["id"].cast(self.loaded.id_type, strict=False)
        ids = ids if ids.cast(pl.String).equals(rows["id"]) else rows["id"]
        month = pl.lit(month_end(self.month).item())
        return rows.select(ids, month.alias("month"), pl.exclude("id"))

    def factor_returns(self) -> pl.DataFrame:
        """Every past month that had returns; blank if it cannot identify the factors."""
        factors, counts = np.array(self.forecaster.factors), np.array(self.forecaster.counts)
        past = self.forecaster.past(self.risk.outlook.formation)
        factors[~(past.identified & thick_months(counts, past.k))] = np.nan
        table = pl.DataFrame(factors, self.factor_names, orient="row", nan_to_null=True)
        months = pl.Series("month", month_end(np.arange(self.month - len(counts), self.month)))
        return table.insert_column(0, months).filter(counts > 0)

    def factor_risk(self) -> pl.DataFrame:
        """Each factor's premium, and its covariance with each in the month to come."""
        labels = pl.DataFrame({"factor": self.factor_names, "premium": self.risk.outlook.premia})
        return labels.hstack(pl.DataFrame(self.risk.covariance, self.factor_names, orient="row"))
