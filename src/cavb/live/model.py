"""Everything that a forecast needs besides the latest rows."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cavb.contracts import Forecaster
from cavb.data import DataSettings
from cavb.live.baseline import Baseline
from cavb.live.blend import BlendModel, FittedBlend, months_needed
from cavb.live.history import History
from cavb.models import Fitted, Model
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.risk import FactorRisk
from cavb.months import parse_month
from cavb.panel.panel import DISPERSION_MONTHS
from cavb.portfolio.policies import Rule
from cavb.risk.specific import ResidualSpread
from cavb.settings.portfolio import PortfolioSettings
from cavb.settings.study import PipelineSettings
from cavb.study.stages.combine import Combination


@dataclass(frozen=True)
class Record:
    """The part of a model that is plain data.

    `base` is its name in the registry. `dropped` says why a characteristic is not used, `series`
    names the columns of the macro and portfolio tables, and `rules` has the tuned portfolio rules.
    `coverage` is each characteristic's in the last month, and `columns` lists the optional ones.
    With a `microcap_share`, the smallest stocks that make up that share of the cap are not held.
    That and the fields up to `portfolio` are the `StudySettings` of the same names.
    """

    name: str
    base: str
    pipeline: PipelineSettings
    premium_months: int
    cost_bps: float
    data: DataSettings
    characteristics: tuple[str, ...]
    dropped: dict[str, str]
    coverage: tuple[float, ...]
    columns: list[str]
    series: dict[str, list[str]]
    first_month: str
    last_month: str
    rules: dict[str, Rule]
    tuning: list[dict[str, Any]]
    notes: tuple[str, ...]
    microcap_share: float | None = None
    aum: float | None = None
    impact_coefficient: float = 1.0
    borrow_fee: float = 0.0
    rebalance_months: int = 1
    portfolio: dict[str, PortfolioSettings] = field(default_factory=dict)
    # Where its networks were trained. Older models do not say.
    devices: tuple[str, ...] = ()

    @property
    def default_rule(self) -> str:
        """The key in `rules` of what is traded unless something else is named.

        Deciles ignore liquidity, so they are no default for a user who gave daily volumes.
        """
        return "chosen" if self.pipeline.rules or "volumes" in self.columns else "deciles"

    @property
    def first_unseen(self) -> int:
        """The first month whose returns the fit did not have."""
        return parse_month(self.last_month) + 1


@dataclass(frozen=True, eq=False, repr=False)
class LiveModel:
    """`members` has each seed's fit. A model that cavb 0.1.0 saved has no `baseline`.

    Only formats 1 and 2 have a `spread`, or a `risk_model` that lent its factors to a forecaster.
    `risk_state` is the characteristic and full risk models' at the fit's end, from format 3 on.
    """

    record: Record
    members: tuple[Fitted, ...]
    risk_model: Fitted | None
    history: History
    spread: ResidualSpread | None
    baseline: Baseline | None
    risk_state: dict[str, np.ndarray] | None

    @property
    def age_notes(self) -> list[str]:
        note = (
            "OLD MODEL: cavb 0.1.0 fitted it, and its forecasts may keep that version's faults, "
            "such as a wrong premium, or microcaps held despite microcaps = false (see "
            "CHANGELOG.md). Fit it again before you trade on it."
        )
        return [] if self.baseline else [note]

    @property
    def model(self) -> Model:
        return self.members[0].model

    @property
    def months_read(self) -> int:
        """The last months of the fit that the model itself reads again, to forecast later ones."""
        return min(months_needed(self.model, set(self.record.series)), len(self.history.counts))

    @property
    def left_out(self) -> dict[str, str]:
        """Why each characteristic is not used. A blend may use one that its models leave out."""
        sources = self.model.sources if isinstance(self.model, BlendModel) else ()
        signals = [each.name for each in sources if each.kind == "column"]
        return {name: why for name, why in self.record.dropped.items() if name not in signals}

    @property
    def first_needed(self) -> int:
        """The first month whose returns a forecast needs. It has kept the rest of the history."""
        return self.record.first_unseen - max(self.months_read, DISPERSION_MONTHS)

    def forecaster_and_risk(self) -> tuple[Forecaster, FactorRisk | None]:
        """As they stood at the end of the fit's last month. The second is of any factors."""
        record = self.record
        # A user's model may keep notes as it goes, so each forecast is made by a copy.
        members = self.members if self.model.storable else deepcopy(self.members)
        fits = Combination(members, record.pipeline.premium, record.premium_months)
        forecaster = (members[0] if isinstance(members[0], FittedBlend) else fits).forecaster()
        lent = self.risk_model and Combination((self.risk_model,), "shrunk", 0).forecaster()
        if not isinstance(factors := lent or forecaster, FactorForecaster):
            return forecaster, None
        factors.history.known = self.history.known(factors.model, record.first_unseen)
        return forecaster, FactorRisk(factors, self.spread)
