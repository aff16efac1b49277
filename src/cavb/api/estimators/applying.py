"""A fit applied to a frame, whose months may be its own, later ones or both."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import polars as pl
from jaxtyping import Float64

from cavb.api.estimators.fitting import Fit, computing
from cavb.contracts import Forecaster
from cavb.data import LoadedPanel, Source
from cavb.data.companions.factors import with_observed_factors
from cavb.data.latest import load_latest
from cavb.datasets.simulate import Simulation
from cavb.errors import DataError, FitError, SettingsError
from cavb.evaluation.results import source_name
from cavb.live.checks import other_ids_error, refuse_other_columns
from cavb.models.factor.forecaster import FactorForecaster
from cavb.months import month_label
from cavb.panel import CrossSection, month_end
from cavb.panel.panel import DISPERSION_MONTHS
from cavb.risk.characteristic.history import with_history
from cavb.risk.characteristic.model import CharacteristicModel
from cavb.settings.data import SERIES
from cavb.settings.options import apply_options, reject_unknown
from cavb.study.walk import walk


@dataclass(frozen=True, eq=False)
class Applied:
    """`months` are those of the `loaded` frame that the fit can speak about."""

    fit: Fit
    loaded: LoadedPanel
    months: Sequence[CrossSection]

    @classmethod
    def of(cls, fit: Fit, source: Source | Simulation, tables: dict[str, Source]) -> Self:
        """The frame is read as the fit's was, but past any `end`. `tables` replace the fit's."""
        reject_unknown(tables, [*SERIES, "factor_file"], "monthly table")
        for kind in tables.keys() - fit.tables.keys() - {"risk_free"}:
            raise SettingsError(f"The model was fitted with no {kind}.\nLeave it out.")
        tables = fit.tables | tables
        factor_file = tables.pop("factor_file", None)
        named = {kind: source_name(table) for kind, table in tables.items()}
        data = apply_options(fit.data, {"end": None} | named, "the data")
        if isinstance(source, Simulation):
            source, data = source.panel, replace(data, check_returns=False)
        unused = () if fit.risk_state else fit.split.dropped
        loaded = load_latest(source, data, fit.names, unused, **tables)
        if factor_file is not None:
            loaded = with_observed_factors(loaded, factor_file, data.encoding)
        refuse_other_columns(fit.checks["columns"], fit.checks["series"], loaded)
        _warn_of_few_stocks(fit, loaded)
        skipped = _months_of_memory(fit, loaded)
        if fit.risk_state:
            loaded, unknown = _with_history(fit, fit.risk_state, loaded)
            skipped = max(skipped, unknown)
        return cls(fit, loaded, loaded.panel.sections[skipped:])

    def loadings(self) -> Float64[np.ndarray, "rows M*K"]:
        model = cast(FactorForecaster, self.fit.combination.forecaster()).model
        with computing(self.fit.model):
            return np.concatenate(
                [model.loadings(month.past) for month in self.months], dtype=float
            )

    def forecasts(self) -> Float64[np.ndarray, " rows"]:
        """A month after the fit's is forecast as in a study, from earlier months alone."""
        seen = [month for month in self.months if month.past.month < self.fit.months.stop]
        try:
            with computing(self.fit.model):
                forecaster = self._forecaster()
                in_sample = self._in_sample(seen, forecaster)
                return np.concatenate([*in_sample, walk(self.months[len(seen) :], forecaster)])
        except FitError as error:
            cause = str(error).replace(". ", ".\n", 1)
            raise FitError(f"The model cannot be used, because {cause}.") from None

    def realized(self) -> Float64[np.ndarray, " rows"]:
        return np.concatenate([month.returns for month in self.months], dtype=float)

    def table(self, columns: dict[str, np.ndarray]) -> pl.DataFrame:
        """These columns, beside each row's id and month and whether the fit reached that month."""
        months = np.repeat(
            [month.past.month for month in self.months], [len(month.ids) for month in self.months]
        )
        panel = self.loaded.panel
        ids = pl.Series(panel.ids, dtype=pl.String)
        typed = ids.cast(self.loaded.id_type, strict=False)
        ids = typed if typed.cast(pl.String).equals(ids) else ids
        labels = {
            "id": ids.gather(panel.stocks[len(panel.stocks) - len(months) :]),
            "month": month_end(months),
            "in_sample": months < self.fit.months.stop,
        }
        return pl.DataFrame(labels | columns, nan_to_null=True)

    def _in_sample(self, months: list[CrossSection], forecaster: Forecaster) -> list[np.ndarray]:
        """A factor model's premia are the mean over all the fit's months, as in its R²."""
        if self.fit.factors is None or cast(FactorForecaster, forecaster).own:
            return [walk(months, forecaster)]
        model = cast(FactorForecaster, forecaster).model
        return [model.loadings(month.past) @ self.fit.factors.mean for month in months]

    def _forecaster(self) -> Forecaster:
        """A new one, which remembers the factors of the fit's months."""
        fit, forecaster = self.fit, self.fit.combination.forecaster()
        if fit.factors is not None:
            # Months between the fit and the frame are skipped, or they could leave no premium.
            skipped = max(self.loaded.panel.first_month - fit.months.stop, 0)
            known = enumerate(fit.factors.months, fit.months.start + skipped)
            cast(FactorForecaster, forecaster).history.known = dict(known)
        return forecaster


def _with_history(
    fit: Fit, saved: dict[str, np.ndarray], loaded: LoadedPanel
) -> tuple[LoadedPanel, int]:
    """The frame with the history features, and the number of its first months that lack them.

    A frame that begins later than the fit's did has them only for the months after the fit.
    """
    panel = loaded.panel
    if panel.first_month <= fit.months.start:
        return replace(loaded, panel=with_history(panel)[0]), 0
    unknown = fit.months.stop - panel.first_month
    if not DISPERSION_MONTHS <= unknown < len(panel):
        rows = fit.months.start - fit.data.lag, fit.months.stop - DISPERSION_MONTHS - fit.data.lag
        raise DataError(
            f"The model carries each stock's history from month to month, and {loaded.name} lacks "
            f"some of it.\nGive the rows from {month_label(rows[0])} on or, for the months after "
            f"the fit alone, from {month_label(rows[1])} on."
        )
    state = CharacteristicModel.restored(saved, panel.ids)
    if not state.knows_ids(panel):
        raise other_ids_error(loaded)
    return replace(loaded, panel=with_history(panel, state)[0]), unknown


def _months_of_memory(fit: Fit, loaded: LoadedPanel) -> int:
    """The frame's first months, which a model that reads earlier ones can only use as its past."""
    first, model = loaded.panel.first_month, fit.model
    without_macro = model.series == {"macro"} and "macro" not in fit.tables
    if without_macro or not model.memory or first <= fit.months.start:
        return 0
    if first + model.memory > fit.months.stop or model.memory >= len(loaded.panel):
        needed = min(fit.months.stop, first + len(loaded.panel) - 1) - model.memory - fit.data.lag
        raise DataError(
            f"The model reads {model.memory} months of history, and {loaded.name} begins too late."
            f"\nGive the rows from {month_label(max(needed, fit.months.start - fit.data.lag))} on."
        )
    return model.memory


def _warn_of_few_stocks(fit: Fit, loaded: LoadedPanel) -> None:
    """Each of the frame's months is compared with the nearest of the fit's."""
    now = np.diff(loaded.panel.offsets)
    places = np.arange(len(now)) + loaded.panel.first_month - fit.months.start
    then = fit.stocks[places.clip(0, len(fit.stocks) - 1)]
    now, then = np.median(now[now > 0]), np.median(then[now > 0])
    if now < then / 2:
        warnings.warn(
            f"The frame has about {now:,.0f} stocks a month, and the model was fitted on "
            f"{then:,.0f}.\nRanks depend on who is ranked. Give all the stocks, and filter the "
            "result.",
            stacklevel=4,
        )
