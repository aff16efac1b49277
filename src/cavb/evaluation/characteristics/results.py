"""Everything that `cavb describe` finds, as frames."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from jaxtyping import Float64
from threadpoolctl import threadpool_limits

from cavb.data import LoadedPanel
from cavb.data.companions.factors import RATE, FactorFile
from cavb.evaluation.characteristics.months import Months, View
from cavb.evaluation.characteristics.regressions import Regressions, fama_macbeth
from cavb.evaluation.characteristics.sorts import sort_all
from cavb.evaluation.characteristics.statistics import sample_size, summary_and_correlations
from cavb.evaluation.observed import observed_factors
from cavb.evaluation.results import require_caps
from cavb.panel import month_end
from cavb.panel.threads import in_threads
from cavb.portfolio.book import quotes_of
from cavb.portfolio.costs import TradingCosts
from cavb.settings.data import DataSettings
from cavb.settings.describe import DescribeSettings
from cavb.settings.study import StudySettings

VIEWS = tuple(View(each, microcaps) for microcaps in (True, False) for each in ("equal", "value"))


@dataclass(frozen=True, eq=False, repr=False)
class Described:
    """The frames that docs/describe.md lists, and what the words about them need.

    `view` is the sort that leads, and `factors` names those that the alphas are against.
    """

    sample: pl.DataFrame
    summary: pl.DataFrame
    correlations: pl.DataFrame
    sorts: pl.DataFrame
    spreads: pl.DataFrame
    decay: pl.DataFrame
    regressions: Regressions
    source: str
    names: tuple[str, ...]
    stocks: int
    notes: tuple[str, ...]
    view: View
    factors: tuple[str, ...]
    data: DataSettings
    study: StudySettings
    settings: DescribeSettings
    simulated: bool
    inputs: tuple[Path, ...] = ()

    @property
    def fama_macbeth(self) -> pl.DataFrame:
        return self.regressions.table

    @property
    def views(self) -> list[View]:
        return [View(*row) for row in self.sorts[View._fields].unique(maintain_order=True).rows()]

    @classmethod
    def of(
        cls,
        loaded: LoadedPanel,
        data: DataSettings,
        study: StudySettings,
        settings: DescribeSettings,
        factor_file: FactorFile | None,
    ) -> Self:
        """The panel must have been `loaded` with its raw values."""
        assert loaded.raw is not None
        panel, lead = loaded.panel, View(study.weighting, study.microcaps)
        months = Months.of(panel, loaded.raw, settings.min_stocks, study.microcap_share)
        require_caps(study, panel.has("caps"))
        views = VIEWS if panel.has("caps") else VIEWS[:1]
        dates = month_end(panel.first_month + np.array(months.span))
        names, factors = _factors(factor_file, dates, data.encoding)
        costs, quotes = TradingCosts.of(study), quotes_of(panel, months.span, bool(study.aum))
        with threadpool_limits(1):  # The months are shared among the cores instead.
            summary, correlations = summary_and_correlations(months)
            regressions = fama_macbeth(months, settings, lead.microcaps)
            sorts = sort_all(months, views)
            tables = in_threads(lambda sort: sort.table(costs, quotes, factors), sorts)
            decay = sorts[views.index(lead)].decay()
        labels = {
            "characteristic": np.repeat(panel.names, len(dates)),
            "month": np.tile(dates, len(panel.names)),
        }
        spreads = pl.concat(
            pl.DataFrame(labels | sort.view._asdict() | {"spread": sort.spreads.T.ravel()})
            for sort in sorts
        )
        return cls(
            sample=sample_size(months),
            summary=summary,
            correlations=correlations,
            sorts=pl.concat(tables),
            spreads=spreads.drop_nans("spread"),
            decay=decay,
            regressions=regressions,
            source=loaded.name,
            names=panel.names,
            stocks=len(panel.ids),
            notes=loaded.notes,
            view=lead,
            factors=names,
            data=data,
            study=study,
            settings=settings,
            simulated=loaded.checks["simulated"],
        )


def _factors(
    source: FactorFile | None, dates: np.ndarray, encoding: str
) -> tuple[tuple[str, ...], Float64[np.ndarray, "months factors"]]:
    """Their names, and their returns with NaN in a month that the file lacks."""
    if source is None:
        return (), np.zeros((len(dates), 0))
    observed = observed_factors(source, dates.tolist(), encoding, called="panel's months")
    observed = observed.filter(pl.col("factor") != RATE)
    names = tuple(observed["factor"].unique(maintain_order=True))
    values = np.full((len(dates), len(names)), np.nan)
    places = dates.searchsorted(observed["month"].to_numpy())
    values[places, np.arange(len(names)).repeat(len(observed) // len(names))] = observed["value"]
    return names, values
